/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/attribution.h"

#include "agent/callers.h"
#include "agent/contexts.h"
#include "decode/ibs/registers.h"

static_assert(MODE_USER == DOMPROF_MODE_USER && MODE_KERNEL == DOMPROF_MODE_KERNEL &&
              MODE_XEN == DOMPROF_MODE_XEN && MODE_IDLE == DOMPROF_MODE_IDLE);

/* With many guests, finding a location misses the cache. So many samples wait for that at once. */
#define QUEUE_SAMPLES 8U

struct queued_sample {
    struct place place;
    struct sample sample;
    uint64_t registers[IBS_OP_REGISTERS];
};

struct attribution {
    struct attribution_setup setup;
    struct xen_symbols *xen_symbols;
    struct code *code;
    struct contexts *contexts;
    struct callers *callers; /* NULL without stacks. */

    /* Of the last sample. */
    struct guest *guest;
    uint32_t reason;
    uint32_t context_id;

    struct queued_sample queue[QUEUE_SAMPLES];
    unsigned int queue_head, queue_tail;
};

struct attribution *attribution_new(const struct attribution_setup *setup)
{
    struct attribution *attribution = g_new0(struct attribution, 1);

    attribution->setup = *setup;
    attribution->xen_symbols = xen_symbols_new(setup->control);
    attribution->code =
        code_new(setup->writer, attribution->xen_symbols, setup->symfs, setup->xen_frames);
    attribution->contexts = contexts_new(setup->writer);
    if (setup->xen_frames)
        attribution->callers = callers_new(setup->writer, attribution->code,
                                           attribution->xen_symbols, setup->xen_frames);
    guests_attach(setup->guests, setup->writer, attribution->code);
    return attribution;
}

void attribution_free(struct attribution *attribution)
{
    if (!attribution)
        return;
    callers_free(attribution->callers);
    contexts_free(attribution->contexts);
    code_free(attribution->code);
    xen_symbols_free(attribution->xen_symbols);
    g_free(attribution);
}

void attribution_begin_round(struct attribution *attribution)
{
    code_begin_round(attribution->code);
}

/* Puts the registers in the recording's order, and returns the hardware's period. */
static uint64_t unpack_ibs(const union domprof_any_sample *record, uint64_t *registers)
{
    if (record->header.type == DOMPROF_RECORD_IBS_FETCH) {
        registers[IBS_FETCH_CTL] = record->fetch.ctl;
        registers[IBS_FETCH_LINEAR] = record->fetch.linear;
        registers[IBS_FETCH_PHYSICAL] = record->fetch.physical;
        registers[IBS_FETCH_EXTD_CTL] = (uint16_t)record->header.value;
        registers[IBS_FETCH_FRAME_IP] = record->sample.ip;
        return ibs_fetch_period(record->fetch.ctl);
    }
    registers[IBS_OP_CTL] = record->op.ctl;
    registers[IBS_OP_RIP] = record->op.rip;
    registers[IBS_OP_DATA] = record->op.data;
    registers[IBS_OP_DATA2] = record->op.data2;
    registers[IBS_OP_DATA3] = record->op.data3;
    registers[IBS_OP_DC_LINEAR] = record->op.dc_linear;
    registers[IBS_OP_DC_PHYSICAL] = record->op.dc_physical;
    registers[IBS_OP_BRANCH_TARGET] = record->op.branch_target;
    registers[IBS_OP_DATA4] = (uint16_t)record->header.value;
    registers[IBS_OP_FRAME_IP] = record->sample.ip;
    return ibs_op_period(record->op.ctl);
}

static bool follow_context(struct attribution *attribution, struct ring_reader *reader)
{
    const struct ring_context *context = &reader->context;
    const uint32_t reason = context->mode == DOMPROF_MODE_XEN ? context->reason : 0;

    if (reader->switched)
        attribution->guest = guests_note_sample(attribution->setup.guests, context);
    if (attribution->guest->selected && (reader->switched || reason != attribution->reason))
        attribution->context_id =
            contexts_find(attribution->contexts, attribution->guest, context, reason);
    attribution->reason = reason;
    reader->switched = false;
    return attribution->guest->selected;
}

/* Samples with stacks do not wait, as the reader has only those of the newest. */
static void shorten_queue(struct attribution *attribution, unsigned int length,
                          const struct ring_reader *reader)
{
    while (attribution->queue_head - attribution->queue_tail > length) {
        struct queued_sample *queued =
            &attribution->queue[attribution->queue_tail++ % QUEUE_SAMPLES];

        queued->sample.location_id = code_locate(attribution->code, &queued->place);
        if (attribution->callers)
            queued->sample.caller_id = callers_find(attribution->callers, &queued->place,
                                                    &reader->context, reader->stacks);
        writer_add_sample(attribution->setup.writer, &queued->sample);
    }
}

void attribution_flush(struct attribution *attribution, const struct ring_reader *reader)
{
    shorten_queue(attribution, 0, reader);
}

bool attribution_add(struct attribution *attribution, struct ring_reader *reader, uint32_t cpu)
{
    if (!follow_context(attribution, reader))
        return false;

    const struct ring_context *context = &reader->context;
    const union domprof_any_sample *record = &reader->record.any;
    const struct event *event = &attribution->setup.events[record->header.event];
    struct queued_sample *queued = &attribution->queue[attribution->queue_head++ % QUEUE_SAMPLES];
    struct place *place = &queued->place;

    *place = (struct place){
        .guest = &attribution->guest->code,
        .entry_va = context->entry_va,
        .mode = context->mode,
        .ip = domprof_sample_ip(record),
    };
    queued->sample = (struct sample){
        .time_ns = record->sample.time_ns,
        .period = record->header.value * (event->kind == EVENT_TIMER ? event->period : 1),
        .event_index = record->header.event,
        .cpu = cpu,
        .context_id = attribution->context_id,
        .ibs = queued->registers,
    };
    if (event->kind == EVENT_IBS_OP || event->kind == EVENT_IBS_FETCH)
        queued->sample.period =
            unpack_ibs(record, queued->registers) * DOMPROF_IBS_STRIDE(record->header.value);
    if (place->mode == MODE_USER)
        callers_find_user_leaf(attribution->code, context, place);
    code_prefetch(attribution->code, place);
    shorten_queue(attribution, attribution->callers ? 0 : QUEUE_SAMPLES - 1, reader);
    return true;
}
