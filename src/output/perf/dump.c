#include "output/perf/dump.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "perfdata/in_order.h"

struct dump {
    const bool *wanted;
    unsigned threads;
    struct perf_printer *printers;
    struct ordered_reader *reader;
};

static void dump_deinit(struct dump *dump)
{
    for (unsigned i = 0; dump->printers && i < dump->threads; i++)
        perf_printer_deinit(&dump->printers[i]);
    free(dump->printers);
    ordered_reader_destroy(dump->reader);
}

static struct error *write_piece(void *context, unsigned worker, size_t index, struct out *text)
{
    struct dump *dump = context;
    struct ordered_piece piece;
    TRY(ordered_piece_take(dump->reader, worker, index, &piece));
    for (size_t i = 0; i < piece.count; i++) {
        const struct event *event = ordered_event(piece, i);
        if (dump->wanted[event->event_class->index])
            TRY(perf_printer_write(&dump->printers[worker], event, text));
        TRY(piece_keep_small(text));
    }
    return NULL;
}

struct error *perf_dump_events(const struct perf_print_setup *setup, struct time_window window,
                               const bool *wanted, struct out *out)
{
    CLEANUP(dump_deinit) struct dump dump = {wanted, default_thread_count()};
    TRY(ALLOCATE(dump.printers, dump.threads));
    for (unsigned i = 0; i < dump.threads; i++)
        TRY(perf_printer_init(&dump.printers[i], setup));
    TRY(ordered_reader_create(setup->source, window, false, &dump.reader));
    return parallel_write(dump.threads, ordered_piece_count(dump.reader), write_piece, &dump, out);
}
