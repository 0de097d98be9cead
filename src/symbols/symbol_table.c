#include "symbols/symbol_table.h"

void symbol_table_deinit(struct symbol_table *table)
{
    VECTOR_FREE(&table->symbols);
    VECTOR_FREE(&table->pieces);
    VECTOR_FREE(&table->owners);
    VECTOR_FREE(&table->buckets);
}

struct error *symbol_table_ranges(const struct symbol_table *table, range_map *ranges)
{
    TRY(VECTOR_RESERVE(ranges, table->symbols.count));
    for (uint32_t i = 0; i < table->symbols.count; i++) {
        const struct symbol *symbol = &table->symbols.items[i];
        TRY(range_map_add(ranges, symbol->offset, symbol->offset + symbol->size, i));
    }
    return range_map_sort(ranges);
}

static bool are_sorted_and_disjoint(const symbol_vector *symbols)
{
    uint64_t end = 0;
    VECTOR_EACH (symbol, symbols) {
        if (symbol->offset < end || __builtin_add_overflow(symbol->offset, symbol->size, &end))
            return false;
    }
    return true;
}

static struct error *cut_into_pieces(struct symbol_table *table)
{
    AUTO_VECTOR range_map ranges = {0};
    TRY(symbol_table_ranges(table, &ranges));
    TRY(range_map_seal(&ranges));
    TRY(VECTOR_RESERVE(&table->pieces, ranges.count));
    VECTOR_EACH (range, &ranges) {
        TRY(VECTOR_PUSH(&table->pieces,
                        (struct symbol){NULL, range->start, range->end - range->start}));
        TRY(VECTOR_PUSH(&table->owners, range->value));
    }
    return NULL;
}

static struct error *fill_buckets(struct symbol_table *table, const symbol_vector *sorted)
{
    if (!sorted->count)
        return NULL;
    table->base = sorted->items[0].offset;
    uint64_t span = VECTOR_LAST(sorted)->offset + VECTOR_LAST(sorted)->size - table->base;
    while (span >> table->shift > sorted->count)
        table->shift++;
    TRY(VECTOR_EXTEND_TO(&table->buckets, (span >> table->shift) + 2));
    uint32_t *buckets = table->buckets.items;
    for (uint32_t i = 0; i < sorted->count; i++)
        buckets[((sorted->items[i].offset - table->base) >> table->shift) + 1] = i;
    for (size_t i = 1; i < table->buckets.count; i++)
        buckets[i] = GREATER(buckets[i], buckets[i - 1]);
    return NULL;
}

struct error *symbol_table_seal(struct symbol_table *table)
{
    if (are_sorted_and_disjoint(&table->symbols))
        return fill_buckets(table, &table->symbols);
    TRY(cut_into_pieces(table));
    return fill_buckets(table, &table->pieces);
}

/* How many of `sorted` start at or before `offset`. */
static size_t count_up_to(const struct symbol_table *table, const symbol_vector *sorted,
                          uint64_t offset)
{
    if (!table->buckets.count || offset < table->base)
        return 0;
    uint64_t bucket = (offset - table->base) >> table->shift;
    if (bucket >= table->buckets.count - 1)
        return sorted->count;
    const uint32_t *bounds = &table->buckets.items[bucket];
    size_t at = bounds[0];
    for (size_t left = bounds[1] - at + 1; left > 1; left -= left / 2)
        at += sorted->items[at + left / 2].offset <= offset ? left / 2 : 0;
    return at + 1;
}

const struct symbol *symbol_table_find_span(const struct symbol_table *table, uint64_t offset,
                                            struct span *span)
{
    const symbol_vector *sorted = table->pieces.count ? &table->pieces : &table->symbols;
    size_t count = count_up_to(table, sorted, offset);
    struct symbol before = count ? sorted->items[count - 1] : (struct symbol){0};
    if (offset - before.offset < before.size) {
        *span = (struct span){before.offset, before.offset + before.size - 1};
        return &table->symbols
                    .items[table->owners.count ? table->owners.items[count - 1] : count - 1];
    }
    bool is_last = !table->buckets.count || count == sorted->count;
    *span = (struct span){before.offset + before.size,
                          is_last ? UINT64_MAX : sorted->items[count].offset - 1};
    return NULL;
}
