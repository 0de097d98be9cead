#include "output/ctf/printer.h"

#include "base/escape.h"
#include "base/json_writer.h"
#include "base/memory.h"
#include "output/ctf/debug_info.h"
#include "output/ctf/fields.h"
#include "process/code_map.h"

enum { PACKETS_REMEMBERED = 256 };

struct ctf_print_setup {
    struct ctf_dump_settings settings;
    uint64_t clock_offset;
    struct bytes *headings; /* by class: what lies between the time and the fields */
    struct code_map code;
    struct arena storage;
};

struct ctf_printer {
    const struct ctf_print_setup *setup;
    struct time_printer times;
    struct place_texts debug_info;
    struct packet_text {
        const uint8_t *packet;
        struct out text;
    } packets[PACKETS_REMEMBERED]; /* by stream */
    struct field_printer fields;
};

static void write_text_heading(const struct ctf_event_class *event_class, struct out *out)
{
    const struct ctf_schema *schema = event_class->stream_class->schema;
    const char *host = ctf_schema_env_text(schema, "hostname");
    const char *process = ctf_schema_env_text(schema, "procname");
    const struct ctf_env_entry *pid = ctf_schema_env(schema, "vpid");
    if (host)
        escape_terminal(out, host);
    if (process) {
        out_string(out, host ? ":" : "");
        escape_terminal(out, process);
    }
    if (pid)
        out_format(out, "%s(%lld)", host || process ? ":" : "", (long long)pid->number);
    out_string(out, host || process || pid ? " " : "");
    escape_terminal(out, event_class->name);
    out_string(out, ": ");
}

static void write_json_heading(const struct ctf_event_class *event_class, struct out *out)
{
    const char *host = ctf_schema_env_text(event_class->stream_class->schema, "hostname");
    out_string(out, ",\"event\":");
    escape_json(out, event_class->name);
    if (host) {
        out_string(out, ",\"host\":");
        escape_json(out, host);
    }
}

static struct error *make_headings(struct ctf_print_setup *setup, const struct source *source)
{
    CLEANUP(out_deinit) struct out text = {0};
    TRY(ARENA_NEW(&setup->storage, setup->headings, source->class_count));
    for (uint32_t i = 0; i < source->class_count; i++) {
        text.length = 0;
        (setup->settings.json ? write_json_heading : write_text_heading)(
            ctf_plan_of_class(source->classes[i])->declared, &text);
        TRY(out_flush(&text));
        setup->headings[i].size = text.length;
        TRY(ALLOCATED(setup->headings[i].data =
                          arena_copy(&setup->storage, text.data, text.length)));
    }
    return NULL;
}

static struct error *prepare_debug_info(struct ctf_print_setup *setup,
                                        const struct input_part *part, struct source *source,
                                        struct notices *notices)
{
    struct symbol_paths *paths = &setup->settings.symbol_paths;
    bool has_addresses = false;
    for (uint32_t i = 0; i < source->class_count; i++)
        has_addresses |= source->classes[i]->is_sampled;
    if (!has_addresses) {
        notice_warn(notices,
                    "%s: no event has the contexts ip and vpid, so --debug-info adds nothing; "
                    "record with `lttng add-context -u -t ip -t vpid`",
                    source->path);
        return NULL;
    }
    if (setup->settings.target_prefix)
        paths->symfs = setup->settings.target_prefix;
    return code_map_init(&setup->code, source, part, *paths, notices);
}

struct error *ctf_print_setup_create(const struct input_part *part, struct source *source,
                                     const struct ctf_dump_settings *settings,
                                     struct notices *notices, struct ctf_print_setup **result)
{
    struct ctf_print_setup *setup;
    TRY(ALLOCATE(setup, 1));
    setup->settings = *settings;
    if (!settings->without_clock_offset)
        setup->clock_offset = (uint64_t)source->machine.wall_clock_offset;
    struct error *error = make_headings(setup, source);
    if (!error && settings->debug_info)
        error = prepare_debug_info(setup, part, source, notices);
    if (error)
        ctf_print_setup_destroy(setup);
    else
        *result = setup;
    return error;
}

void ctf_print_setup_destroy(struct ctf_print_setup *setup)
{
    if (!setup)
        return;
    code_map_deinit(&setup->code);
    arena_deinit(&setup->storage);
    free(setup);
}

static int64_t shown_time(const struct ctf_print_setup *setup, const struct ctf_record *record)
{
    return (int64_t)((uint64_t)record->order + setup->clock_offset);
}

void ctf_print_pass(const struct ctf_print_setup *setup, const struct ctf_record *record,
                    struct previous_time *previous)
{
    if (!ctf_record_stream_class(record)->clock)
        return;
    previous->is_known = true;
    previous->value =
        setup->settings.clock_cycles ? record->cycles : (uint64_t)shown_time(setup, record);
}

struct error *ctf_printer_create(const struct ctf_print_setup *setup, struct ctf_printer **result)
{
    struct ctf_printer *printer;
    TRY(ALLOCATE(printer, 1));
    printer->setup = setup;
    printer->times.settings = &setup->settings;
    printer->fields.for_terminal = setup->settings.for_terminal;
    struct error *error = NULL;
    if (setup->code.timeline)
        error = place_texts_init(&printer->debug_info, setup->code.timeline, render_debug_info,
                                 (void *)&setup->settings);
    if (error)
        ctf_printer_destroy(printer);
    else
        *result = printer;
    return error;
}

