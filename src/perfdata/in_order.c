/*
 * A recorder copies out one CPU's ring after another, so a file is a series of runs that are each
 * in order. Chunks are queued by their earliest event, and a chunk's runs join the merge when it
 * gets that far. Unlike trusting the recorder's rounds, this is exact however late an event is.
 *
 * Piece N has as many events as chunk N of the queue, and whoever takes it first loads one chunk.
 * So pieces are about equal work, and only the merging is done by one thread at a time.
 */
#include "perfdata/in_order.h"

#include <stdatomic.h>

#include "base/memory.h"
#include "base/parallel.h"
#include "perfdata/read/scan.h"

enum { EVENTS_AT_ONCE = 64 };

struct rank {
    int64_t order;
    uint64_t place; /* the chunk, then the run in it */
};

struct run {
    struct rank rank; /* of `next` */
    const struct event *next;
    const struct event *end;
    struct loaded_chunk *chunk;
};

typedef VECTOR(struct run) run_vector;

/* Once its events are done with, its memory serves another chunk. */
struct loaded_chunk {
    struct chunk_scan scan;
    VECTOR(struct event) events;
    run_vector runs;
    size_t runs_left;
    size_t last_piece;         /* that has any of its events, once no runs are left */
    struct loaded_chunk *next; /* in a list */
};

struct queued_chunk {
    struct rank earliest;
    size_t index;
    size_t event_count;
    pthread_mutex_t loading; /* over all that follows */
    bool was_tried;
    struct loaded_chunk *loaded;
    struct error *error; /* kept until the merge gets here */
};

struct taken_piece {
    size_t index;
    VECTOR(const struct event *) events;
};

struct ordered_reader {
    struct recording *recording;
    struct time_window window;
    bool with_sideband;
    VECTOR(struct queued_chunk) queue;
    atomic_size_t next_to_load;

    pthread_mutex_t memory_lock;
    VECTOR(struct loaded_chunk *) made;
    struct loaded_chunk *spare;

    struct turns merging; /* over all that follows */
    size_t next_to_merge;
    run_vector heap;             /* the earliest first */
    struct loaded_chunk *merged; /* whose events may still be in use */
    struct taken_piece taken[THREADS_MAX];
    bool has_failed;
};

static bool precedes(struct rank a, struct rank b)
{
    return a.order != b.order ? a.order < b.order : a.place < b.place;
}

static struct error *open_chunk(const struct ordered_reader *reader, struct chunk_scan *scan,
                                size_t index)
{
    TRY(chunk_scan_open(scan, reader->recording, index));
    scan->with_sideband = reader->with_sideband;
    return NULL;
}

static struct error *measure_chunk(void *context, unsigned worker, size_t index)
{
    struct ordered_reader *reader = context;
    if (worker == 0)
        notice_progress(reader->recording->notices, "ordering", index, reader->queue.count);
    struct queued_chunk queued = {.earliest = {INT64_MAX, (uint64_t)index << 32}, .index = index};
    CLEANUP(chunk_scan_close) struct chunk_scan scan = {0};
    struct event events[EVENTS_AT_ONCE];
    TRY(open_chunk(reader, &scan, index));
    for (size_t count = 1; count; queued.event_count += count) {
        TRY(chunk_scan_next(&scan, reader->window, events, EVENTS_AT_ONCE, &count));
        for (size_t i = 0; i < count; i++)
            queued.earliest.order = LESSER(queued.earliest.order, events[i].order);
    }
    reader->queue.items[index] = queued;
    return NULL;
}

static int compare_chunks(const void *left, const void *right)
{
    const struct queued_chunk *a = left, *b = right;
    return COMPARE(a->earliest.order, b->earliest.order) ?: COMPARE(a->index, b->index);
}

static struct error *queue_chunks(struct ordered_reader *reader)
{
    size_t count = reader->recording->chunks.count;
    TRY(VECTOR_EXTEND_TO(&reader->queue, count));
    TRY(parallel_for(default_thread_count(), count, measure_chunk, reader));
    notice_progress(reader->recording->notices, "ordering", 1, 1);
    reader->queue.count = 0;
    for (size_t i = 0; i < count; i++)
        if (reader->queue.items[i].event_count)
            reader->queue.items[reader->queue.count++] = reader->queue.items[i];
    VECTOR_SORT(&reader->queue, compare_chunks);
    VECTOR_EACH (queued, &reader->queue)
        pthread_mutex_init(&queued->loading, NULL);
    return NULL;
}

