#include "harness/descendants.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"

enum { RECHECK_US = 5000 };
/* A process in uninterruptible sleep outlasts SIGKILL. */
#define KILL_PATIENCE_NS (5 * NS_PER_SECOND)

/* The parent of a running process, or -1. */
static pid_t parent_of(pid_t pid)
{
    struct proc_thread first;
    if (!proc_read_thread(pid, &first))
        return -1;
    if (first.state != 'Z' && first.state != 'X')
        return first.parent_pid;
    /* A process whose first thread has left shows as a zombie while the others run. */
    AUTO_VECTOR pid_vector threads = {0};
    error_free(proc_list_threads(pid, &threads));
    return threads.count > 1 ? first.parent_pid : -1;
}

bool process_is_running(pid_t pid)
{
    return parent_of(pid) >= 0;
}

static bool has_children(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* Maps each running process to its parent. Reading /proc is slow, so the childless skip it. */
static struct error *read_parents(struct map *parents)
{
    AUTO_VECTOR pid_vector pids = {0};
    if (has_children())
        TRY(proc_list_processes(&pids));
    VECTOR_EACH (pid, &pids) {
        pid_t parent = parent_of(*pid);
        if (parent > 0)
            TRY(map_put(parents, (uint64_t)*pid, (uint64_t)parent));
    }
    return NULL;
}

struct error *descendants_init(struct descendants *descendants)
{
    CLEANUP(map_deinit) struct map parents = {0};
    *descendants = (struct descendants){0};
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    TRY(read_parents(&parents));
    struct map_entry process;
    for (size_t position = 0; map_next(&parents, &position, &process);)
        if ((pid_t)process.value == getpid())
            TRY(VECTOR_PUSH(&descendants->outsiders, (pid_t)process.key));
    return NULL;
}

void descendants_deinit(struct descendants *descendants)
{
    VECTOR_FREE(&descendants->outsiders);
}

static bool is_member(const struct descendants *descendants, const struct map *parents,
                      uint64_t pid)
{
    uint64_t self = (uint64_t)getpid();
    /* The bound is for a loop made by pids that were reused while /proc was read. */
    for (size_t steps = 0; steps < parents->count; steps++) {
        const uint64_t *parent = map_find(parents, pid);
        if (!parent)
            return false;
        if (*parent != self) {
            pid = *parent;
            continue;
        }
        VECTOR_EACH (outsider, &descendants->outsiders)
            if (*outsider == (pid_t)pid)
                return false;
        return true;
    }
    return false;
}

size_t descendants_signal(const struct descendants *descendants, int signal)
{
    CLEANUP(map_deinit) struct map parents = {0};
    error_free(read_parents(&parents));
    size_t count = 0;
    struct map_entry process;
    for (size_t position = 0; map_next(&parents, &position, &process);)
        count +=
            is_member(descendants, &parents, process.key) && kill((pid_t)process.key, signal) == 0;
    return count;
}

static void reap_children(void)
{
    while (waitpid(-1, NULL, WNOHANG | __WNOTHREAD) > 0)
        continue;
}

size_t descendants_end(const struct descendants *descendants, int64_t grace_ns)
{
    reap_children();
    size_t found = descendants_signal(descendants, SIGTERM);
    int64_t kill_time = monotonic_ns() + grace_ns;
    for (size_t left = found; left && monotonic_ns() < kill_time + KILL_PATIENCE_NS;) {
        usleep(RECHECK_US);
        left = descendants_signal(descendants, monotonic_ns() < kill_time ? 0 : SIGKILL);
        reap_children();
    }
    return found;
}
