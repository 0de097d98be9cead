/* What a recording says about processes: the little that must be read in order. */
#pragma once

#include <stdint.h>

#include "base/build_id.h"

enum change_kind {
    CHANGE_MAP,           /* replaces whatever was in the range */
    CHANGE_UNMAP,         /* removes the mapping that starts at `start` */
    CHANGE_FORK,          /* a new thread, or a new process with a copy of its parent's mappings */
    CHANGE_EXEC,          /* clears the process's mappings; renames it too if `name` is set */
    CHANGE_NAME,          /* names a thread */
    CHANGE_KERNEL_SYMBOL, /* code that the kernel made, such as a BPF program, called `name` */
};

enum { KERNEL_PID = -1 }; /* the `pid` of the kernel's own mappings and its modules' */

struct mapping {
    uint64_t start;
    uint64_t length;
    /* The file offset at `start`. For the kernel itself, the address of its reference symbol. */
    uint64_t offset;
    struct build_id build_id;
    bool is_data; /* not executable */
    /* Set by tracers that describe a whole loaded object and not one mmap() of it. */
    enum { OFFSET_IN_FILE, OFFSET_FROM_LOAD_BASE, OFFSET_IS_ADDRESS } addressing;
    const char *debug_link; /* or NULL */
    uint32_t debug_link_crc;
};

struct change {
    enum change_kind kind;
    int64_t order; /* comparable with an event's */
    int32_t pid;
    int32_t tid;
    /* A path as the kernel spells it (//anon, [vdso], [kernel.kallsyms]_text), or a thread's name.
     */
    const char *name;
    union {
        struct mapping mapping;
        struct {
            int32_t pid;
            int32_t tid;
            bool keeps_mappings_apart; /* synthesized from /proc: the child's own maps follow */
        } parent;
    };
};
