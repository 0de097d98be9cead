/* Known things to record. The arguments are steps, run in order: subject spin 50 calls 1000 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline, noclone))

static volatile long sink;
static const char *program;

static long milliseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

FUNCTION static void burn(void)
{
    for (long i = 0; i < 200000; i++)
        sink += i;
}

FUNCTION static void spin(long ms)
{
    for (long end = milliseconds(CLOCK_THREAD_CPUTIME_ID) + ms;
         milliseconds(CLOCK_THREAD_CPUTIME_ID) < end;)
        burn();
}

FUNCTION static void calls(long count)
{
    for (long i = 0; i < count; i++)
        sink += syscall(SYS_getpgid, 0);
}

FUNCTION static void faults(long count)
{
    long page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, count * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, count * page, MADV_NOHUGEPAGE);
    for (long i = 0; i < count; i++)
        ((volatile char *)pages)[i * page] = 1;
}

/* Or, where the stack happens to end, faults() would take one more for its own frame. */
FUNCTION static void grow_stack(void)
{
    volatile char room[512];
    room[0] = 0;
    sink += room[0];
}

/* Each level takes a little over 1 kB of stack. */
FUNCTION static void descend(long levels)
{
    volatile char ballast[1024];
    ballast[0] = (char)levels;
    if (levels > 1) {
        descend(levels - 1);
    } else {
        grow_stack();
        faults(100);
    }
    sink += ballast[0];
}

FUNCTION static void on_signal(int number)
{
    faults(100);
    sink += number;
}

FUNCTION static void signalled(long unused)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
    sink += raise(SIGUSR1) + unused;
}

/* Both print how long they took, in nanoseconds. */
#define NAP(name) \
    FUNCTION static void name(long ms) \
    { \
        struct timespec before; \
        struct timespec after; \
        clock_gettime(CLOCK_MONOTONIC, &before); \
        usleep(ms * 1000); \
        clock_gettime(CLOCK_MONOTONIC, &after); \
        printf(#name " %ld\n", \
               (after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec); \
    }
NAP(nap)
NAP(doze)

static void forks(long count)
{
    for (long i = 0; i < count; i++) {
        if (fork() == 0) {
            calls(1);
            _exit(0);
        }
        wait(NULL);
    }
}

static pthread_barrier_t go;
static pthread_t crowd[1000];
static long crowd_size;

static void *call_once_released(void *unused)
{
    pthread_barrier_wait(&go);
    calls(1);
    return unused;
}

static void gather(long count)
{
    pthread_barrier_init(&go, NULL, count + 1);
    for (crowd_size = 0; crowd_size < count; crowd_size++)
        if (pthread_create(&crowd[crowd_size], NULL, call_once_released, NULL) != 0)
            exit(1);
}

static void release(long unused)
{
    sink += unused;
    pthread_barrier_wait(&go);
    while (crowd_size)
        pthread_join(crowd[--crowd_size], NULL);
}

/* Prints its pid, then waits for a line or the end of its input. */
static void await(long unused)
{
    printf("%d\n", getpid());
    fflush(stdout);
    sink += getchar() + unused;
}

static void vanish(long unused)
{
    sink += unlink(program) + unused;
}

static void quit(long status)
{
    exit((int)status);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(long);
    } steps[] = {
        {"spin", spin},       {"calls", calls}, {"faults", faults}, {"descend", descend},
        {"nap", nap},         {"doze", doze},   {"forks", forks},   {"gather", gather},
        {"release", release}, {"await", await}, {"vanish", vanish}, {"signal", signalled},
        {"exit", quit},
    };
    program = argv[0];
    for (int i = 1; i < argc; i++)
        for (size_t step = 0; step < sizeof(steps) / sizeof(*steps); step++)
            if (strcmp(argv[i], steps[step].name) == 0)
                steps[step].run(i + 1 < argc ? strtol(argv[i + 1], NULL, 10) : 0);
    return 0;
}
