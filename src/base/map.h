/* A hash map from integers to integers. A zeroed map is empty. For other keys, see interner.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/hash.h"

struct map_entry {
    uint64_t key; /* 0 in a free slot */
    uint64_t value;
};

struct map {
    struct map_entry *slots;
    size_t capacity;
    size_t count;
    bool has_zero_key;
    uint64_t zero_key_value;
};

void map_deinit(struct map *map);

static inline struct map_entry *map_probe(const struct map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t index = hash_u64(key) & mask;
    while (map->slots[index].key != key && map->slots[index].key != 0)
        index = (index + 1) & mask;
    return &map->slots[index];
}

/* The key's value, or NULL. The pointer lasts until the map next gains a key. */
static inline const uint64_t *map_find(const struct map *map, uint64_t key)
{
    if (UNLIKELY(key == 0))
        return map->has_zero_key ? &map->zero_key_value : NULL;
    if (!map->capacity)
        return NULL;
    const struct map_entry *entry = map_probe(map, key);
    return entry->key ? &entry->value : NULL;
}

/* Points `*value` at the key's value, which is 0 if the key is new. */
MUST_CHECK struct error *map_slot(struct map *map, uint64_t key, uint64_t **value);
MUST_CHECK struct error *map_put(struct map *map, uint64_t key, uint64_t value);

/*
 * For a map that indexes a vector of `count` items. A new key gets the index `count`, and the
 * caller must then push its item.
 */
MUST_CHECK static inline struct error *map_index(struct map *map, uint64_t key, size_t count,
                                                 uint32_t *index)
{
    const uint64_t *known = map_find(map, key);
    *index = (uint32_t)(known ? *known : count);
    if (LIKELY(known))
        return NULL;
    return count < UINT32_MAX ? map_put(map, key, count) : error_no_memory();
}

/* Steps through the entries in no useful order; `*position` starts at 0. */
bool map_next(const struct map *map, size_t *position, struct map_entry *entry);