struct error *ordered_reader_create(struct source *source, struct time_window window,
                                    bool with_sideband, struct ordered_reader **reader)
{
    struct ordered_reader *created;
    TRY(ALLOCATE(created, 1));
    *created =
        (struct ordered_reader){recording_of(source), window, with_sideband,
                                .memory_lock = PTHREAD_MUTEX_INITIALIZER, .merging = FIRST_TURN};
    struct error *error = queue_chunks(created);
    if (error)
        ordered_reader_destroy(created);
    else
        *reader = created;
    return error;
}

void ordered_reader_destroy(struct ordered_reader *reader)
{
    if (!reader)
        return;
    notice_progress(reader->recording->notices, "reading events", 1, 1);
    VECTOR_EACH (chunk, &reader->made) {
        chunk_scan_close(&(*chunk)->scan);
        VECTOR_FREE(&(*chunk)->events);
        VECTOR_FREE(&(*chunk)->runs);
        free(*chunk);
    }
    VECTOR_EACH (queued, &reader->queue)
        error_free(queued->error);
    for (size_t i = 0; i < THREADS_MAX; i++)
        VECTOR_FREE(&reader->taken[i].events);
    VECTOR_FREE(&reader->made);
    VECTOR_FREE(&reader->queue);
    VECTOR_FREE(&reader->heap);
    free(reader);
}

size_t ordered_piece_count(const struct ordered_reader *reader)
{
    return reader->queue.count;
}

/* Loading, which any number of threads do at once. */

static struct error *take_memory(struct ordered_reader *reader, struct loaded_chunk **chunk)
{
    if (reader->spare) {
        *chunk = reader->spare;
        reader->spare = (*chunk)->next;
        return NULL;
    }
    TRY(VECTOR_RESERVE(&reader->made, 1));
    TRY(ALLOCATE(*chunk, 1));
    return VECTOR_PUSH(&reader->made, *chunk);
}

static struct error *find_runs(struct loaded_chunk *chunk, uint64_t place)
{
    const struct event *end = chunk->events.items + chunk->events.count;
    chunk->runs.count = 0;
    for (const struct event *first = chunk->events.items, *after; first < end; first = after) {
        for (after = first + 1; after < end && after->order >= after[-1].order;)
            after++;
        TRY(VECTOR_PUSH(&chunk->runs, (struct run){{first->order, place++}, first, after, chunk}));
    }
    chunk->runs_left = chunk->runs.count;
    return NULL;
}

static struct error *load(struct ordered_reader *reader, struct queued_chunk *queued)
{
    pthread_mutex_lock(&reader->memory_lock);
    struct error *error = take_memory(reader, &queued->loaded);
    pthread_mutex_unlock(&reader->memory_lock);
    TRY(error);
    struct loaded_chunk *chunk = queued->loaded;
    chunk_scan_close(&chunk->scan);
    chunk->events.count = 0;
    TRY(VECTOR_RESERVE(&chunk->events, queued->event_count));
    TRY(open_chunk(reader, &chunk->scan, queued->index));
    TRY(chunk_scan_next(&chunk->scan, reader->window, chunk->events.items, queued->event_count,
                        &chunk->events.count));
    return find_runs(chunk, queued->earliest.place);
}

/* If another thread is at it, this waits. */
static void load_once(struct ordered_reader *reader, struct queued_chunk *queued)
{
    pthread_mutex_lock(&queued->loading);
    if (!queued->was_tried)
        queued->error = load(reader, queued);
    queued->was_tried = true;
    pthread_mutex_unlock(&queued->loading);
}

static void load_next(struct ordered_reader *reader)
{
    size_t next = atomic_fetch_add(&reader->next_to_load, 1);
    if (next < reader->queue.count)
        load_once(reader, &reader->queue.items[next]);
}

/* Merging, which threads do in turn. */

