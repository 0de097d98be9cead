#include "symbols/buckets.h"

struct error *buckets_fill(struct buckets *buckets, const uint64_t *first_start, size_t thing_size,
                           size_t count, uint64_t end)
{
    buckets->base = *first_start;
    uint64_t span = end - buckets->base;
    while (span >> buckets->shift > count)
        buckets->shift++;
    TRY(VECTOR_EXTEND_TO(&buckets->last_before, (span >> buckets->shift) + 2));
    uint32_t *last_before = buckets->last_before.items;
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t *start = (const void *)((const char *)first_start + i * thing_size);
        last_before[((*start - buckets->base) >> buckets->shift) + 1] = i;
    }
    for (size_t i = 1; i < buckets->last_before.count; i++)
        last_before[i] = GREATER(last_before[i], last_before[i - 1]);
    return NULL;
}
