/* Waiting for processes to end while signals and requests are attended to. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* What else to listen to during a wait. Start from NO_LISTENERS. */
struct listeners {
    int signal_fd;  /* a non-blocking signalfd of the signals that ask assay to end */
    int request_fd; /* `attend` is called when it can be read */
    /* Optional; also called every so often. True ends a wait that has no workload. */
    bool (*attend)(void *context);
    void *context;
};

#define NO_LISTENERS ((struct listeners){.signal_fd = -1, .request_fd = -1})
#define NO_DEADLINE INT64_MAX

struct wakeup {
    int signal;         /* one that arrived, or 0 */
    bool from_terminal; /* the whole foreground process group got it */
    bool is_dismissed;  /* `attend` returned true */
};

/* A descriptor that can be read once the process has ended, or -1 on kernels before 5.3. */
int open_process(pid_t pid);

/* Sleeps until `process_fd` (or -1) can be read, `deadline` comes, or for a short while. */
struct wakeup wait_briefly(int process_fd, int64_t deadline, const struct listeners *listeners);

/* A signal that has arrived already, or 0. */
int take_signal(int signal_fd);

/* Until a signal, a dismissal, or the end of all of `pids` if there are any. Gives the signal. */
int wait_for_processes(const pid_t *pids, size_t count, const struct listeners *listeners);
