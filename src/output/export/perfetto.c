/* Recordings as one Perfetto trace: scheduling, system calls, phases and samples. */
#include <inttypes.h>

#include "base/text.h"
#include "output/export/export.h"
#include "output/export/perfetto_samples.h"
#include "output/export/perfetto_tracks.h"
#include "output/quality.h"
#include "process/code_map.h"

enum { GATHERED_MAX = 256 << 10 };

enum { BUNDLE_CPU = 1, BUNDLE_EVENT = 2, BUNDLE_FOLLOWS_LOSS = 3 };
enum { FTRACE_TIME = 1, FTRACE_TID = 2, FTRACE_SWITCH = 4, FTRACE_WAKING = 20 };
enum { PREV_NAME = 1, PREV_TID, PREV_PRIORITY, PREV_STATE, NEXT_NAME, NEXT_TID, NEXT_PRIORITY };
enum { WOKEN_NAME = 1, WOKEN_TID = 2 };
enum { STATE_RUNNABLE = 0, STATE_SLEEPING = 1, STATE_UNINTERRUPTIBLE = 2, STATE_DEAD = 16 };
enum { NORMAL_PRIORITY = 120, LTTNG_PRIORITY_SHIFT = 100 };

struct exporter {
    const struct export_request *request;
    struct packets packets;
    struct perfetto_tracks tracks;
    struct perfetto_samples samples;
    uint64_t written;
    uint64_t left_out;
};

/* One recording on its way. */
struct pass {
    struct exporter *exporter;
    struct source *source;
    struct code_map code;
    struct view *view;
    struct stack_walker *walker;
    struct event_stream *stream;
    struct kernel_recogniser *recogniser;
    bool has_wakings;
    int64_t last_time;
};

static void exporter_deinit(struct exporter *exporter)
{
    out_deinit(&exporter->packets.gathered);
    perfetto_tracks_deinit(&exporter->tracks);
    perfetto_samples_deinit(&exporter->samples);
}

static struct error *pass_init(struct pass *pass, const struct input_part *part)
{
    const struct export_request *request = pass->exporter->request;
    TRY(input_part_open(part, request->notices, &pass->source));
    TRY(code_map_init(&pass->code, pass->source, part, request->symbol_paths, request->notices));
    TRY(view_create(pass->code.timeline, &pass->view));
    TRY(stack_walker_create(pass->source->machine.architecture, &pass->walker));
    TRY(pass->source->ops->open_stream(pass->source, ALL_TIME, &pass->stream));
    return kernel_recogniser_create(pass->source, &pass->recogniser);
}

static void pass_deinit(struct pass *pass)
{
    if (pass->recogniser)
        kernel_recogniser_destroy(pass->recogniser);
    if (pass->stream)
        pass->stream->close(pass->stream);
    stack_walker_destroy(pass->walker);
    view_destroy(pass->view);
    code_map_deinit(&pass->code);
    source_close(pass->source);
    perfetto_samples_forget_places(&pass->exporter->samples);
}

static int64_t integer_field(const struct event *event, const char *name, int64_t otherwise)
{
    int field = event_class_find_field(event->event_class, name);
    if (field < 0)
        return otherwise;
    struct value value = event->event_class->read_field(event, (uint32_t)field);
    return value.kind == VALUE_SIGNED || value.kind == VALUE_UNSIGNED ? value.signed_value
                                                                      : otherwise;
}

static uint64_t priority_of(const struct event *event, const char *name)
{
    int64_t shift =
        event_class_find_field(event->event_class, "prev_tid") >= 0 ? LTTNG_PRIORITY_SHIFT : 0;
    return (uint64_t)integer_field(event, name, NORMAL_PRIORITY - shift) + (uint64_t)shift;
}

static uint64_t state_of(const struct event *event, enum leaving leaving)
{
    if (leaving != LEAVING_BLOCKED)
        return leaving == LEAVING_DEAD ? STATE_DEAD : STATE_RUNNABLE;
    return integer_field(event, "prev_state", 0) == STATE_UNINTERRUPTIBLE ? STATE_UNINTERRUPTIBLE
                                                                          : STATE_SLEEPING;
}

