#include "symbols/symbol_table.h"

void symbol_table_deinit(struct symbol_table *table)
{
    VECTOR_FREE(&table->symbols);
    VECTOR_FREE(&table->pieces);
    VECTOR_FREE(&table->owners);
    buckets_deinit(&table->buckets);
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
    const struct symbol *last = VECTOR_LAST(sorted);
    return buckets_fill(&table->buckets, &sorted->items->offset, sizeof(*last), sorted->count,
                        last->offset + last->size);
}

struct error *symbol_table_seal(struct symbol_table *table)
{
    if (are_sorted_and_disjoint(&table->symbols))
        return fill_buckets(table, &table->symbols);
    TRY(cut_into_pieces(table));
    return fill_buckets(table, &table->pieces);
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t offset)
{
    const struct symbol *sorted = table->pieces.count ? table->pieces.items : table->symbols.items;
    struct candidates near = buckets_find(&table->buckets, offset);
    size_t at = near.first;
    for (size_t left = near.count; left > 1; left -= left / 2)
        at += sorted[at + left / 2].offset <= offset ? left / 2 : 0;
    if (!near.count || offset - sorted[at].offset >= sorted[at].size)
        return NULL;
    return &table->symbols.items[table->pieces.count ? table->owners.items[at] : at];
}
