/* usage: shapes processes|jit|deep COUNT. Programs whose recordings are awkward to read. */
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEPTH = 1000, PATHS = 500, PAGES_KEPT = 1000, RUN_ONE_IN = 100 };

/* In a section of its own, so that the JIT can copy it. */
__attribute__((noinline, section("spin_code"))) static void spin(unsigned long turns)
{
    while (turns--)
        __asm__ volatile("");
}

extern const char spin_start[] __asm__("__start_spin_code");
extern const char spin_stop[] __asm__("__stop_spin_code");

static int start_processes(long count)
{
    for (long i = 0; i < count; i++) {
        pid_t child;
        if (posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, NULL) ||
            waitpid(child, NULL, 0) != child)
            return 1;
    }
    return 0;
}

/* Each function gets a mapping at a new address and a line in the perf map, and soon goes. */
static int compile_functions(long count)
{
    size_t page = (size_t)getpagesize();
    size_t size = (size_t)(spin_stop - spin_start);
    char path[64];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    /* The gaps keep the kernel from merging the mappings. */
    char *area = mmap(NULL, 2 * page * (size_t)count, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    FILE *names = area == MAP_FAILED ? NULL : fopen(path, "wx");
    if (!names)
        return 1;
    for (long i = 0; i < count; i++) {
        char *code = mmap(area + 2 * page * (size_t)i, page, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        if (code == MAP_FAILED)
            break;
        fprintf(names, "%jx %zx compiled_%ld\n", (uintmax_t)(uintptr_t)code, size, i);
        /* In a virtual machine, running a fresh page can take half a millisecond. */
        if (i % RUN_ONE_IN == 0) {
            memcpy(code, spin_start, size);
            __builtin___clear_cache(code, code + size);
            ((void (*)(unsigned long))(void *)code)(200000);
        }
        if (i >= PAGES_KEPT)
            munmap(code - 2 * page * PAGES_KEPT, 2 * page);
    }
    puts(path);
    return fclose(names);
}

static void go_left(unsigned path, int depth);
static void go_right(unsigned path, int depth);

/* The bits of `path` choose the calls, over and over, so stacks differ all the way down. */
static inline __attribute__((always_inline)) void go_on(unsigned path, int depth)
{
    if (!depth)
        spin(1000000);
    else
        (path >> depth % 9 & 1 ? go_left : go_right)(path, depth - 1);
}

__attribute__((noinline)) static void go_left(unsigned path, int depth)
{
    go_on(path, depth);
    __asm__ volatile("nop");
}

__attribute__((noinline)) static void go_right(unsigned path, int depth)
{
    go_on(path, depth);
    __asm__ volatile("nop; nop");
}

/* More descents make more samples, but no more distinct stacks. */
static int descend(long count)
{
    for (long i = 0; i < count; i++)
        go_on((unsigned)(i % PATHS), DEPTH);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long count = strtol(argv[2], NULL, 10);
    if (strcmp(argv[1], "processes") == 0)
        return start_processes(count);
    return strcmp(argv[1], "jit") == 0 ? compile_functions(count) : descend(count);
}
