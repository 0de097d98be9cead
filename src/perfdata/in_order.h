/* A perf.data recording's events in order of time, in pieces that threads work on side by side. */
#pragma once

#include "model/source.h"

struct ordered_reader;

/* `with_sideband` adds the kernel's other records, as events whose class is NULL. */
MUST_CHECK struct error *ordered_reader_create(struct source *source, struct time_window window,
                                               bool with_sideband, struct ordered_reader **reader);
void ordered_reader_destroy(struct ordered_reader *reader);

size_t ordered_piece_count(const struct ordered_reader *reader);

/* Equal times keep the order of the file. */
struct ordered_piece {
    const struct event *const *events;
    size_t count;
};

/* For going through a piece in order: it is too large for the nearer caches. */
static inline const struct event *ordered_event(struct ordered_piece piece, size_t index)
{
    enum { AHEAD = 16 };
    if (LIKELY(index + AHEAD < piece.count)) {
        __builtin_prefetch(piece.events[index + AHEAD]);
        __builtin_prefetch(&piece.events[index + AHEAD]->user);
        __builtin_prefetch(piece.events[index + AHEAD / 2]->chain);
    }
    return piece.events[index];
}

/*
 * Each index is to be taken once, as parallel_for() deals them: the call waits for the earlier
 * ones. The piece lasts until the same worker takes another. Pieces after a failure are empty.
 */
MUST_CHECK struct error *ordered_piece_take(struct ordered_reader *reader, unsigned worker,
                                            size_t index, struct ordered_piece *piece);
