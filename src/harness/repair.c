#include "harness/repair.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "ctf/repair.h"
#include "input/decompressor.h"
#include "input/result_layout.h"
#include "input/result_set.h"
#include "output/page/page.h"
#include "output/result_files.h"
#include "perfdata/repair.h"
#include "profilers/trace/results.h"

/* RESULT/iteration.N/PROFILER/FILE */
enum { RESULT_DEPTH = 3 };

/* As base/new_file.h names one: NAME.PID-TIME.tmp */
static bool is_temporary_name(const char *name)
{
    return ends_with(name, ".tmp") && strchr(name, '-');
}

static struct error *tidy_folder(const char *folder, unsigned depth, struct arena *scratch)
{
    AUTO_VECTOR string_vector names = {0};
    TRY(list_folder(folder, scratch, &names));
    VECTOR_EACH (name, &names) {
        struct stat status;
        const char *path = arena_format(scratch, "%s/%s", folder, *name);
        TRY(ALLOCATED(path));
        bool is_ours =
            depth > 1 || is_numbered_name(*name, RESULT_ITERATION, false) ||
            text_equal(*name, RESULT_SYMBOL_STORE) || starts_with(*name, RESULT_RUN_FILE) ||
            starts_with(*name, RESULT_KEYVAL_FILE) || starts_with(*name, RESULT_PAGE_FILE);
        if (text_equal(*name, RESULT_CONTROL_SOCKET) || text_equal(*name, RESULT_RESERVE_FILE) ||
            (is_ours && is_temporary_name(*name)))
            unlink(path);
        else if (is_ours && depth < RESULT_DEPTH && lstat(path, &status) == 0 &&
                 S_ISDIR(status.st_mode))
            TRY(tidy_folder(path, depth + 1, scratch));
    }
    return NULL;
}

/* Removes what a killed run left lying about, and refuses a run that is alive. */
static struct error *tidy_results(const char *path)
{
    CLEANUP(result_set_deinit) struct result_set set = {0};
    TRY(result_set_add(&set, path));
    VECTOR_EACH (result, &set.results) {
        struct stat status;
        if (set.is_gathering && lstat(result->folder, &status) == 0 && S_ISLNK(status.st_mode))
            return error_remedy(error_new(ERROR_INPUT, "%s is a symbolic link", result->folder),
                                "name each result that is to be repaired");
        if (result_is_live(result->folder))
            return error_remedy(error_new(ERROR_USAGE, "assay is still writing %s", result->folder),
                                "wait for the run to end, or use 'assay stop'");
        if (!result->only_iteration)
            TRY(tidy_folder(result->folder, 1, &set.storage));
    }
    return NULL;
}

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

static struct error *write_late_report(const struct input_part *part, struct notices *notices)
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

static struct error *write_late_pages(const char *results, struct notices *notices)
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

struct error *repair_input(const char *path, struct notices *notices)
{
    if (text_equal(path, "-") || is_archive(path))
        return error_remedy(error_new(ERROR_USAGE, "%s cannot be changed in place", path),
                            "save or unpack it first, and repair that");
    if (holds_results(path))
        TRY(tidy_results(path));
    CLEANUP(input_deinit) struct input input = {0};
    TRY(input_add(&input, path, notices));
    /* One part that is past repair is no reason to leave the others. */
    struct error *error = NULL;
    VECTOR_EACH (part, &input.parts) {
        /* An archive in a result was written whole or not at all. */
        if (part->packed_path)
            continue;
        struct error *unsealed = part->format == SOURCE_CTF ? ctf_repair(part->path, notices)
                                                            : perfdata_repair(part->path, notices);
        if (!unsealed)
            notice_error(notices, write_late_report(part, notices));
        error = error_first(error, unsealed);
    }
    if (!error)
        notice_error(notices, write_late_pages(path, notices));
    return error;
}
