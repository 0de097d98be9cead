#include "profilers/record/scribe.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "base/text.h"
#include "perfdata/sideband.h"
#include "profilers/record/chains.h"
#include "profilers/record/off_cpu.h"
#include "symbols/live.h"

/* With the drain's tick, a crash then costs less than a quarter of a second. */
#define FLUSH_INTERVAL_NS (200 * NS_PER_MS)

struct scribe {
    const struct sampler *sampler;
    struct catalog *catalog;
    struct perfdata_writer *writer;
    struct chain_maker chains; /* zeroed unless some event is unwound */
    struct off_cpu off_cpu;
    struct scribe_tally tally;
    struct batch batch;
    struct drain *drain;
    pthread_t thread;
    bool is_running;
    atomic_bool has_given_up;
    struct error *failure;
};

struct error *scribe_create(const struct sampler *sampler, struct catalog *catalog,
                            struct perfdata_writer *writer, struct scribe **created)
{
    struct scribe *scribe;
    TRY(ALLOCATE(scribe, 1));
    *created = scribe;
    scribe->sampler = sampler;
    scribe->catalog = catalog;
    scribe->writer = scribe->off_cpu.writer = writer;
    for (size_t i = 0; i < sampler->plan->sampled_count; i++)
        if (plan_unwinds(sampler->plan, i))
            return chain_maker_init(&scribe->chains, catalog);
    return NULL;
}

void scribe_destroy(struct scribe *scribe)
{
    if (!scribe)
        return;
    error_free(scribe_finish(scribe));
    chain_maker_deinit(&scribe->chains);
    off_cpu_deinit(&scribe->off_cpu);
    batch_deinit(&scribe->batch);
    free(scribe);
}

/* The build id takes the place of the device and the inode. */
static void put_build_id(uint8_t *mapping, const struct build_id *build_id)
{
    enum { IDENTITY_AT = 40, BYTES_AT = IDENTITY_AT + 4 };
    uint16_t misc = record_at(mapping, false).misc | PERF_RECORD_MISC_MMAP_BUILD_ID;
    memcpy(mapping + offsetof(struct perf_event_header, misc), &misc, sizeof(misc));
    memset(mapping + IDENTITY_AT, 0, BYTES_AT - IDENTITY_AT);
    mapping[IDENTITY_AT] = build_id->size;
    memcpy(mapping + BYTES_AT, build_id->bytes, BUILD_ID_MAX);
}

static struct error *pin_mapping(struct scribe *scribe, uint8_t *data)
{
    struct record record = record_at(data, false);
    struct change change;
    if (record.type != PERF_RECORD_MMAP2 ||
        change_decode(&scribe->sampler->attrs, record, &change) != CHANGE_DECODED ||
        change.mapping.is_data)
        return NULL;
    TRY(catalog_pin(scribe->catalog, &change));
    if (!change.mapping.build_id.size)
        return NULL;
    put_build_id(data, &change.mapping.build_id);
    /* perf looks for a listed vDSO only in its cache, and for an unlisted one in its own memory. */
    const char *kernel = "[kernel.kallsyms]";
    if (change.pid == KERNEL_PID || *change.name == '/')
        perfdata_writer_add_build_id(scribe->writer,
                                     starts_with(change.name, kernel) ? kernel : change.name,
                                     change.pid == KERNEL_PID, &change.mapping.build_id);
    return NULL;
}

static struct error *write_sample(struct scribe *scribe, struct record sample, int64_t time)
{
    const struct plan *plan = scribe->sampler->plan;
    const struct perf_attr *attr = attr_of_sample(&scribe->sampler->attrs, sample);
    size_t event = attr->event_class.index;
    if (plan_unwinds(plan, event))
        TRY(chain_maker_rewrite(&scribe->chains, attr, &sample));
    if (event == plan->off_cpu_event)
        return off_cpu_add_sample(&scribe->off_cpu, sample);
    perfdata_writer_add_sample(scribe->writer, sample, time);
    return NULL;
}

static void tally_record(struct scribe_tally *tally, struct record record, int64_t time)
{
    struct cursor body = record_body(record, false);
    uint64_t first = cursor_u64(&body);
    if (record.type == PERF_RECORD_LOST)
        tally->lost_in_rings += cursor_u64(&body);
    else if (record.type == PERF_RECORD_LOST_SAMPLES && time)
        tally->lost_in_hardware += first;
    else if (record.type == PERF_RECORD_THROTTLE)
        tally->throttles++;
    else if (record.type == PERF_RECORD_FORK && time)
        tally->new_threads++;
}

