#include "output/dump.h"

#include "base/memory.h"
#include "base/text.h"
#include "output/ctf/dump.h"
#include "output/ctf/losses.h"
#include "output/perf/dump.h"
#include "output/quality.h"

/* One of the recordings that are merged. */
struct lane {
    const struct input_part *part;
    struct source *source;
    struct time_window window;
    bool *wanted; /* by class */
    struct ctf_print_setup *ctf_setup;
    struct ctf_printer *ctf_printer;
    struct perf_print_setup *perf_setup;
    struct perf_printer perf_printer;
    struct event_stream *stream;
    const struct event *event; /* the next to print, or NULL */
    int64_t time;
};

struct merged_dump {
    struct dump_request request;
    struct notices *notices;
    struct lane *lanes;
    struct source **sources;
    size_t count;
};

static void merged_dump_deinit(struct merged_dump *dump)
{
    for (struct lane *lane = dump->lanes; lane < dump->lanes + dump->count; lane++) {
        if (lane->stream)
            lane->stream->close(lane->stream);
        perf_printer_deinit(&lane->perf_printer);
        perf_print_setup_destroy(lane->perf_setup);
        ctf_printer_destroy(lane->ctf_printer);
        ctf_print_setup_destroy(lane->ctf_setup);
        free(lane->wanted);
        source_close(lane->source);
    }
    free(dump->lanes);
    free(dump->sources);
}

static struct error *prepare_lane(struct merged_dump *dump, struct lane *lane)
{
    const struct dump_request *request = &dump->request;
    struct source *source = lane->source;
    struct shown_clock clock = {request->ctf.clock_gmt, !request->ctf.without_clock_offset};
    TRY(dump_select_window(&request->selection, source, clock, &lane->window));
    TRY(ALLOCATE(lane->wanted, source->class_count));
    TRY(dump_select_classes(&request->selection, source, lane->wanted));
    if (source->format == SOURCE_PERF_DATA)
        return perf_print_setup_create(lane->part, source, &request->perf, dump->notices,
                                       &lane->perf_setup);
    if (request->perf.fields.count || !sample_filter_is_empty(&request->perf.filter))
        notice_warn(dump->notices,
                    "%s: -F and the filters for samples do not apply to a trace; "
                    "-e, --begin and --end do",
                    source->path);
    ctf_warn_of_losses(source, &request->ctf, lane->window, dump->notices);
    return ctf_print_setup_create(lane->part, source, &request->ctf, dump->notices,
                                  &lane->ctf_setup);
}

static struct error *advance(const struct merged_dump *dump, struct lane *lane)
{
    do {
        TRY(lane->stream->next(lane->stream, &lane->event));
    } while (lane->event && !lane->wanted[lane->event->event_class->index]);
    int64_t offset =
        dump->request.ctf.without_clock_offset ? 0 : lane->source->machine.wall_clock_offset;
    if (lane->event)
        lane->time = (int64_t)((uint64_t)lane->event->time + (uint64_t)offset);
    return NULL;
}

static struct lane *earliest_lane(const struct merged_dump *dump)
{
    struct lane *earliest = NULL;
    for (struct lane *lane = dump->lanes; lane < dump->lanes + dump->count; lane++)
        if (lane->event && (!earliest || lane->time < earliest->time))
            earliest = lane;
    return earliest;
}

static struct error *merge_lanes(struct merged_dump *dump, struct out *out)
{
    struct previous_time previous = {0};
    for (struct lane *lane = dump->lanes; lane < dump->lanes + dump->count; lane++) {
        if (lane->ctf_setup)
            TRY(ctf_printer_create(lane->ctf_setup, &lane->ctf_printer));
        else
            TRY(perf_printer_init(&lane->perf_printer, lane->perf_setup));
        TRY(lane->source->ops->open_stream(lane->source, lane->window, &lane->stream));
        TRY(advance(dump, lane));
    }
    for (struct lane *lane; !out->failure && (lane = earliest_lane(dump));) {
        if (lane->ctf_setup)
            TRY(ctf_printer_write(lane->ctf_printer, lane->event->native, &previous, out));
        else
            TRY(perf_printer_write(&lane->perf_printer, lane->event, out));
        TRY(advance(dump, lane));
    }
    return NULL;
}

static struct error *dump_together(const struct input_part *parts, size_t count,
                                   const struct dump_request *request, struct notices *notices,
                                   struct out *out)
{
    CLEANUP(merged_dump_deinit) struct merged_dump dump = {*request, notices};
    TRY(ALLOCATE(dump.lanes, count));
    TRY(ALLOCATE(dump.sources, count));
    for (; dump.count < count; dump.count++) {
        const struct input_part *part = &parts[dump.count];
        TRY(input_part_open(part, notices, &dump.sources[dump.count]));
        dump.lanes[dump.count] = (struct lane){part, dump.sources[dump.count]};
        /* Samples show seconds on the clock that they share with the trace, so the trace does. */
        if (part->format == SOURCE_PERF_DATA)
            dump.request.ctf.without_clock_offset = dump.request.ctf.clock_seconds = true;
    }
    TRY(dump_check_patterns(&request->selection, dump.sources, count));
    for (size_t i = 0; i < count; i++)
        TRY(prepare_lane(&dump, &dump.lanes[i]));
    const struct lane *first = dump.lanes;
    if (count > 1)
        TRY(merge_lanes(&dump, out));
    else if (first->ctf_setup)
        TRY(ctf_dump(first->source, first->ctf_setup, first->window, first->wanted, out));
    else
        TRY(perf_dump_events(first->perf_setup, first->window, first->wanted, out));
    for (size_t i = 0; i < count; i++)
        if (dump.lanes[i].perf_setup)
            gaps_warn(&dump.sources[i]->gaps, notices);
    return NULL;
}

/* The parts of one result share a clock. So, it is taken, do those that are named side by side. */
static bool share_a_clock(const struct input_part *a, const struct input_part *b)
{
    return a->result && b->result ? text_equal(a->result, b->result) : a->result == b->result;
}

static struct error *dump_group(const struct input_part *parts, size_t count,
                                const struct dump_request *request, struct notices *notices,
                                struct out *out)
{
    bool has_trace = false;
    for (size_t i = 0; i < count; i++)
        has_trace |= parts[i].format == SOURCE_CTF;
    if (has_trace)
        return dump_together(parts, count, request, notices, out);
    for (const struct input_part *part = parts; part < parts + count; part++)
        TRY(dump_together(part, 1, request, notices, out));
    return NULL;
}

struct error *dump_input(const struct input *input, const struct dump_request *request,
                         struct notices *notices, struct out *out)
{
    const struct input_part *parts = input->parts.items;
    for (size_t first = 0, end = 0; first < input->parts.count; first = end) {
        while (end < input->parts.count && share_a_clock(&parts[first], &parts[end]))
            end++;
        TRY(dump_group(parts + first, end - first, request, notices, out));
    }
    return NULL;
}

struct error *perf_dump(const struct input_part *part, const struct perf_dump_settings *settings,
                        struct notices *notices, struct out *out)
{
    return dump_together(part, 1, &(struct dump_request){.perf = *settings}, notices, out);
}
