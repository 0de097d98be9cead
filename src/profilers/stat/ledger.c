#include "profilers/stat/ledger.h"

#include "base/clock.h"
#include "base/new_file.h"
#include "profilers/stat/writers.h"

enum { FILE_MODE = 0666 };

static enum stat_format chosen_format(const struct stat_settings *settings)
{
    return settings->separator ? STAT_CSV : settings->format;
}

void ledger_deinit(struct ledger *ledger)
{
    VECTOR_FREE(&ledger->runs);
    VECTOR_FREE(&ledger->intervals);
    VECTOR_FREE(&ledger->interval_ends);
}

static void write_csv(const struct ledger *ledger, const struct sheet *sheet, int64_t time_ns,
                      struct out *out)
{
    const char *separator = ledger->settings->separator ? ledger->settings->separator : ",";
    write_counts_csv(sheet, time_ns, text_equal(separator, "\\t") ? "\t" : separator,
                     ledger->settings->target.cgroup, out);
}

static void write_interval(const struct ledger *ledger, const struct sheet *sheet, int64_t end_ns,
                           enum stat_format format, struct text_style style, struct out *out)
{
    if (format == STAT_CSV)
        write_csv(ledger, sheet, end_ns, out);
    else
        write_interval_text(sheet, end_ns, style, out);
}

struct error *ledger_add_interval(struct ledger *ledger, const struct count *counts, int64_t end_ns)
{
    const struct stat_settings *settings = ledger->settings;
    struct out *live = settings->live;
    int64_t length_ns = end_ns - ledger->last_interval_end;
    ledger->last_interval_end = end_ns;
    if (!live || chosen_format(settings) == STAT_JSON) {
        for (size_t i = 0; i < ledger->list->events.count; i++)
            TRY(VECTOR_PUSH(&ledger->intervals, counts[i]));
        return VECTOR_PUSH(&ledger->interval_ends, end_ns);
    }
    CLEANUP(sheet_deinit) struct sheet sheet = {0};
    TRY(sheet_init(&sheet, ledger->list, ledger->checks, counts, 1, length_ns));
    write_interval(ledger, &sheet, end_ns, chosen_format(settings), settings->live_style, live);
    return out_flush(live);
}

struct error *ledger_add_run(struct ledger *ledger, const struct count *counts, int64_t end_ns)
{
    TRY(VECTOR_RESERVE(&ledger->runs, ledger->list->events.count));
    for (size_t i = 0; i < ledger->list->events.count; i++)
        TRY(VECTOR_PUSH(&ledger->runs, counts[i]));
    ledger->elapsed_ns += end_ns;
    return NULL;
}

/* With `json` as objects, else as lines. */
static struct error *write_kept_intervals(const struct ledger *ledger, enum stat_format format,
                                          struct json_writer *json, struct out *out)
{
    const int64_t *ends = ledger->interval_ends.items;
    for (size_t i = 0; i < ledger->interval_ends.count; i++) {
        CLEANUP(sheet_deinit) struct sheet sheet = {0};
        TRY(sheet_init(&sheet, ledger->list, ledger->checks,
                       ledger->intervals.items + i * ledger->list->events.count, 1,
                       ends[i] - (i ? ends[i - 1] : 0)));
        if (!json) {
            write_interval(ledger, &sheet, ends[i], format, (struct text_style){0}, out);
            continue;
        }
        json_open_object(json, NULL);
        json_put_real(json, "end_seconds", (double)ends[i] / (double)NS_PER_SECOND);
        write_counts_json(&sheet, json);
        json_close_object(json);
    }
    return NULL;
}

static void write_words(const char *const *words, size_t count, struct out *out)
{
    for (size_t i = 0; i < count && words[i]; i++)
        out_format(out, "%s%s", i ? " " : "", words[i]);
}

static void describe_subject(const struct ledger *ledger, struct out *out)
{
    const struct target_settings *target = &ledger->settings->target;
    const string_vector *ids = target->pids.count ? &target->pids : &target->tids;
    if (ids->count) {
        out_string(out, target->pids.count ? "process " : "thread ");
        write_words(ids->items, ids->count, out);
    } else if (target->cgroup) {
        out_format(out, "cgroup %s", target->cgroup);
    } else if (target->all_cpus || target->cpus) {
        out_string(out, target->cpus ? "everything" : "the whole system");
    } else if (ledger->setting->command) {
        write_words(ledger->setting->command, SIZE_MAX, out);
    } else {
        out_string(out, "this run");
    }
    if (target->cpus)
        out_format(out, " on CPU %s", target->cpus);
}

