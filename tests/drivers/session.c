/* usage: session FOLDER FLAGS PROFILER... Makes 3,000 page faults, then 1,000 in a phase. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "assay/session.h"

static void check(struct assay_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "%s\n", assay_error_message(error));
    assay_error_free(error);
    exit(1);
}

static void fault_pages(size_t count)
{
    enum { STRIDE = 64 << 10 }; /* no smaller than a page */
    for (size_t i = 0; i < count; i++) {
        char *page = mmap(NULL, STRIDE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *(volatile char *)page = 1;
        munmap(page, STRIDE);
    }
}

int main(int argc, char **argv)
{
    if (argc < 4)
        return 2;
    struct assay_session_options options = {sizeof(options), argv[1], (const char **)argv + 3,
                                            strtoull(argv[2], NULL, 0)};
    struct assay_session *session;
    check(assay_session_start(&options, &session));
    fault_pages(3000);
    check(assay_session_mark(session, "inside"));
    fault_pages(1000);
    check(assay_session_stop(session));
    return 0;
}