static void put_thread(struct out *out, unsigned name_field, unsigned tid_field,
                       struct kernel_thread thread)
{
    protobuf_text(out, name_field, (const char *)thread.name.data, thread.name.size);
    protobuf_number(out, tid_field, (uint64_t)(int64_t)thread.tid);
}

/* As the ftrace event that Perfetto builds its CPU and thread-state tracks from. */
static void write_scheduling(struct packets *packets, const struct event *event,
                             const struct kernel_event *meaning)
{
    struct out *out = &packets->gathered;
    bool is_switch = meaning->kind == KERNEL_SWITCH;
    size_t packet = packet_open(packets, TRACK_SEQUENCE);
    size_t bundle = protobuf_open(out, PACKET_FTRACE_EVENTS);
    protobuf_number(out, BUNDLE_CPU, (uint32_t)GREATER(event->cpu, 0));
    if (event->follows_loss)
        protobuf_number(out, BUNDLE_FOLLOWS_LOSS, true);
    size_t ftrace = protobuf_open(out, BUNDLE_EVENT);
    protobuf_number(out, FTRACE_TIME, perfetto_time(event->time));
    protobuf_number(out, FTRACE_TID,
                    (uint32_t)(is_switch ? meaning->thread.tid : GREATER(meaning->current_tid, 0)));
    size_t payload = protobuf_open(out, is_switch ? FTRACE_SWITCH : FTRACE_WAKING);
    if (is_switch) {
        put_thread(out, PREV_NAME, PREV_TID, meaning->thread);
        protobuf_number(out, PREV_PRIORITY, priority_of(event, "prev_prio"));
        protobuf_number(out, PREV_STATE, state_of(event, meaning->leaving));
        put_thread(out, NEXT_NAME, NEXT_TID, meaning->next);
        protobuf_number(out, NEXT_PRIORITY, priority_of(event, "next_prio"));
    } else {
        put_thread(out, WOKEN_NAME, WOKEN_TID, meaning->thread);
    }
    protobuf_close(out, payload);
    protobuf_close(out, ftrace);
    protobuf_close(out, bundle);
    protobuf_close(out, packet);
}

static struct error *export_sample(struct pass *pass, const struct event *sample)
{
    struct exporter *exporter = pass->exporter;
    struct stack stack;
    view_focus(pass->view, sample->pid, sample->tid, sample->order);
    TRY(stack_of_event(pass->walker, pass->view, sample, &stack));
    const char *name = view_thread_name(pass->view) ?: "";
    struct kernel_thread thread = {sample->tid == UNKNOWN_ID ? sample->pid : sample->tid,
                                   sample->pid,
                                   {(const uint8_t *)name, strlen(name)}};
    TRY(perfetto_show_thread(&exporter->tracks, thread));
    return perfetto_sample(&exporter->samples, &exporter->packets, pass->view, sample, &stack);
}

static struct error *export_switch(struct exporter *exporter, const struct event *event,
                                   const struct kernel_event *meaning)
{
    write_scheduling(&exporter->packets, event, meaning);
    if (meaning->leaving == LEAVING_DEAD)
        perfetto_abandon_syscall(&exporter->tracks, event->time, meaning->thread.tid);
    TRY(perfetto_show_thread(&exporter->tracks, meaning->thread));
    return perfetto_learn_thread(&exporter->tracks, meaning->next);
}

/* Perfetto follows sched_waking alone, so a wake-up stands in for one only where there is none. */
static void export_wake(struct pass *pass, const struct event *event,
                        const struct kernel_event *meaning)
{
    pass->has_wakings |= meaning->kind == KERNEL_WAKING;
    pass->exporter->written++;
    if (meaning->kind == KERNEL_WAKING || !pass->has_wakings ||
        ends_with(event->event_class->name, "_new"))
        write_scheduling(&pass->exporter->packets, event, meaning);
}

