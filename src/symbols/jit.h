/* The names that a JIT compiler leaves for its code: a perf map file, a jitdump file, or both. */
#pragma once

#include "base/arena.h"
#include "symbols/symbol_table.h"

struct jit_code {
    /* Where the process kept them, if that is not /tmp/perf-PID.map. */
    const char *map_path;
    const char *dump_path;
    int map_folder_fd; /* these two keep such paths alive; -1 if not open */
    int dump_fd;

    VECTOR(struct jit_line {
        uint64_t start; /* from the start of its function, which may be moved */
        struct source_frame frame;
    }) lines;
    VECTOR(struct jit_lines {
        size_t first;
        size_t count;
    }) lines_of_symbol; /* by its place in the table */
    range_map reused;   /* addresses that were given more than one name */
    struct arena storage;
};

#define JIT_CODE_INIT \
    { \
        .map_folder_fd = -1, .dump_fd = -1 \
    }
void jit_code_deinit(struct jit_code *jit);

/* Whether the path is that of a jitdump file, which a JIT maps so that recordings mention it. */
bool is_jitdump_path(const char *path);

/* Each adds as much as it can read, even if it fails. `path` is for messages. */
MUST_CHECK struct error *jit_add_map(struct jit_code *jit, struct bytes text, const char *path,
                                     struct symbol_table *table);
MUST_CHECK struct error *jit_add_dump(struct jit_code *jit, struct bytes dump, const char *path,
                                      struct symbol_table *table);

/* After the last is added. Where names overlap, the latest wins. */
MUST_CHECK struct error *jit_seal(struct jit_code *jit, struct symbol_table *table);

/* False if no line is known at that address. */
bool jit_find_line(const struct jit_code *jit, const struct symbol_table *table, uint64_t address,
                   struct source_frame *frame);
