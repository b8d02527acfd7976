/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/ring/reader.h"

#include <glib.h>
#include <string.h>

#define PREFETCH_SLOTS 128U

enum context_part {
    PART_DOMAIN = 1,
    PART_VCPU = 2,
    PART_MODE = 4,
    PART_TASK = 8,
    PARTS_ALL = 15,
};

static const uint8_t least_slots[] = {
    [DOMPROF_RECORD_LOST] = DOMPROF_SLOTS(struct domprof_lost_record),
    [DOMPROF_RECORD_DOMAIN] = DOMPROF_SLOTS(struct domprof_domain_record),
    [DOMPROF_RECORD_VCPU] = DOMPROF_SLOTS(struct domprof_vcpu_record),
    [DOMPROF_RECORD_NO_TASK] = DOMPROF_SLOTS(struct domprof_no_task_record),
    [DOMPROF_RECORD_TASK] = DOMPROF_SLOTS(struct domprof_task_record),
    [DOMPROF_RECORD_SAMPLE] = DOMPROF_SLOTS(struct domprof_sample_record),
    [DOMPROF_RECORD_IBS_OP] = DOMPROF_SLOTS(struct domprof_ibs_op_record),
    [DOMPROF_RECORD_IBS_FETCH] = DOMPROF_SLOTS(struct domprof_ibs_fetch_record),
    [DOMPROF_RECORD_CODE] = DOMPROF_SLOTS(struct domprof_code_record),
    [DOMPROF_RECORD_STACK] = DOMPROF_SLOTS(struct domprof_stack_record),
};

void ring_reader_init(struct ring_reader *reader, void *mapping, uint32_t ring_pages,
                      uint32_t event_count)
{
    *reader = (struct ring_reader){
        .header = mapping,
        .slots = (const uint64_t *)((const char *)mapping + DOMPROF_PAGE_BYTES),
        .slot_count = ring_pages * (DOMPROF_PAGE_BYTES / DOMPROF_SLOT_BYTES),
        .event_count = event_count,
    };
}

uint32_t ring_reader_state(const struct ring_reader *reader)
{
    return __atomic_load_n(&reader->header->state, __ATOMIC_ACQUIRE);
}

static void give_back_slots(const struct ring_reader *reader)
{
    __atomic_store_n(&reader->header->tail, reader->tail, __ATOMIC_RELEASE); /* (C) */
}

uint64_t ring_reader_begin(struct ring_reader *reader)
{
    give_back_slots(reader); /* A tail that was overwritten would keep the ring full for good. */
    reader->head = __atomic_load_n(&reader->header->head, __ATOMIC_ACQUIRE); /* (B) */
    return reader->head - reader->tail;
}

static void copy_slots(const struct ring_reader *reader, uint64_t position, uint64_t *to,
                       uint32_t count)
{
    const uint32_t first = position & (reader->slot_count - 1);
    const uint32_t before_wrap = MIN(count, reader->slot_count - first);

    memcpy(to, &reader->slots[first], before_wrap * sizeof(*to));
    memcpy(to + before_wrap, reader->slots, (count - before_wrap) * sizeof(*to));
}

static bool copy_stack(struct ring_reader *reader)
{
    const struct domprof_stack_record *record = &reader->record.stack;
    const uint32_t word_count = record->header.slots - DOMPROF_SLOTS(*record);
    struct ring_stack *stack;

    if (record->header.value >= DOMPROF_STACK_KINDS || word_count > G_N_ELEMENTS(stack->words))
        return false;
    stack = &reader->stacks->stacks[record->header.value];
    stack->record = *record;
    stack->size_bytes = word_count * DOMPROF_SLOT_BYTES;
    copy_slots(reader, reader->tail + DOMPROF_SLOTS(*record), stack->words, word_count);
    reader->stacks->present |= 1U << record->header.value;
    return true;
}

/* Copies the record at the tail out of the ring, and says whether it is well-formed. */
static bool copy_record(struct ring_reader *reader)
{
    const uint32_t mask = reader->slot_count - 1;
    const uint64_t available = reader->head - reader->tail;
    union ring_record *record = &reader->record;
    const uint32_t first = reader->tail & mask;

    /* Past the record's end too, since a constant size is quicker. That part is never used. */
    if (first + G_N_ELEMENTS(record->slots) <= reader->slot_count)
        memcpy(record->slots, &reader->slots[first], sizeof(record->slots));
    else
        copy_slots(reader, first, record->slots, G_N_ELEMENTS(record->slots));
    __builtin_prefetch(&reader->slots[(first + PREFETCH_SLOTS) & mask]);

    const struct domprof_record header = record->header;

    if (available > reader->slot_count || header.slots == 0 || header.slots > available ||
        header.event >= reader->event_count ||
        (header.type < sizeof(least_slots) && header.slots < least_slots[header.type]))
        return false;

    if (header.type == DOMPROF_RECORD_STACK && reader->stacks)
        return copy_stack(reader);
    return header.type != DOMPROF_RECORD_MODE || header.value <= DOMPROF_MODE_IDLE;
}

static void apply_switch(struct ring_reader *reader)
{
    const union ring_record *record = &reader->record;
    struct ring_context *context = &reader->context;

    switch (record->header.type) {
    case DOMPROF_RECORD_MODE:
        context->mode = record->header.value;
        reader->context_parts |= PART_MODE;
        return;
    case DOMPROF_RECORD_CODE:
        context->code = record->code.page;
        return;
    case DOMPROF_RECORD_REASON:
        context->reason = record->header.value;
        return;
    case DOMPROF_RECORD_DOMAIN:
        context->domid = record->header.value;
        memcpy(context->uuid, record->domain.uuid, sizeof(context->uuid));
        reader->context_parts |= PART_DOMAIN;
        break;
    case DOMPROF_RECORD_VCPU:
        context->vcpu = record->header.value;
        context->entry_va = record->vcpu.entry_va;
        reader->context_parts |= PART_VCPU;
        break;
    case DOMPROF_RECORD_NO_TASK:
        context->has_task = false;
        context->root_frame = record->no_task.root_frame;
        context->task = (struct domprof_task){};
        reader->context_parts |= PART_TASK;
        break;
    case DOMPROF_RECORD_TASK:
        context->has_task = true;
        context->root_frame = 0;
        context->task = record->task.task;
        reader->context_parts |= PART_TASK;
        break;
    default:
        return;
    }
    reader->switched = true;
}

enum ring_item ring_reader_next(struct ring_reader *reader)
{
    /* A sample's stacks come before the LOST records that it carries. */
    if (reader->stacks && reader->record.header.type != DOMPROF_RECORD_LOST)
        reader->stacks->present = 0;

    while (reader->tail != reader->head) {
        const bool well_formed = copy_record(reader);

        /* A closed ring is being erased, and the copy may have caught that. */
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (ring_reader_state(reader) == DOMPROF_RING_CLOSED)
            return RING_END;
        if (!well_formed)
            return RING_CORRUPT;
        reader->tail += reader->record.header.slots;
        give_back_slots(reader);

        switch (reader->record.header.type) {
        case DOMPROF_RECORD_SAMPLE:
        case DOMPROF_RECORD_IBS_OP:
        case DOMPROF_RECORD_IBS_FETCH:
            return reader->context_parts == PARTS_ALL ? RING_SAMPLE : RING_CORRUPT;
        case DOMPROF_RECORD_LOST:
            reader->context_parts = 0;
            return RING_LOSS;
        default:
            apply_switch(reader);
        }
    }
    return RING_END;
}
