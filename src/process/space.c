#include "process/space.h"

#include <stdbool.h>

#include "base/memory.h"

typedef VECTOR(struct region) region_vector;

void space_deinit(struct space *space)
{
    VECTOR_FREE(&space->mappings);
    if (!space->levels)
        return;
    for (size_t level = 0; level < LAYER_LEVELS; level++)
        VECTOR_FREE(&space->levels->at[level]);
    arena_deinit(&space->levels->storage);
    free(TAKE(space->levels));
}

/* At height 0 a layer is a single mapping; at height h it stands for LAYER_FAN^h of them. */
static struct layer layer_at(const struct space *space, size_t height, size_t index)
{
    if (height == 0)
        return (struct layer){&space->mappings.items[index], 1};
    return space->levels->at[height - 1].items[index];
}

/* Appends to `result`, which has room, `over` and what it leaves visible of `under`. */
static void overlay(struct layer under, struct layer over, region_vector *result)
{
    size_t next = 0;
    for (size_t i = 0; i < under.count; i++) {
        struct region rest = under.regions[i];
        bool remains = true;
        for (; next < over.count && over.regions[next].first <= rest.last; next++) {
            struct region cover = over.regions[next];
            if (cover.first > rest.first) {
                result->items[result->count] = rest;
                result->items[result->count++].last = cover.first - 1;
            }
            if (cover.last >= rest.last) {
                remains = false; /* the cover may reach the next region too, so it stays */
                break;
            }
            result->items[result->count++] = cover;
            rest.first = GREATER(rest.first, cover.last + 1);
        }
        if (remains)
            result->items[result->count++] = rest;
    }
    for (; next < over.count; next++)
        result->items[result->count++] = over.regions[next];
}

/* Flattens the last LAYER_FAN of the `count` layers at `height` into one, a level up. */
static struct error *flatten(struct space *space, size_t height, size_t count)
{
    AUTO_VECTOR region_vector flat = {0};
    for (size_t index = count - LAYER_FAN; index < count; index++) {
        struct layer over = layer_at(space, height, index);
        region_vector merged = {0};
        TRY(VECTOR_RESERVE(&merged, flat.count + 2 * over.count + 1));
        overlay((struct layer){flat.items, flat.count}, over, &merged);
        VECTOR_FREE(&flat);
        flat = merged;
    }
    if (!space->levels)
        TRY(ALLOCATE(space->levels, 1));
    struct layer layer = {.count = flat.count};
    layer.regions =
        arena_copy(&space->levels->storage, flat.items, flat.count * sizeof(*flat.items));
    TRY(ALLOCATED(layer.regions));
    return VECTOR_PUSH(&space->levels->at[height], layer);
}

struct error *space_map(struct space *space, struct region mapping)
{
    if (space->mappings.count == UINT32_MAX)
        return error_no_memory();
    TRY(VECTOR_PUSH(&space->mappings, mapping));
    size_t count = space->mappings.count;
    for (size_t height = 0; count % LAYER_FAN == 0; height++, count /= LAYER_FAN)
        TRY(flatten(space, height, count));
    return NULL;
}

struct error *space_unmap(struct space *space, uint64_t first)
{
    struct region found = space_find((struct space_moment){space, space->mappings.count}, first);
    return found.first == first ? space_map(space, (struct region){first, found.last}) : NULL;
}

/* Narrows `found` to the layer's region at `address`, or else to the gap around it. */
static bool search_layer(struct layer layer, uint64_t address, struct region *found)
{
    size_t low = 0;
    for (size_t high = layer.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (layer.regions[middle].last < address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct region *next = low < layer.count ? &layer.regions[low] : NULL;
    if (next && next->first <= address) {
        *found = (struct region){GREATER(found->first, next->first),
                                 LESSER(found->last, next->last), next->bias, next->object};
        return true;
    }
    if (next)
        found->last = LESSER(found->last, next->first - 1);
    if (low)
        found->first = GREATER(found->first, layer.regions[low - 1].last + 1);
    return false;
}

struct region space_find(struct space_moment moment, uint64_t address)
{
    struct region found = {.last = UINT64_MAX};
    for (; moment.space; moment = moment.space->parent) {
        /* Newest first: each digit of the count says how many layers of that height to try. */
        size_t count = moment.mapping_count;
        for (size_t height = 0; count; height++, count /= LAYER_FAN)
            for (; count % LAYER_FAN; count--)
                if (search_layer(layer_at(moment.space, height, count - 1), address, &found))
                    return found;
    }
    return found;
}
