/*
 * Merging is cheap and printing is not. So the threads take turns to draw a batch from the one
 * merge, and print their batches side by side.
 */
#include "output/ctf/dump.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "ctf/merge.h"

enum { BATCH_EVENTS = 2048, BATCH_BITS = 8 * (128 << 10), BATCHES_IN_ROUND = 512 };

struct worker {
    struct ctf_printer *printer;
    struct ctf_record *batch;
};

struct dump {
    const struct ctf_print_setup *setup;
    const bool *wanted;
    struct worker workers[THREADS_MAX];
    struct turns drawing;
    /* These belong to whoever has the turn. */
    struct ctf_merge merge;
    struct previous_time previous;
    bool has_ended;
};

static size_t draw_batch(struct dump *dump, struct ctf_record *batch)
{
    size_t count = 0;
    for (uint64_t bits = 0; count < BATCH_EVENTS && bits < BATCH_BITS;) {
        const struct ctf_record *record = ctf_merge_next(&dump->merge);
        if (UNLIKELY(!record)) {
            dump->has_ended = true;
            break;
        }
        if (dump->wanted[record->plan->model.index]) {
            batch[count++] = *record;
            bits += record->end - record->body;
        }
    }
    dump->previous = ctf_time_after(dump->setup, batch, count, dump->previous);
    return count;
}

static struct error *write_batch(void *context, unsigned number, size_t index, struct out *piece)
{
    struct dump *dump = context;
    struct worker *worker = &dump->workers[number];
    turns_wait(&dump->drawing, index);
    struct previous_time previous = dump->previous;
    size_t count = draw_batch(dump, worker->batch);
    turns_pass(&dump->drawing);
    return ctf_printer_write_piece(worker->printer, worker->batch, count, previous, piece);
}

static void dump_deinit(struct dump *dump)
{
    for (size_t i = 0; i < THREADS_MAX; i++) {
        ctf_printer_destroy(dump->workers[i].printer);
        free(dump->workers[i].batch);
    }
    ctf_merge_deinit(&dump->merge);
}

struct error *ctf_dump(struct source *source, const struct ctf_print_setup *setup,
                       struct time_window window, const bool *wanted, struct out *out)
{
    CLEANUP(dump_deinit) struct dump dump = {setup, wanted};
    unsigned threads = default_thread_count();
    for (unsigned i = 0; i < threads; i++) {
        TRY(ctf_printer_create(setup, &dump.workers[i].printer));
        TRY(ALLOCATE(dump.workers[i].batch, BATCH_EVENTS));
    }
    TRY(ctf_merge_init(&dump.merge, ctf_index_of(source), window));
    /* How many batches there are is known only at the end. Those past it are empty. */
    for (size_t round = threads; !dump.has_ended; round = LESSER(8 * round, BATCHES_IN_ROUND)) {
        dump.drawing = FIRST_TURN;
        TRY(parallel_write(threads, round, write_batch, &dump, out));
    }
    return NULL;
}
