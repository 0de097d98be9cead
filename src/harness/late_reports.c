#include "harness/late_reports.h"

#include "base/file.h"
#include "input/result_layout.h"
#include "input/result_set.h"
#include "output/page/page.h"
#include "output/result_files.h"
#include "profilers/trace/results.h"

static bool lacks(const char *folder, const char *name, struct arena *scratch)
{
    const char *path = arena_format(scratch, "%s/%s", folder, name);
    return path && !is_regular_file(path);
}

/* When the recorder started and stopped died with it, so the first and last events stand in. */
static struct error *find_times(struct result_files_request *request)
{
    struct source *source;
    struct time_window span = NO_TIME;
    TRY(input_part_open(&request->recording, request->notices, &source));
    struct error *error = source_time_span(source, &span);
    if (source->machine.has_wall_clock && span.begin <= span.end) {
        uint64_t offset = (uint64_t)source->machine.wall_clock_offset;
        request->start_time = (int64_t)((uint64_t)span.begin + offset);
        request->stop_time = (int64_t)((uint64_t)span.end + offset);
    }
    source_close(source);
    return error;
}

static struct error *write_tables(const struct input_part *part, const char *folder,
                                  struct notices *notices, struct arena *scratch)
{
    static const char *const names[] = {"by-symbol.txt", "by-comm.txt", "by-cpu.txt", "kernel.txt",
                                        "user.txt"};
    CLEANUP(profile_deinit) struct profile profile = {0};
    struct result_files_request request = {folder, *part, .notices = notices};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (lacks(folder, names[i], scratch))
            return find_times(&request) ?: result_files_write(&request, &profile);
    return NULL;
}

struct error *write_late_report(const struct input_part *part, struct notices *notices)
{
    if (!part->result || !part->unfinished)
        return NULL;
    CLEANUP(arena_deinit) struct arena scratch = {0};
    const char *folder =
        arena_format(&scratch, "%.*s.", (int)(path_base(part->path) - part->path), part->path);
    TRY(ALLOCATED(folder));
    if (part->format == SOURCE_PERF_DATA)
        return write_tables(part, folder, notices, &scratch);
    return lacks(folder, TRACE_REPORT_FILE, &scratch)
               ? trace_write_report(part->path, folder, notices)
               : NULL;
}

struct error *write_late_pages(const char *results, struct notices *notices)
{
    CLEANUP(result_set_deinit) struct result_set set = {0};
    TRY(result_set_add(&set, results));
    struct error *error = NULL;
    VECTOR_EACH (result, &set.results)
        if (result->trouble && !result->only_iteration &&
            lacks(result->folder, RESULT_PAGE_FILE, &set.storage))
            error = error_first(
                error, page_write_result(result->folder, &(struct symbol_paths){0}, notices));
    return error;
}
