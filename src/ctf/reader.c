#include "ctf/reader.h"

#include "base/file.h"
#include "base/memory.h"
#include "ctf/changes.h"
#include "ctf/merge.h"
#include "ctf/repair.h"

enum { CHUNK_SIZE = 1 << 20, BATCH = 128 };

struct reader {
    struct ctf_index index;
    VECTOR(struct ctf_chunk) chunks;
    VECTOR(const struct event_class *) classes;
    change_vector changes;
    bool has_changes;
};

static struct reader *reader_of(struct source *source)
{
    return CONTAINER_OF(source, struct reader, index.source);
}

static struct error *scan(struct source *source, size_t chunk, struct time_window window,
                          event_visitor *visit, void *context)
{
    struct reader *reader = reader_of(source);
    struct ctf_cursor cursor;
    struct ctf_record records[BATCH];
    struct event events[BATCH] = {0};
    ctf_cursor_init(&cursor, &reader->index, reader->chunks.items[chunk], window);
    for (size_t count = BATCH; count == BATCH;) {
        for (count = 0; count < BATCH && ctf_cursor_next(&cursor); count++) {
            records[count] = cursor.record;
            ctf_record_to_event(&records[count], &events[count]);
        }
        if (count)
            TRY(visit(context, events, count));
    }
    return NULL;
}

static struct error *count(struct source *source, size_t chunk, uint64_t *counts)
{
    struct reader *reader = reader_of(source);
    struct ctf_cursor cursor;
    ctf_cursor_init(&cursor, &reader->index, reader->chunks.items[chunk], ALL_TIME);
    ctf_cursor_count(&cursor, counts);
    return NULL;
}

struct ordered_events {
    struct event_stream stream;
    struct ctf_merge merge;
    struct event event;
};

static struct error *next_event(struct event_stream *stream, const struct event **event)
{
    struct ordered_events *events = CONTAINER_OF(stream, struct ordered_events, stream);
    const struct ctf_record *record = ctf_merge_next(&events->merge);
    if (record)
        ctf_record_to_event(record, &events->event);
    *event = record ? &events->event : NULL;
    return NULL;
}

static void close_stream(struct event_stream *stream)
{
    struct ordered_events *events = CONTAINER_OF(stream, struct ordered_events, stream);
    ctf_merge_deinit(&events->merge);
    free(events);
}

static struct error *open_stream(struct source *source, struct time_window window,
                                 struct event_stream **stream)
{
    struct ordered_events *events;
    TRY(ALLOCATE(events, 1));
    events->stream = (struct event_stream){.next = next_event, .close = close_stream};
    struct error *error = ctf_merge_init(&events->merge, ctf_index_of(source), window);
    if (error)
        close_stream(&events->stream);
    else
        *stream = &events->stream;
    return error;
}

static struct error *get_changes(struct source *source, const struct change **changes,
                                 size_t *count)
{
    struct reader *reader = reader_of(source);
    if (!reader->has_changes) {
        reader->changes.count = 0;
        TRY(ctf_find_changes(&reader->index, reader->chunks.items, &reader->changes));
        reader->has_changes = true;
    }
    *changes = reader->changes.items;
    *count = reader->changes.count;
    return NULL;
}

static void close_source(struct source *source)
{
    struct reader *reader = reader_of(source);
    VECTOR_FREE(&reader->changes);
    VECTOR_FREE(&reader->classes);
    VECTOR_FREE(&reader->chunks);
    ctf_index_deinit(&reader->index);
    free(reader);
}

static struct error *list_chunks(struct reader *reader)
{
    for (size_t i = 0; i < reader->index.streams.count; i++) {
        const struct ctf_stream *stream = &reader->index.streams.items[i];
        uint64_t size = 0;
        for (size_t span = 0; span < stream->spans.count; span++) {
            if (!span || (size >= CHUNK_SIZE && !stream->is_chained)) {
                TRY(VECTOR_PUSH(&reader->chunks, (struct ctf_chunk){i, span}));
                size = 0;
            }
            VECTOR_LAST(&reader->chunks)->span_count++;
            size += stream->spans.items[span].end - stream->spans.items[span].begin;
        }
    }
    reader->index.source.chunk_count = reader->chunks.count;
    return NULL;
}

static struct error *list_classes(struct reader *reader)
{
    VECTOR_EACH (metadata, &reader->index.traces.metadata) {
        for (size_t i = 0; i < (*metadata)->schema.event_classes.count; i++) {
            struct event_class *event_class = &(*metadata)->plan.events[i].model;
            event_class->index = (uint32_t)reader->classes.count;
            event_class->read_field = ctf_record_read_field;
            TRY(VECTOR_PUSH(&reader->classes, event_class));
        }
    }
    reader->index.source.classes = reader->classes.items;
    reader->index.source.class_count = (uint32_t)reader->classes.count;
    return NULL;
}

