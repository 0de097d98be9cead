/* What follows a trace: its archive, its figures and the words about it. */
#pragma once

#include "profilers/profiler.h"
#include "profilers/trace/recording.h"

struct trace_paths {
    const char *folder;
    const char *archive; /* or NULL */
};

/* Settles where the trace will go, and checks that it can. Changes nothing. */
MUST_CHECK struct error *trace_paths_choose(struct trace_paths *paths,
                                            const struct trace_settings *settings,
                                            const struct profiler_setting *setting,
                                            struct arena *arena);

MUST_CHECK struct error *trace_results_write(const struct trace_paths *paths,
                                             const struct trace_settings *settings,
                                             const struct profiler_setting *setting,
                                             struct recording_outcome *outcome,
                                             struct profiler_report *report);

#define TRACE_REPORT_FILE "report.txt"

/* Writes that file of a result into `folder`. */
MUST_CHECK struct error *trace_write_report(const char *trace, const char *folder,
                                            struct notices *notices);
