/* Switches and wake-ups, as the ftrace events from which Perfetto builds CPU and thread tracks. */
#pragma once

#include "analysis/kernel_events.h"
#include "base/map.h"
#include "output/export/perfetto_packets.h"

/* For one recording. Zeroed but for `packets`, it is ready. */
struct perfetto_scheduling {
    struct packets *packets;
    struct map running; /* by CPU: the tid last switched to */
    bool has_wakings;
    uint64_t bridged_gaps;
};

void perfetto_scheduling_deinit(struct perfetto_scheduling *scheduling);

MUST_CHECK struct error *perfetto_switch(struct perfetto_scheduling *scheduling,
                                         const struct event *event,
                                         const struct kernel_event *meaning);
void perfetto_wake(struct perfetto_scheduling *scheduling, const struct event *event,
                   const struct kernel_event *meaning);
