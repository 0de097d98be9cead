/* The second step to a profile: each distinct address is looked up once, objects side by side. */
#pragma once

#include "analysis/tally.h"

struct naming {
    struct object *object;
    uint64_t offset;
    const struct symbol *symbol;
    const struct source_frame *frames;
    uint32_t frame_count;
};

struct namings {
    VECTOR(struct naming) all; /* indexed by `site.naming` */
    VECTOR(struct named_object) objects;
};

/* A run of `all`, sorted by offset. */
struct named_object {
    size_t first;
    size_t count;
    bool is_kernel; /* slow however few its addresses are */
    struct arena storage;
};

/* `store_to_fill` may be NULL. */
MUST_CHECK struct error *namings_find(struct namings *namings, struct tallies *tallies,
                                      const struct profile_request *request,
                                      const char *store_to_fill);
void namings_deinit(struct namings *namings);