static struct error *write_other(struct scribe *scribe, struct record record, int64_t time)
{
    struct change change;
    if (scribe->chains.timeline &&
        change_decode(&scribe->sampler->attrs, record, &change) == CHANGE_DECODED)
        TRY(chain_maker_add_change(&scribe->chains, change));
    if (scribe->sampler->plan->off_cpu_event != NO_EVENT)
        TRY(off_cpu_observe(&scribe->off_cpu, record));
    tally_record(&scribe->tally, record, time);
    if (record.type != PERF_RECORD_SWITCH && record.type != PERF_RECORD_SWITCH_CPU_WIDE)
        perfdata_writer_add(scribe->writer, record);
    return NULL;
}

static int compare_entries(const void *left, const void *right)
{
    const struct batch_entry *a = left;
    const struct batch_entry *b = right;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->offset, b->offset);
}

static struct error *write_batch(struct scribe *scribe, struct batch *batch)
{
    uint8_t *records = (uint8_t *)batch->records.data;
    bool is_sorted = true;
    /* Files first: each moment that passes is one in which they can be deleted. */
    VECTOR_EACH (entry, &batch->entries) {
        is_sorted &= entry == batch->entries.items || entry[-1].time <= entry->time;
        if (entry->offset != BATCH_PAUSE)
            TRY(pin_mapping(scribe, records + entry->offset));
    }
    if (!is_sorted)
        VECTOR_SORT(&batch->entries, compare_entries);
    VECTOR_EACH (entry, &batch->entries) {
        if (entry->offset == BATCH_PAUSE) {
            off_cpu_pause(&scribe->off_cpu, entry->time);
            continue;
        }
        struct record record = record_at(records + entry->offset, false);
        TRY(record.type == PERF_RECORD_SAMPLE ? write_sample(scribe, record, entry->time)
                                              : write_other(scribe, record, entry->time));
    }
    return NULL;
}

struct error *scribe_add_made_up(struct scribe *scribe, struct out *records)
{
    TRY(out_flush(records));
    for (size_t at = 0; at < records->length;) {
        uint8_t *data = (uint8_t *)records->data + at;
        TRY(pin_mapping(scribe, data));
        struct record record = record_at(data, false);
        TRY(write_other(scribe, record, 0));
        at += record.size;
    }
    perfdata_writer_flush(scribe->writer);
    return NULL;
}

static void *run(void *argument)
{
    struct scribe *scribe = argument;
    drain_enlist_thread(scribe->drain, SCRIBE_THREAD);
    int64_t next_flush = monotonic_ns() + FLUSH_INTERVAL_NS;
    bool has_more = true;
    while (has_more && !scribe->failure && !perfdata_writer_has_stopped(scribe->writer)) {
        has_more = drain_take(scribe->drain, next_flush, &scribe->batch);
        int64_t taken = monotonic_ns();
        scribe->failure = write_batch(scribe, &scribe->batch);
        if (has_more && taken >= next_flush) {
            perfdata_writer_flush(scribe->writer);
            next_flush = taken + FLUSH_INTERVAL_NS;
        }
    }
    /* The workload goes on, and should not pay for samples that nobody keeps. */
    error_free(sampler_set_sampling(scribe->sampler, false));
    error_free(sampler_set_tracking(scribe->sampler, false));
    scribe->has_given_up = true;
    return NULL;
}

struct error *scribe_start(struct scribe *scribe, struct drain *drain)
{
    scribe->drain = drain;
    TRY(start_thread(&scribe->thread, run, scribe));
    scribe->is_running = true;
    return NULL;
}

bool scribe_has_given_up(const struct scribe *scribe)
{
    return scribe->has_given_up;
}

struct error *scribe_finish(struct scribe *scribe)
{
    if (scribe->is_running)
        pthread_join(scribe->thread, NULL);
    scribe->is_running = false;
    return TAKE(scribe->failure);
}

struct scribe_tally scribe_tally(const struct scribe *scribe)
{
    return scribe->tally;
}
