/*
 * One address space with its whole past. Mappings are only ever appended, so a moment in it is a
 * count of them, a fork costs nothing, and no map is ever copied.
 */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/vector.h"

struct region {
    uint64_t first;
    uint64_t last;
    uint64_t bias;         /* added to an address, gives its offset in the object */
    struct object *object; /* NULL: unmapped */
};

/* Sorted regions that do not overlap: what a run of mappings leaves visible. */
struct layer {
    const struct region *regions;
    size_t count;
};

enum { LAYER_FAN = 16, LAYER_LEVELS = 7 };

struct space_moment {
    const struct space *space;
    size_t mapping_count;
};

/* Zeroed, it is empty. */
struct space {
    struct space_moment parent; /* shows through wherever this space has mapped nothing */
    uint32_t ancestor_count;
    VECTOR(struct region) mappings;
    /* at[0] has a layer for each LAYER_FAN mappings, at[1] for each LAYER_FAN of those, ... */
    struct space_levels {
        VECTOR(struct layer) at[LAYER_LEVELS];
        struct arena storage;
    } * levels;
};

void space_deinit(struct space *space);
MUST_CHECK struct error *space_map(struct space *space, struct region mapping);
/* Removes the region that begins at `first`, if there is one. */
MUST_CHECK struct error *space_unmap(struct space *space, uint64_t first);

/* What is at `address`, narrowed to a range in which the answer is the same. */
struct region space_find(struct space_moment moment, uint64_t address);