static struct error *heap_push(run_vector *heap, struct run run)
{
    TRY(VECTOR_PUSH(heap, run));
    size_t at = heap->count - 1;
    for (; at && precedes(run.rank, heap->items[(at - 1) / 2].rank); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = run;
    return NULL;
}

static inline void heap_replace_first(struct run *heap, size_t count, struct run run)
{
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && precedes(heap[child + 1].rank, heap[child].rank);
        if (precedes(run.rank, heap[child].rank))
            break;
        heap[at] = heap[child];
    }
    heap[at] = run;
}

/* Where many rings overlap, loading falls behind once, and from then on stays that far ahead. */
static struct error *admit_next_chunk(struct ordered_reader *reader)
{
    struct queued_chunk *queued = &reader->queue.items[reader->next_to_merge++];
    while (reader->next_to_load < reader->next_to_merge)
        load_next(reader);
    load_once(reader, queued);
    TRY(TAKE(queued->error));
    VECTOR_EACH (run, &queued->loaded->runs)
        TRY(heap_push(&reader->heap, *run));
    return NULL;
}

static void end_run(struct ordered_reader *reader, struct loaded_chunk *chunk, size_t piece)
{
    if (--chunk->runs_left)
        return;
    chunk->last_piece = piece;
    chunk->next = reader->merged;
    reader->merged = chunk;
}

static void merge_before(struct ordered_reader *reader, struct rank limit, size_t wanted,
                         struct taken_piece *piece)
{
    struct run *heap = reader->heap.items;
    size_t runs = reader->heap.count;
    size_t count = piece->events.count;
    while (count < wanted && runs && precedes(heap->rank, limit)) {
        struct run run = *heap;
        piece->events.items[count++] = run.next++;
        if (LIKELY(run.next < run.end)) {
            run.rank.order = run.next->order;
        } else {
            end_run(reader, run.chunk, piece->index);
            run = heap[--runs];
        }
        heap_replace_first(heap, runs, run);
    }
    reader->heap.count = runs;
    piece->events.count = count;
}

static struct error *merge_piece(struct ordered_reader *reader, struct taken_piece *piece)
{
    size_t wanted = reader->queue.items[piece->index].event_count;
    TRY(VECTOR_RESERVE(&piece->events, wanted));
    while (reader->next_to_merge < reader->queue.count) {
        merge_before(reader, reader->queue.items[reader->next_to_merge].earliest, wanted, piece);
        if (piece->events.count == wanted)
            return NULL;
        TRY(admit_next_chunk(reader));
    }
    merge_before(reader, (struct rank){INT64_MAX, UINT64_MAX}, wanted, piece);
    return NULL;
}

static void spare_unused_chunks(struct ordered_reader *reader)
{
    size_t oldest_in_use = SIZE_MAX;
    for (const struct taken_piece *piece = reader->taken; piece < reader->taken + THREADS_MAX;
         piece++)
        if (piece->events.count)
            oldest_in_use = LESSER(oldest_in_use, piece->index);
    pthread_mutex_lock(&reader->memory_lock);
    for (struct loaded_chunk **link = &reader->merged, *chunk; (chunk = *link);) {
        if (chunk->last_piece >= oldest_in_use) {
            link = &chunk->next;
            continue;
        }
        *link = chunk->next;
        chunk->next = reader->spare;
        reader->spare = chunk;
    }
    pthread_mutex_unlock(&reader->memory_lock);
}

struct error *ordered_piece_take(struct ordered_reader *reader, unsigned worker, size_t index,
                                 struct ordered_piece *piece)
{
    if (worker == 0)
        notice_progress(reader->recording->notices, "reading events", index, reader->queue.count);
    load_next(reader);

    turns_wait(&reader->merging, index);
    struct taken_piece *taken = &reader->taken[worker];
    taken->index = index;
    taken->events.count = 0;
    spare_unused_chunks(reader);
    struct error *error = reader->has_failed ? NULL : merge_piece(reader, taken);
    reader->has_failed |= error != NULL;
    *piece = (struct ordered_piece){taken->events.items, taken->events.count};
    turns_pass(&reader->merging);
    return error;
}
