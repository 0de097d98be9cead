#include "harness/waiting.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "harness/descendants.h"

#define TICK_NS (100 * NS_PER_MS)

int open_process(pid_t pid)
{
    return (int)syscall(SYS_pidfd_open, pid, 0);
}

static struct wakeup read_signal(int signal_fd)
{
    struct signalfd_siginfo info;
    if (signal_fd < 0 || read(signal_fd, &info, sizeof(info)) != sizeof(info))
        return (struct wakeup){0};
    bool has_key = info.ssi_signo == SIGINT || info.ssi_signo == SIGQUIT;
    return (struct wakeup){
        .signal = (int)info.ssi_signo,
        .from_terminal = has_key && info.ssi_code == SI_KERNEL,
    };
}

int take_signal(int signal_fd)
{
    return read_signal(signal_fd).signal;
}

struct wakeup wait_briefly(int process_fd, int64_t deadline, const struct listeners *listeners)
{
    struct pollfd fds[] = {
        {.fd = process_fd, .events = POLLIN},
        {.fd = listeners->signal_fd, .events = POLLIN},
        {.fd = listeners->request_fd, .events = POLLIN},
    };
    int64_t left = deadline - monotonic_ns();
    struct timespec timeout = {.tv_nsec = (long)GREATER(LESSER(left, TICK_NS), 0)};
    ppoll(fds, COUNT_OF(fds), &timeout, NULL);
    struct wakeup wakeup = read_signal(listeners->signal_fd);
    wakeup.is_dismissed = listeners->attend && listeners->attend(listeners->context);
    return wakeup;
}

int wait_for_processes(const pid_t *pids, size_t count, const struct listeners *listeners)
{
    for (size_t i = 0; i < GREATER(count, 1); i++) {
        AUTO_CLOSE int process_fd = count ? open_process(pids[i]) : -1;
        while (!count || process_is_running(pids[i])) {
            struct wakeup wakeup = wait_briefly(process_fd, NO_DEADLINE, listeners);
            if (wakeup.signal || wakeup.is_dismissed)
                return wakeup.signal;
        }
    }
    return 0;
}
