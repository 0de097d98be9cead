#include "assay/reader.h"

#include "api/error.h"
#include "base/memory.h"
#include "input/input.h"

struct recording {
    struct source *source;
    struct event_stream *stream;
    const struct event *next;
};

struct assay_reader {
    struct assay_reader_options options;
    struct notices notices;
    struct input input;
    VECTOR(struct recording) recordings;
    /* A heap of those that have events left. The first holds the event last handed out. */
    VECTOR(struct recording *) heap;
    bool has_started;
};

static void deliver(void *context, enum notice_level level UNUSED, const char *text)
{
    const struct assay_reader_options *options = context;
    if (options->on_message)
        options->on_message(options->context, text);
}

static bool is_earlier(const struct recording *a, const struct recording *b)
{
    return a->next->time != b->next->time ? a->next->time < b->next->time : a < b;
}

static void sift_down(struct assay_reader *reader, size_t at)
{
    struct recording **heap = reader->heap.items;
    for (size_t child; (child = 2 * at + 1) < reader->heap.count; at = child) {
        if (child + 1 < reader->heap.count && is_earlier(heap[child + 1], heap[child]))
            child++;
        if (!is_earlier(heap[child], heap[at]))
            break;
        struct recording *later = heap[at];
        heap[at] = heap[child];
        heap[child] = later;
    }
}

static struct error *open_recordings(struct assay_reader *reader, const char *path)
{
    TRY(input_add(&reader->input, path, &reader->notices));
    TRY(VECTOR_EXTEND_TO(&reader->recordings, reader->input.parts.count));
    for (size_t i = 0; i < reader->recordings.count; i++) {
        struct recording *recording = &reader->recordings.items[i];
        TRY(input_part_open(&reader->input.parts.items[i], &reader->notices, &recording->source));
        TRY(recording->source->ops->open_stream(recording->source, ALL_TIME, &recording->stream));
        TRY(recording->stream->next(recording->stream, &recording->next));
        if (recording->next)
            TRY(VECTOR_PUSH(&reader->heap, recording));
    }
    for (size_t i = reader->heap.count / 2; i > 0; i--)
        sift_down(reader, i - 1);
    return NULL;
}

struct assay_error *assay_reader_open(const char *path, const struct assay_reader_options *options,
                                      struct assay_reader **reader)
{
    struct assay_reader *made = *reader = malloc(sizeof(*made));
    if (!made)
        return public_error(error_no_memory());
    *made = (struct assay_reader){.notices =
                                      NOTICES_INIT(.deliver = deliver, .context = &made->options)};
    struct error *error = import_options(&made->options, sizeof(made->options), options);
    if (!error)
        error = open_recordings(made, path);
    if (error)
        assay_reader_close(TAKE(*reader));
    return public_error(error);
}

void assay_reader_close(struct assay_reader *reader)
{
    if (!reader)
        return;
    VECTOR_EACH (recording, &reader->recordings) {
        if (recording->stream)
            recording->stream->close(recording->stream);
        source_close(recording->source);
    }
    VECTOR_FREE(&reader->recordings);
    VECTOR_FREE(&reader->heap);
    input_deinit(&reader->input);
    notices_deinit(&reader->notices);
    free(reader);
}

static struct error *advance(struct assay_reader *reader)
{
    struct recording *first = reader->heap.items[0];
    struct error *error = first->stream->next(first->stream, &first->next);
    if (error)
        first->source->gaps.incomplete = true;
    if (error || !first->next)
        reader->heap.items[0] = reader->heap.items[--reader->heap.count];
    sift_down(reader, 0);
    return error;
}

struct assay_error *assay_reader_next(struct assay_reader *reader, const struct assay_event **event)
{
    struct error *error = reader->has_started && reader->heap.count ? advance(reader) : NULL;
    /* After an error the heap's first event has not been handed out. */
    reader->has_started = !error;
    *event = reader->heap.count && !error ? (const void *)reader->heap.items[0]->next : NULL;
    return public_error(error);
}

bool assay_reader_is_complete(const struct assay_reader *reader)
{
    VECTOR_EACH (recording, &reader->recordings)
        if (recording->source->gaps.incomplete || recording->source->gaps.lost_packets)
            return false;
    return true;
}

uint64_t assay_reader_lost(const struct assay_reader *reader)
{
    uint64_t lost = 0;
    VECTOR_EACH (recording, &reader->recordings)
        lost += recording->source->gaps.lost;
    return lost;
}

static const struct event *inner(const struct assay_event *event)
{
    return (const struct event *)event;
}

const char *assay_event_name(const struct assay_event *event)
{
    return inner(event)->event_class->name;
}

int64_t assay_event_time(const struct assay_event *event)
{
    return inner(event)->time;
}

int32_t assay_event_pid(const struct assay_event *event)
{
    return inner(event)->pid;
}

int32_t assay_event_tid(const struct assay_event *event)
{
    return inner(event)->tid;
}

int32_t assay_event_cpu(const struct assay_event *event)
{
    return inner(event)->cpu;
}

uint64_t assay_event_ip(const struct assay_event *event)
{
    return inner(event)->ip;
}

uint64_t assay_event_period(const struct assay_event *event)
{
    return inner(event)->period;
}

static struct assay_value public_value(struct value value)
{
    switch (value.kind) {
    case VALUE_UNSIGNED:
        return assay_unsigned(value.unsigned_value);
    case VALUE_SIGNED:
        return assay_signed(value.signed_value);
    case VALUE_REAL:
        return assay_real(value.real);
    case VALUE_TEXT:
        return (struct assay_value){ASSAY_TEXT, .bytes = value.bytes.data,
                                    .size = value.bytes.size};
    case VALUE_BYTES:
        return assay_bytes(value.bytes.data, value.bytes.size);
    case VALUE_ABSENT:
        break;
    }
    return (struct assay_value){ASSAY_ABSENT};
}

const char *assay_event_field_at(const struct assay_event *event, size_t index,
                                 struct assay_value *value)
{
    const struct event_class *event_class = inner(event)->event_class;
    *value = (struct assay_value){ASSAY_ABSENT};
    if (index >= event_class->field_count)
        return NULL;
    *value = public_value(event_class->read_field(inner(event), (uint32_t)index));
    return event_class->field_names[index];
}

struct assay_value assay_event_field(const struct assay_event *event, const char *name)
{
    struct assay_value value = {ASSAY_ABSENT};
    int index = event_class_find_field(inner(event)->event_class, name);
    if (index >= 0)
        assay_event_field_at(event, (size_t)index, &value);
    return value;
}
