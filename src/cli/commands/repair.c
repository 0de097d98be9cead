#include "ctf/repair.h"

#include "base/text.h"
#include "cli/command.h"
#include "harness/late_reports.h"
#include "input/decompressor.h"
#include "input/result.h"
#include "perfdata/repair.h"

static const struct option_spec options[] = {{0}};

static struct error *repair_input(const char *path, struct notices *notices)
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

static struct error *repair(struct invocation *invocation)
{
    if (!invocation->operands.count)
        return error_remedy(error_new(ERROR_USAGE, "nothing to repair"),
                            "name a perf.data file, a CTF folder or a result folder");
    VECTOR_EACH (path, &invocation->operands)
        TRY(repair_input(*path, invocation->notices));
    return NULL;
}

const struct command repair_command = {
    .name = "repair",
    .summary = "seal a cut recording, so that other tools read it",
    .usage = "INPUT...",
    .description =
        "assay reads a cut recording as it is; perf and babeltrace2 often do not. This changes it "
        "in place: it drops the torn end and writes what the recorder had no time to. It takes a "
        "perf.data file, from assay or from perf, a CTF trace, or a result folder, where it also "
        "writes the reports that the run never reached.\n\n"
        "Every whole event is kept, and the recording still reads as incomplete. One that needs no "
        "repair is left as it is.",
    .examples = (const char *const[]){"assay repair perf.data", "assay repair assay-result", NULL},
    .options = options,
    .run = repair,
};