void ctf_printer_destroy(struct ctf_printer *printer)
{
    if (!printer)
        return;
    for (size_t i = 0; i < PACKETS_REMEMBERED; i++)
        out_deinit(&printer->packets[i].text);
    out_deinit(&printer->fields.scratch);
    place_texts_deinit(&printer->debug_info);
    free(printer);
}

static struct error *render_packet(struct ctf_printer *printer, const struct ctf_record *record,
                                   struct packet_text *known)
{
    const struct ctf_field *context = record->plan->declared->scopes[SCOPE_PACKET_CONTEXT];
    struct field_printer *fields = &printer->fields;
    struct out *out = fields->out;
    known->packet = record->packet;
    known->text.length = 0;
    out_text(&known->text);
    if (context && has_shown_members(context)) {
        bool is_json = printer->setup->settings.json;
        fields->out = &known->text;
        ctf_record_walk_from_packet(record, SCOPE_PACKET_CONTEXT, &fields->walk);
        out_string(fields->out, is_json ? ",\"packet\":" : "");
        (is_json ? print_field_json : print_field_text)(fields, context);
        fields->out = out;
    }
    return out_flush(&known->text);
}

static struct error *write_heading(struct ctf_printer *printer, const struct ctf_record *record,
                                   bool *shows_packet)
{
    struct packet_text *known = &printer->packets[record->stream % PACKETS_REMEMBERED];
    const struct bytes *heading = &printer->setup->headings[record->plan->model.index];
    if (UNLIKELY(known->packet != record->packet))
        TRY(render_packet(printer, record, known));
    out_bytes(printer->fields.out, heading->data, heading->size);
    out_bytes(printer->fields.out, known->text.data, known->text.length);
    *shows_packet = known->text.length != 0;
    ctf_record_walk(record, &printer->fields.walk);
    return NULL;
}

static struct error *write_debug_info(struct ctf_printer *printer, const struct ctf_record *record)
{
    int32_t pid = (int32_t)ctf_record_known(record, KNOWN_PID, 0);
    place_texts_focus(&printer->debug_info, pid, pid, record->order);
    return place_texts_write(&printer->debug_info, MODE_USER, ctf_record_known(record, KNOWN_IP, 0),
                             0, printer->fields.out);
}

static struct error *write_text(struct ctf_printer *printer, const struct ctf_record *record)
{
    const struct ctf_event_plan *plan = record->plan;
    struct out *out = printer->fields.out;
    bool has_any;
    if (ctf_record_stream_class(record)->clock)
        print_time(&printer->times, shown_time(printer->setup, record), record->cycles, out);
    TRY(write_heading(printer, record, &has_any));
    for (enum ctf_scope scope = SCOPE_COMMON_CONTEXT; scope < SCOPE_COUNT; scope++) {
        if (!plan->declared->scopes[scope])
            continue;
        if (has_any)
            out_string(out, ", ");
        has_any = true;
        print_members_text(&printer->fields, plan->declared->scopes[scope]);
        if (printer->debug_info.view && plan->model.is_sampled &&
            scope == plan->known[KNOWN_IP]->scope)
            TRY(write_debug_info(printer, record));
        out_string(out, " }");
    }
    out_char(out, '\n');
    return NULL;
}

static struct error *write_json(struct ctf_printer *printer, const struct ctf_record *record)
{
    struct ctf_field *const *scopes = record->plan->declared->scopes;
    struct out *out = printer->fields.out;
    bool has_any;
    out_string(out, "{\"schema\":");
    out_u64(out, JSON_SCHEMA);
    if (ctf_record_stream_class(record)->clock) {
        out_string(out, ",\"time\":");
        out_i64(out, shown_time(printer->setup, record));
    }
    TRY(write_heading(printer, record, &has_any));
    for (enum ctf_scope scope = SCOPE_COMMON_CONTEXT; scope < SCOPE_COUNT; scope++) {
        if (scope != SCOPE_SPECIFIC_CONTEXT) {
            out_string(out, scope == SCOPE_PAYLOAD ? "},\"fields\":{" : ",\"context\":{");
            has_any = false;
        }
        if (scopes[scope])
            print_members_json(&printer->fields, scopes[scope], &has_any);
    }
    out_char(out, '}');
    if (printer->debug_info.view && record->plan->model.is_sampled)
        TRY(write_debug_info(printer, record));
    out_string(out, "}\n");
    return NULL;
}

struct error *ctf_printer_write(struct ctf_printer *printer, const struct ctf_record *records,
                                size_t count, struct previous_time previous, struct out *out)
{
    bool is_json = printer->setup->settings.json;
    printer->times.previous = previous;
    printer->fields.out = out;
    for (const struct ctf_record *record = records; record < records + count; record++)
        TRY(is_json ? write_json(printer, record) : write_text(printer, record));
    return out_flush(&printer->fields.scratch);
}