static struct error *export_event(struct pass *pass, const struct event *event)
{
    struct exporter *exporter = pass->exporter;
    struct kernel_event meaning;
    TRY(kernel_recognise(pass->recogniser, event, &meaning));
    if (meaning.kind != KERNEL_OTHER && event->pid > 0)
        TRY(perfetto_learn_thread(&exporter->tracks,
                                  (struct kernel_thread){event->tid, event->pid}));
    switch (meaning.kind) {
    case KERNEL_SWITCH:
        exporter->written++;
        return export_switch(exporter, event, &meaning);
    case KERNEL_WAKING:
    case KERNEL_WAKEUP:
        export_wake(pass, event, &meaning);
        return NULL;
    case KERNEL_SYSCALL_ENTRY:
    case KERNEL_SYSCALL_EXIT:
        exporter->written++;
        return perfetto_syscall(&exporter->tracks, event->time, &meaning);
    case KERNEL_EXIT:
        perfetto_abandon_syscall(&exporter->tracks, event->time, meaning.thread.tid);
        return perfetto_learn_thread(&exporter->tracks, meaning.thread);
    case KERNEL_FORK:
    case KERNEL_THREAD_LISTED:
        return perfetto_learn_thread(&exporter->tracks, meaning.thread);
    default:
        break;
    }
    /* A tracer's own events, such as a state dump, have an address of 0. */
    if (!event->event_class->is_sampled || (!event->ip && !event->chain_length)) {
        exporter->left_out++;
        return NULL;
    }
    exporter->written++;
    return export_sample(pass, event);
}

/* Tracepoints name threads but not their processes; a sampled recording's changes do. */
static struct error *learn_processes(struct pass *pass)
{
    struct source *source = pass->source;
    const struct change *changes;
    size_t count;
    TRY(source->ops->changes(source, &changes, &count));
    for (size_t i = 0; i < count; i++)
        if (changes[i].kind == CHANGE_FORK || changes[i].kind == CHANGE_NAME)
            TRY(perfetto_learn_thread(&pass->exporter->tracks,
                                      (struct kernel_thread){changes[i].tid, changes[i].pid}));
    return NULL;
}

static struct error *export_part(struct exporter *exporter, const struct input_part *part)
{
    CLEANUP(pass_deinit) struct pass pass = {.exporter = exporter};
    for (size_t i = 0; i < part->phase_count; i++)
        TRY(perfetto_phase(&exporter->tracks, &part->phases[i]));
    TRY(pass_init(&pass, part));
    TRY(learn_processes(&pass));
    for (;;) {
        const struct event *event;
        TRY(pass.stream->next(pass.stream, &event));
        if (!event)
            break;
        pass.last_time = GREATER(pass.last_time, event->time);
        TRY(export_event(&pass, event));
        if (exporter->packets.gathered.length > GATHERED_MAX)
            TRY(packets_flush(&exporter->packets));
    }
    perfetto_abandon_all_syscalls(&exporter->tracks, pass.last_time);
    gaps_warn(&pass.source->gaps, exporter->request->notices);
    return NULL;
}

struct error *export_perfetto(const struct input *input, const struct export_request *request,
                              struct out *out)
{
    VECTOR_EACH (part, &input->parts)
        if (part->rank != input->parts.items[0].rank)
            return error_remedy(
                error_new(ERROR_USAGE, "the input holds several ranks, whose clocks, CPUs and "
                                       "process ids cannot share one timeline"),
                "convert one rank's result folder, such as %s", part->result ?: part->path);

    CLEANUP(exporter_deinit) struct exporter exporter = {.request = request, .packets.file = out};
    exporter.tracks.packets = &exporter.packets;
    VECTOR_EACH (part, &input->parts)
        TRY(export_part(&exporter, part));
    if (!exporter.written)
        return error_new(ERROR_INPUT, "the input has no samples, scheduling or system calls");
    if (exporter.left_out)
        notice_note(request->notices,
                    "%" PRIu64 " events are left out: they are not samples, scheduling or "
                    "system calls",
                    exporter.left_out);
    return packets_flush(&exporter.packets);
}
