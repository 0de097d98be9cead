/* What to ask of the kernel: each event's attr, and the sizes of stack copies and rings. */
#pragma once

#include "base/notices.h"
#include "kernel/event_spec.h"
#include "profilers/record/settings.h"

/* Every event's samples have these fields, so every other record ends with the same sample id. */
#define COMMON_SAMPLE_FIELDS \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

struct sample_start {
    struct perf_event_header header;
    uint64_t id;
    uint64_t ip;
    int32_t pid;
    int32_t tid;
    int64_t time;
    uint64_t cpu;
    uint64_t period; /* only with PERF_SAMPLE_PERIOD */
};

struct sample_id {
    int32_t pid;
    int32_t tid;
    int64_t time;
    uint64_t cpu;
    uint64_t id;
};

#define NO_EVENT SIZE_MAX

/*
 * The sampled events are followed by the tracker, which takes no samples but reports forks, execs
 * and mappings. It has rings of its own, so that a flood of samples costs no mapping, and it stays
 * on while sampling is paused.
 */
struct plan {
    struct event_list list;
    size_t sampled_count;
    size_t off_cpu_event;           /* or NO_EVENT */
    struct call_graph *call_graphs; /* one for each sampled event */
    size_t chosen_ring_size;        /* by -m, or 0 */
    size_t sample_ring_size;
    size_t tracker_ring_size;
};

MUST_CHECK struct error *plan_init(struct plan *plan, const struct record_settings *settings,
                                   const struct kernel_seam *kernel, struct notices *notices);
void plan_deinit(struct plan *plan);

/* Sizes the rings and the stack copies to fit in `allowance` bytes, if they can. */
MUST_CHECK struct error *plan_buffers(struct plan *plan, size_t cpu_count, uint64_t allowance);

static inline struct event_spec *plan_event(const struct plan *plan, size_t index)
{
    return &plan->list.events.items[index];
}

static inline struct event_spec *plan_tracker(const struct plan *plan)
{
    return plan_event(plan, plan->sampled_count);
}

static inline bool plan_unwinds(const struct plan *plan, size_t event)
{
    return plan->call_graphs[event].kind == CALL_GRAPH_UNWIND;
}
