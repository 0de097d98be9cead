/* The processes that descend from this one, so that none of a workload's is left behind. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "kernel/proc.h"

struct descendants {
    pid_vector outsiders; /* children from before the workload, such as a shell's >(tee log) */
};

/* From now on orphans come to this process instead of init. For the main thread of a program. */
MUST_CHECK struct error *descendants_init(struct descendants *descendants);
void descendants_deinit(struct descendants *descendants);

/* Sends `signal` (0 only counts) to each running descendant, and gives their number. */
size_t descendants_signal(const struct descendants *descendants, int signal);
/* Asks the descendants to end, and kills those that have not after `grace_ns`. Gives how many. */
size_t descendants_end(const struct descendants *descendants, int64_t grace_ns);

/* False for a zombie. `pid` may be a thread's. */
bool process_is_running(pid_t pid);