static struct error *write_whole(const struct ledger *ledger, const struct sheet *sheet,
                                 struct run_costs costs, enum stat_format format,
                                 struct text_style style, struct out *out)
{
    CLEANUP(out_deinit) struct out subject = {0};
    describe_subject(ledger, &subject);
    if (format != STAT_JSON) {
        TRY(write_kept_intervals(ledger, format, NULL, out));
        if (format == STAT_TEXT)
            write_counts_text(sheet, out_text(&subject), costs, style, out);
        else if (!ledger->settings->interval_ns)
            write_csv(ledger, sheet, WHOLE_RUN, out);
        return NULL;
    }
    struct json_writer json = {.out = out};
    json_open_document(&json);
    json_put_string(&json, "subject", out_text(&subject));
    write_costs_json(sheet, costs, &json);
    write_counts_json(sheet, &json);
    if (ledger->settings->interval_ns) {
        json_open_array(&json, "intervals");
        TRY(write_kept_intervals(ledger, format, &json, out));
        json_close_array(&json);
    }
    json_close_object(&json);
    return NULL;
}

static struct error *write_into_folder(const struct ledger *ledger, const struct sheet *sheet,
                                       struct run_costs costs, enum stat_format format)
{
    static const char *const names[] = {"stat.txt", "stat.json", "stat.csv"};
    CLEANUP(new_file_deinit) struct new_file file = {0};
    TRY(new_file_open_in(&file, ledger->setting->folder, names[format], FILE_MODE));
    TRY(write_whole(ledger, sheet, costs, format, (struct text_style){0}, &file.out));
    return new_file_commit(&file);
}

static struct error *add_figures(const struct sheet *sheet, struct profiler_report *report)
{
    double wrong = 0;
    for (const struct sheet_row *row = sheet->rows; row < sheet->rows + sheet->row_count; row++) {
        wrong += row->check.trust == TRUST_WRONG;
        if (row->count.state != COUNT_COUNTED)
            continue;
        const char *name = arena_string(&report->storage, row->event->name);
        TRY(ALLOCATED(name));
        TRY(VECTOR_PUSH(&report->figures, (struct figure){name, row->mean * row->event->scale}));
    }
    return VECTOR_PUSH(&report->figures, (struct figure){"wrong_counters", wrong});
}

struct error *ledger_report(struct ledger *ledger, struct profiler_report *report)
{
    size_t runs = ledger->runs.count / ledger->list->events.count;
    if (!runs)
        return NULL;
    struct run_costs costs = {report->costs, report->cost_count};
    /* A workload's own time leaves out the time that its profilers take to start. */
    int64_t elapsed_ns = ledger->elapsed_ns;
    if (costs.count == runs && !ledger->counts_whole_cpus) {
        elapsed_ns = 0;
        for (size_t i = 0; i < runs; i++)
            elapsed_ns += costs.items[i].elapsed_ns;
    }
    CLEANUP(sheet_deinit) struct sheet sheet = {0};
    TRY(sheet_init(&sheet, ledger->list, ledger->checks, ledger->runs.items, runs,
                   elapsed_ns / (int64_t)runs));
    TRY(add_figures(&sheet, report));
    if (report->json)
        write_counts_json(&sheet, report->json);

    enum stat_format format = chosen_format(ledger->settings);
    if (ledger->setting->folder) {
        write_counts_summary(&sheet, report->style, report->summary);
        TRY(write_into_folder(ledger, &sheet, costs, STAT_JSON));
        TRY(write_into_folder(ledger, &sheet, costs, STAT_TEXT));
        return format == STAT_CSV ? write_into_folder(ledger, &sheet, costs, format) : NULL;
    }
    const struct stat_settings *settings = ledger->settings;
    if (settings->output)
        return write_whole(ledger, &sheet, costs, format, settings->live_style, settings->live);
    return write_whole(ledger, &sheet, costs, format, report->style, report->summary);
}
