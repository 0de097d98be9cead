/*
 * Gives each distinct run of bytes an id: 0, 1, 2, ... in order of first sight. With a vector
 * indexed by id it is a hash map for any key. A zeroed interner is empty. Not thread-safe.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/arena.h"
#include "base/cursor.h"
#include "base/vector.h"

struct interner {
    struct interner_slot *slots;
    size_t capacity;
    VECTOR(const uint32_t *) keys; /* each follows a word that holds its size */
    struct arena storage;
};

void interner_deinit(struct interner *interner);

/* A struct used as a key must have no padding. */
MUST_CHECK struct error *intern(struct interner *interner, const void *key, size_t size,
                                uint32_t *id);
/* As intern() on each in turn, but quicker for a few dozen keys in a large table. */
MUST_CHECK struct error *intern_many(struct interner *interner, const struct bytes *keys,
                                     size_t count, uint32_t *ids);
bool interner_find(const struct interner *interner, const void *key, size_t size, uint32_t *id);

MUST_CHECK static inline struct error *intern_string(struct interner *interner, const char *text,
                                                     uint32_t *id)
{
    return intern(interner, text, strlen(text), id);
}

static inline uint32_t interner_count(const struct interner *interner)
{
    return (uint32_t)interner->keys.count;
}

/* The stored copy: aligned to 8 bytes, followed by a NUL, and never moved. */
static inline const void *interner_key(const struct interner *interner, uint32_t id)
{
    return interner->keys.items[id];
}

static inline size_t interner_key_size(const struct interner *interner, uint32_t id)
{
    return interner->keys.items[id][-1];
}
