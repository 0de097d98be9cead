/* Heap allocation that reports failure as an error, and scope-exit release. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* Points `pointer` at `count` zeroed elements. */
#define ALLOCATE(pointer, count) \
    (((pointer) = allocate_zeroed((count), sizeof(*(pointer)))) ? NULL : error_no_memory())

void advise_huge_pages(void *memory, size_t size);

/* Large tables are probed at random, where faults and TLB misses cost more than the probing. */
static inline void *prefer_huge_pages(void *memory, size_t size)
{
    enum { WORTHWHILE_SIZE = 4 << 20 };
    if (UNLIKELY(size >= WORTHWHILE_SIZE) && memory)
        advise_huge_pages(memory, size);
    return memory;
}

static inline void *allocate_zeroed(size_t count, size_t size)
{
    return prefer_huge_pages(calloc(count ? count : 1, size), count * size);
}

void *allocate_table(size_t count, size_t size);

/* As ALLOCATE(), for a hash table, all of which will soon be used. */
#define ALLOCATE_TABLE(pointer, count) \
    (((pointer) = allocate_table((count), sizeof(*(pointer)))) ? NULL : error_no_memory())

static inline void free_indirect(void *address_of_pointer)
{
    void *pointer;
    memcpy(&pointer, address_of_pointer, sizeof(pointer));
    free(pointer);
}

#define AUTO_FREE CLEANUP(free_indirect)

/* Moves a pointer out of a variable, so that its cleanup does nothing. */
#define TAKE(pointer) \
    ({ \
        __typeof__(pointer) taken_ = (pointer); \
        (pointer) = NULL; \
        taken_; \
    })
