/* A perf.data recording's events in order of time, one at a time. */
#pragma once

#include "model/source.h"

MUST_CHECK struct error *perfdata_open_stream(struct source *source, struct time_window window,
                                              struct event_stream **stream);
