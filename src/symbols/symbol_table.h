/* Functions by address. Add them, seal, then ask. Zeroed, it is empty. */
#pragma once

#include "symbols/buckets.h"
#include "symbols/catalog.h"
#include "symbols/range_map.h"

typedef VECTOR(struct symbol) symbol_vector;

struct symbol_table {
    symbol_vector symbols; /* as they were added */
    /* Unless those are sorted and disjoint: what shows of them, and whose each piece is. */
    symbol_vector pieces;
    VECTOR(uint32_t) owners;
    struct buckets buckets; /* of the pieces, if there are any */
};

void symbol_table_deinit(struct symbol_table *table);

/* Where symbols overlap, the one added later wins. The name is borrowed. */
MUST_CHECK static inline struct error *symbol_table_add(struct symbol_table *table,
                                                        struct symbol symbol)
{
    return VECTOR_PUSH(&table->symbols, symbol);
}

MUST_CHECK struct error *symbol_table_seal(struct symbol_table *table);

/* Each symbol's range, sorted by start. The values index `symbols`. */
MUST_CHECK struct error *symbol_table_ranges(const struct symbol_table *table, range_map *ranges);

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t offset);
