#include "profilers/record/chains.h"

#include "perfdata/encode.h"
#include "perfdata/sample.h"
#include "perfdata/sideband.h"

struct error *chain_maker_init(struct chain_maker *maker, struct catalog *catalog)
{
    *maker = (struct chain_maker){0};
    TRY(live_spaces_init(&maker->spaces, catalog));
    return stack_walker_create(NULL, &maker->walker);
}

void chain_maker_deinit(struct chain_maker *maker)
{
    if (maker->walker)
        stack_walker_destroy(maker->walker);
    live_spaces_deinit(&maker->spaces);
    out_deinit(&maker->sample);
    *maker = (struct chain_maker){0};
}

struct error *chain_maker_observe(struct chain_maker *maker, const struct attr_table *attrs,
                                  struct record record)
{
    struct change change;
    if (change_decode(attrs, record, &change) == CHANGE_DECODED)
        return live_spaces_change(&maker->spaces, change);
    if (record.type != PERF_RECORD_EXIT)
        return NULL;
    struct cursor body = record_body(record, false);
    uint32_t pid = cursor_u32(&body);
    cursor_u32(&body); /* its parent */
    return cursor_u32(&body) == pid ? live_spaces_note_exit(&maker->spaces, (int32_t)pid) : NULL;
}

void attr_without_stack_copy(struct perf_event_attr *attr)
{
    attr->sample_type &= ~(uint64_t)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
    attr->sample_regs_user = 0;
    attr->sample_stack_user = 0;
}

static uint64_t context_marker(enum cpu_mode mode)
{
    switch (mode) {
    case MODE_KERNEL:
        return PERF_CONTEXT_KERNEL;
    case MODE_HYPERVISOR:
        return PERF_CONTEXT_HV;
    case MODE_GUEST_KERNEL:
        return PERF_CONTEXT_GUEST_KERNEL;
    case MODE_GUEST_USER:
        return PERF_CONTEXT_GUEST_USER;
    default:
        return PERF_CONTEXT_USER;
    }
}

/* A marker also goes before a frame that a signal interrupted: its address is exact. */
static void encode_chain(struct out *out, const struct stack *stack, size_t words_max)
{
    size_t count_at = out->length;
    uint64_t count = 0;
    encode_u64(out, count);
    size_t depth = 0;
    for (; depth < stack->depth && count + 3 <= words_max; depth++, count++) {
        const struct stack_frame *frame = &stack->frames[depth];
        if (!depth || frame->mode != frame[-1].mode ||
            (frame->mode == MODE_USER && !frame->is_return_address)) {
            encode_u64(out, context_marker(frame->mode));
            count++;
        }
        encode_u64(out, frame->address);
    }
    enum stack_quality quality = depth < stack->depth ? STACK_CUT : stack->quality;
    if (quality == STACK_WHOLE || quality == STACK_CUT) {
        encode_u64(out, quality == STACK_WHOLE ? CHAIN_END_WHOLE : CHAIN_END_CUT);
        count++;
    }
    if (!out->failure)
        memcpy(out->data + count_at, &count, sizeof(count));
}

struct error *chain_maker_rewrite(struct chain_maker *maker, const struct perf_attr *attr,
                                  struct record *sample)
{
    struct event event;
    struct sample_details details;
    if (!sample_decode(attr, *sample, &event, &details))
        return error_new(ERROR_SYSTEM,
                         "the kernel wrote a sample that is too short for its fields");
    size_t before = (size_t)(details.chain_field.data - sample->data);
    const uint8_t *middle = details.chain_field.data + details.chain_field.size;
    size_t between = (size_t)(details.user_registers_field.data - middle);

    struct out *out = &maker->sample;
    out->length = 0;
    out_bytes(out, sample->data, before);
    if (event.user.abi) {
        struct stack stack;
        view_focus(maker->spaces.view, event.pid, event.tid, event.order);
        TRY(stack_of_event(maker->walker, maker->spaces.view, &event, &stack));
        encode_chain(out, &stack, (RECORD_SIZE_MAX - before - between) / sizeof(uint64_t) - 1);
    } else {
        out_bytes(out, details.chain_field.data, details.chain_field.size);
    }
    out_bytes(out, middle, between);
    encode_record_end(out, 0);
    TRY(out_flush(out));
    *sample = record_at(out->data, false);
    return NULL;
}
