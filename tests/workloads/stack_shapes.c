/* stack_shapes SHAPE [ARGUMENT]: spends a tenth of a second in spin(), reached in a known way. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone, used))

static volatile unsigned long total;

static int is_time_left(void)
{
    static __thread clock_t end;
    end = end ? end : clock() + CLOCKS_PER_SEC / 10;
    if (clock() < end)
        return 1;
    end = 0;
    return 0;
}

__attribute__((always_inline)) static inline void mix(unsigned long value)
{
    total = total * 31 + value; /* the hot line */
}

KEEP void spin(void)
{
    while (is_time_left()) {
        for (unsigned long i = 0; i < 200000; i++)
            mix(i);
    }
}

/* Each level takes about a kilobyte. */
KEEP static void descend(int levels)
{
    volatile char room[1000];
    room[0] = room[sizeof(room) - 1] = 1;
    if (levels > 1)
        descend(levels - 1);
    else
        spin();
    total += room[0];
}

#define CALLER(name, call) \
    KEEP static void name(int number) \
    { \
        call; \
        total += number; \
    }

CALLER(by_left, descend(number))
CALLER(by_right, descend(number))
CALLER(handler, spin())
CALLER(interrupted, raise(number))

KEEP static void *thread_body(void *unused)
{
    spin();
    return unused;
}

/* The stack is realigned, so the frame is found through a saved pointer. */
KEEP static void realigned(int size)
{
    volatile char aligned[64] __attribute__((aligned(64)));
    volatile char *variable = __builtin_alloca(size);
    aligned[0] = variable[0] = 1;
    spin();
    total += aligned[0];
}

KEEP static void through_vdso(void)
{
    struct timespec now;
    while (is_time_left()) {
        for (int i = 0; i < 5000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
    }
}

KEEP static void through_library(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY);
    ((void (*)(void))dlsym(library, "spin"))();
    dlclose(library);
}

#ifdef __x86_64__
/* Its table says that it was called by itself, from the same frame. */
void with_looping_table(void);
__asm__(".text\n.type with_looping_table, @function\nwith_looping_table:\n.cfi_startproc\n"
        "push %rax\n.cfi_def_cfa_offset 0\ncall spin\npop %rax\nret\n.cfi_endproc\n"
        ".size with_looping_table, .-with_looping_table\n");
#endif

KEEP static void with_garbage_above(void)
{
    volatile unsigned long *above = __builtin_frame_address(0);
    above[0] = above[1] = 0x1234567890abcdef;
    spin();
    _exit(0);
}

static void *do_nothing(void *argument)
{
    return argument;
}

int main(int count, char **arguments)
{
    const char *shape = count > 1 ? arguments[1] : "";
    int number = count > 2 ? (int)strtol(arguments[2], NULL, 10) : 1;
    pthread_t thread;
    if (!strcmp(shape, "deep")) {
        by_left(number);
        by_right(number);
    } else if (!strcmp(shape, "signal")) {
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
        interrupted(SIGUSR1);
    } else if (!strcmp(shape, "thread")) {
        pthread_create(&thread, NULL, thread_body, NULL);
        pthread_join(thread, NULL);
    } else if (!strcmp(shape, "threads")) {
        for (int i = 0; i < number && pthread_create(&thread, NULL, do_nothing, NULL) == 0; i++)
            pthread_join(thread, NULL);
    } else if (!strcmp(shape, "fork")) {
        if (fork() == 0) {
            by_left(1);
            execl(arguments[0], arguments[0], "realigned", NULL);
        }
        wait(NULL);
    } else if (!strcmp(shape, "realigned")) {
        realigned(number);
    } else if (!strcmp(shape, "clock")) {
        through_vdso();
    } else if (!strcmp(shape, "once")) {
        clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
    } else if (!strcmp(shape, "libraries")) {
        for (int i = 2; i < count; i++)
            through_library(arguments[i]);
    } else if (!strcmp(shape, "garbage")) {
        with_garbage_above();
#ifdef __x86_64__
    } else if (!strcmp(shape, "looping")) {
        with_looping_table();
#endif
    } else {
        spin();
    }
    return total == 1;
}
