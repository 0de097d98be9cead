/* The thread that puts drained records in order, unwinds them and hands them to the writer. */
#pragma once

#include "perfdata/writer.h"
#include "profilers/record/drain.h"

struct scribe;

/* All three outlive it. */
MUST_CHECK struct error *scribe_create(const struct sampler *sampler, struct catalog *catalog,
                                       struct perfdata_writer *writer, struct scribe **scribe);
/* After the drain has stopped, if it was started. */
void scribe_destroy(struct scribe *scribe);

/* For while its thread is not running. It may change the records. */
MUST_CHECK struct error *scribe_add_made_up(struct scribe *scribe, struct out *records);

MUST_CHECK struct error *scribe_start(struct scribe *scribe, struct drain *drain);
/* Whether it has failed or the writer has stopped. The events are then off. Any thread may ask. */
bool scribe_has_given_up(const struct scribe *scribe);
/* Returns once the drain has stopped and its last batch is with the writer. */
MUST_CHECK struct error *scribe_finish(struct scribe *scribe);

struct scribe_tally {
    uint64_t lost_in_rings; /* as far as LOST records tell */
    uint64_t lost_in_hardware;
    uint64_t throttles;
    uint64_t new_threads;
};

struct scribe_tally scribe_tally(const struct scribe *scribe);
