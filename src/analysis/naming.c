#include "analysis/naming.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "symbols/store.h"

void namings_deinit(struct namings *namings)
{
    VECTOR_EACH (object, &namings->objects)
        arena_deinit(&object->storage);
    VECTOR_FREE(&namings->objects);
    VECTOR_FREE(&namings->all);
}

struct site_reference {
    struct object *object;
    uint64_t offset;
    struct site *site;
};

static int compare_sites(const void *left, const void *right)
{
    const struct site_reference *a = left;
    const struct site_reference *b = right;
    if (a->object != b->object)
        return COMPARE((uintptr_t)a->object, (uintptr_t)b->object);
    return COMPARE(a->offset, b->offset);
}

static int compare_slowest_first(const void *left, const void *right)
{
    const struct named_object *a = left;
    const struct named_object *b = right;
    return COMPARE(b->is_kernel, a->is_kernel) ?: COMPARE(b->count, a->count);
}

static struct error *gather(struct namings *namings, struct tallies *tallies)
{
    AUTO_VECTOR VECTOR(struct site_reference) sites = {0};
    for (unsigned i = 0; i < tallies->count; i++)
        VECTOR_EACH (site, &tallies->each[i].sites.all)
            TRY(VECTOR_PUSH(&sites, (struct site_reference){site->object, site->offset, site}));
    VECTOR_SORT(&sites, compare_sites);

    VECTOR_EACH (each, &sites) {
        bool begins_object = each == sites.items || each[-1].object != each->object;
        if (begins_object)
            TRY(VECTOR_PUSH(&namings->objects,
                            (struct named_object){.first = namings->all.count,
                                                  .is_kernel = each->object && each->object->kind ==
                                                                                   OBJECT_KERNEL}));
        if (begins_object || each[-1].offset != each->offset) {
            TRY(VECTOR_PUSH(&namings->all, (struct naming){each->object, each->offset}));
            VECTOR_LAST(&namings->objects)->count++;
        }
        each->site->naming = (uint32_t)namings->all.count - 1;
    }
    /* So that the threads finish together. */
    VECTOR_SORT(&namings->objects, compare_slowest_first);
    return NULL;
}

struct naming_job {
    struct namings *namings;
    const struct profile_request *request;
    const char *store_to_fill;
};

static struct error *find_source_frames(struct naming *naming, struct arena *storage)
{
    struct source_frame frames[INLINE_DEPTH_MAX];
    naming->frame_count = (uint32_t)object_source_frames(naming->object, naming->offset, frames);
    if (!naming->frame_count)
        return NULL;
    return ALLOCATED(naming->frames =
                         arena_copy(storage, frames, naming->frame_count * sizeof(*frames)));
}

static struct error *store_names(const char *store, const struct naming *namings, size_t count)
{
    AUTO_FREE uint64_t *offsets = NULL;
    TRY(ALLOCATE(offsets, count));
    for (size_t i = 0; i < count; i++)
        offsets[i] = namings[i].offset;
    return store_add(store, namings->object, offsets, count);
}

static struct error *name_object(void *context, unsigned worker, size_t index)
{
    const struct naming_job *job = context;
    struct named_object *run = &job->namings->objects.items[index];
    struct naming *first = job->namings->all.items + run->first;
    if (!first->object)
        return NULL;
    if (worker == 0)
        notice_progress(job->request->notices, "naming addresses", index,
                        job->namings->objects.count);
    for (struct naming *naming = first; naming < first + run->count; naming++) {
        naming->symbol = object_symbol(naming->object, naming->offset);
        if (job->request->details & (DETAIL_INLINES | DETAIL_LINES))
            TRY(find_source_frames(naming, &run->storage));
    }
    /* The reports are still worth having if the names cannot be saved. */
    if (job->store_to_fill)
        notice_error(job->request->notices, store_names(job->store_to_fill, first, run->count));
    return NULL;
}

struct error *namings_find(struct namings *namings, struct tallies *tallies,
                           const struct profile_request *request, const char *store_to_fill)
{
    TRY(gather(namings, tallies));
    if (!(request->details & DETAIL_SYMBOLS))
        return NULL;
    struct naming_job job = {namings, request, store_to_fill};
    size_t count = namings->objects.count;
    struct error *error = parallel_for(default_thread_count(), count, name_object, &job);
    notice_progress(request->notices, "naming addresses", count, count);
    return error;
}
