/*
 * Writes a CTF 1.8 trace that says which binaries each process has loaded, in the events of
 * LTTng-UST 2.8. From those, `assay dump --debug-info`, babeltrace2 and Trace Compass turn an
 * event's `ip` into a binary, a function and a source line.
 *
 * Each call appends one event for the process `vpid` to the stream of `cpu`. `time` is in
 * nanoseconds since 1970 and never runs backwards on one CPU. One thread at a time may write to a
 * CPU. A call that is refused changes nothing.
 */
#ifndef ASSAY_DEBUGINFO_H
#define ASSAY_DEBUGINFO_H

#include <stddef.h>
#include <stdint.h>

#include "assay/error.h"

#ifdef __cplusplus
extern "C" {
#endif

struct assay_debuginfo;

/* `size` is its sizeof, and any other member left zero has its default. */
struct assay_debuginfo_options {
    size_t size;
    uint64_t cpu_count; /* CPUs are numbered from 0; 1 */
};

/* What is known of a binary. Any other bit is refused. */
enum assay_binary_flag {
    ASSAY_BINARY_IS_PIC = 1,         /* its addresses count from `baddr`; a library always is */
    ASSAY_BINARY_HAS_BUILD_ID = 2,   /* assay_debuginfo_build_id() will follow */
    ASSAY_BINARY_HAS_DEBUG_LINK = 4, /* assay_debuginfo_debug_link() will follow */
};

/* Makes `folder`, which must be absent or empty. `options` may be NULL. */
ASSAY_API ASSAY_MUST_CHECK struct assay_error *
assay_debuginfo_create(const char *folder, const struct assay_debuginfo_options *options,
                       struct assay_debuginfo **trace);

/* Writes what is left, then frees the trace, even if that failed. NULL is ignored. */
ASSAY_API ASSAY_MUST_CHECK struct assay_error *assay_debuginfo_close(struct assay_debuginfo *trace);

/* lttng_ust_statedump:start. Readers forget the process's binaries: use it after fork and exec. */
ASSAY_API ASSAY_MUST_CHECK struct assay_error *
assay_debuginfo_start(struct assay_debuginfo *trace, uint64_t time, uint32_t cpu, int32_t vpid);

/* lttng_ust_statedump:bin_info. `baddr` is the binary's load base, not where its code starts. */
ASSAY_API ASSAY_MUST_CHECK struct assay_error *
assay_debuginfo_bin_info(struct assay_debuginfo *trace, uint64_t time, uint32_t cpu, int32_t vpid,
                         uint64_t baddr, uint64_t memsz, const char *path, unsigned flags);

/* lttng_ust_statedump:build_id, for the binary already described at `baddr`. */
ASSAY_API ASSAY_MUST_CHECK struct assay_error *
assay_debuginfo_build_id(struct assay_debuginfo *trace, uint64_t time, uint32_t cpu, int32_t vpid,
                         uint64_t baddr, const void *build_id, size_t size);

/* lttng_ust_statedump:debug_link, for the binary already described at `baddr`. */
ASSAY_API ASSAY_MUST_CHECK struct assay_error *
assay_debuginfo_debug_link(struct assay_debuginfo *trace, uint64_t time, uint32_t cpu, int32_t vpid,
                           uint64_t baddr, uint32_t crc, const char *filename);

/* lttng_ust_statedump:end. */
ASSAY_API ASSAY_MUST_CHECK struct assay_error *
assay_debuginfo_end(struct assay_debuginfo *trace, uint64_t time, uint32_t cpu, int32_t vpid);

/* lttng_ust_lib:load: a library that is loaded after the state dump. */
ASSAY_API ASSAY_MUST_CHECK struct assay_error *
assay_debuginfo_load(struct assay_debuginfo *trace, uint64_t time, uint32_t cpu, int32_t vpid,
                     uint64_t baddr, uint64_t memsz, const char *path, unsigned flags);

/* lttng_ust_lib:unload. babeltrace2 aborts on one whose `baddr` the process has not loaded. */
ASSAY_API ASSAY_MUST_CHECK struct assay_error *assay_debuginfo_unload(struct assay_debuginfo *trace,
                                                                      uint64_t time, uint32_t cpu,
                                                                      int32_t vpid, uint64_t baddr);

/* dummy_event: an event with no fields, which happens at the address `ip`. */
ASSAY_API ASSAY_MUST_CHECK struct assay_error *
assay_debuginfo_dummy_event(struct assay_debuginfo *trace, uint64_t time, uint32_t cpu,
                            int32_t vpid, uint64_t ip);

#ifdef __cplusplus
}
#endif

#endif