static const char *recorder_of(const struct ctf_schema *schema, struct arena *storage)
{
    const char *version = ctf_schema_env_text(schema, "assay_version");
    const char *tracer = ctf_schema_env_text(schema, "tracer_name");
    if (version)
        return arena_format(storage, "assay %s", version);
    if (!tracer || !ctf_schema_env(schema, "tracer_major"))
        return tracer;
    return arena_format(storage, "%s %lld.%lld", tracer,
                        (long long)ctf_schema_env_number(schema, "tracer_major"),
                        (long long)ctf_schema_env_number(schema, "tracer_minor"));
}

static void fill_if_unknown(const char **known, const char *text)
{
    if (!*known)
        *known = text;
}

static void describe_machine(struct ctf_index *index, const struct ctf_schema *schema)
{
    struct machine *machine = &index->source.machine;
    fill_if_unknown(&machine->host, ctf_schema_env_text(schema, "hostname"));
    fill_if_unknown(&machine->host, ctf_schema_env_text(schema, "host"));
    fill_if_unknown(&machine->kernel_release, ctf_schema_env_text(schema, "kernel_release"));
    fill_if_unknown(&machine->kernel_release, ctf_schema_env_text(schema, "release"));
    fill_if_unknown(&machine->architecture, ctf_schema_env_text(schema, "architecture"));
    fill_if_unknown(&machine->architecture, ctf_schema_env_text(schema, "machine"));
    fill_if_unknown(&machine->command, ctf_schema_env_text(schema, "command"));
    fill_if_unknown(&machine->recorder, recorder_of(schema, &index->storage));
    if (!machine->cpu_count)
        machine->cpu_count = (uint32_t)ctf_schema_env_number(schema, "cpu_count");
}

/* What assay's own writer and `repair` leave behind when events are missing. */
static const char *stated_cause(const struct ctf_trace *trace)
{
    const char *cause = ctf_schema_env_text(trace->schema, "assay_cause");
    const char *state = ctf_schema_env_text(trace->schema, "assay_state");
    if (cause && *cause)
        return cause;
    if (state && strcmp(state, "open") == 0)
        return "the trace was never closed";
    if (ctf_schema_env_number(trace->schema, "assay_cut_events"))
        return "it was cut at a size limit";
    return ctf_was_repaired(trace->folder) ? "it was cut short or damaged, and then repaired"
                                           : NULL;
}

static struct error *open_reader(struct reader *reader, const char *path, struct notices *notices)
{
    struct source *source = &reader->index.source;
    uint64_t stated_lost = 0;
    TRY(ctf_index_init(&reader->index, path, notices));
    VECTOR_EACH (trace, &reader->index.traces.all) {
        const char *cause = stated_cause(trace);
        describe_machine(&reader->index, trace->schema);
        source->gaps.lost += (uint64_t)ctf_schema_env_number(trace->schema, "assay_cut_events");
        stated_lost += (uint64_t)ctf_schema_env_number(trace->schema, "assay_lost_events");
        if (cause) {
            source->gaps.incomplete = true;
            source->gaps.cause = cause;
            notice_warn(notices, "%s is incomplete: %s", trace->folder, cause);
        }
    }
    /* Overruns that came after a cut are counted in no packet. */
    source->gaps.lost = GREATER(source->gaps.lost, stated_lost);
    TRY(list_classes(reader));
    return list_chunks(reader);
}

struct error *ctf_open(const char *path, struct notices *notices, struct source **source)
{
    static const struct source_ops ops = {
        .scan = scan,
        .count = count,
        .open_stream = open_stream,
        .changes = get_changes,
        .close = close_source,
    };
    struct reader *reader;
    TRY(ALLOCATE(reader, 1));
    reader->index.source = (struct source){.ops = &ops, .format = SOURCE_CTF};
    struct error *error = open_reader(reader, path, notices);
    if (error)
        close_source(&reader->index.source);
    else
        *source = &reader->index.source;
    return error;
}

const char *ctf_env_text(const struct source *source, const char *name)
{
    if (source->format != SOURCE_CTF)
        return NULL;
    const struct ctf_index *index = CONTAINER_OF(source, const struct ctf_index, source);
    return ctf_schema_env_text(index->traces.all.items->schema, name);
}
