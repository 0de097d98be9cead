#include "ctf/environment.h"

#include "ctf/repair.h"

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

void ctf_apply_environment(struct ctf_index *index)
{
    struct source *source = &index->source;
    uint64_t stated_lost = 0;
    VECTOR_EACH (trace, &index->traces.all) {
        const char *cause = stated_cause(trace);
        describe_machine(index, trace->schema);
        source->gaps.lost += (uint64_t)ctf_schema_env_number(trace->schema, "assay_cut_events");
        stated_lost += (uint64_t)ctf_schema_env_number(trace->schema, "assay_lost_events");
        if (cause) {
            source->gaps.incomplete = true;
            source->gaps.cause = cause;
            notice_warn(index->notices, "%s is incomplete: %s", trace->folder, cause);
        }
    }
    /* Overruns that came after a cut are counted in no packet. */
    source->gaps.lost = GREATER(source->gaps.lost, stated_lost);
}
