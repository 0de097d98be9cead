/* Narrows a search among things sorted by their start to the one or two near an address. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

/* Zeroed, it finds nothing. */
struct buckets {
    /* For each 2^shift bytes from `base`, the last thing that starts before them. */
    VECTOR(uint32_t) last_before;
    uint64_t base;
    unsigned shift;
};

/* `first_start` is a member of the first of `count` things. The last of them ends at `end`. */
MUST_CHECK struct error *buckets_fill(struct buckets *buckets, const uint64_t *first_start,
                                      size_t thing_size, size_t count, uint64_t end);

static inline void buckets_deinit(struct buckets *buckets)
{
    VECTOR_FREE(&buckets->last_before);
}

struct candidates {
    size_t first;
    size_t count;
};

/* The last thing that starts at or before `address` is among these, if any can hold it. */
static inline struct candidates buckets_find(const struct buckets *buckets, uint64_t address)
{
    uint64_t bucket = (address - buckets->base) >> buckets->shift;
    if (!buckets->last_before.count || bucket >= buckets->last_before.count - 1)
        return (struct candidates){0};
    const uint32_t *bounds = &buckets->last_before.items[bucket];
    return (struct candidates){bounds[0], bounds[1] - bounds[0] + 1};
}
