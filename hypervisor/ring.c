/* SPDX-License-Identifier: GPL-2.0-only */
#include <xen/string.h>

#include <asm/system.h>

#include "ring.h"
#include "words.h"

/* Records that go into the ring together or not at all. */
struct batch {
    unsigned int used;
    uint64_t
        slots[DOMPROF_MAX_EVENTS * DOMPROF_SLOTS(struct domprof_lost_record) +
              DOMPROF_SLOTS(struct domprof_domain_record) +
              DOMPROF_SLOTS(struct domprof_vcpu_record) +
              2 * DOMPROF_SLOTS(struct domprof_record) +
              DOMPROF_SLOTS(struct domprof_code_record) +
              DOMPROF_SLOTS(struct domprof_task_record) +
              DOMPROF_SLOTS(union domprof_any_sample)];
};

/* Appends a header, and returns the record for the caller to complete. */
static void *batch_add(struct batch *batch, uint8_t type, uint16_t slots,
                       uint32_t value)
{
    struct domprof_record *header = (void *)&batch->slots[batch->used];

    *header = (struct domprof_record){
        .type = type,
        .slots = slots,
        .value = value,
    };
    batch->used += slots;

    return header;
}

static void add_losses(const struct ring *ring, struct batch *batch)
{
    for ( unsigned int event = 0; event < ring->event_count; event++ )
    {
        struct domprof_lost_record *lost;

        if ( ring->lost[event] == ring->lost_told[event] )
            continue;

        lost = batch_add(batch, DOMPROF_RECORD_LOST, DOMPROF_SLOTS(*lost), 0);
        lost->header.event = event;
        lost->time_ns = ring->last_loss_ns;
        lost->count = ring->lost[event] - ring->lost_told[event];
    }
}

static bool same_task(const struct guest_context *a,
                      const struct guest_context *b)
{
    if ( a->has_task != b->has_task )
        return false;

    return a->has_task ? same_words(&a->task, &b->task, sizeof(a->task))
                       : a->root_frame == b->root_frame;
}

static void add_task(struct batch *batch, const struct guest_context *guest)
{
    struct domprof_task_record *task;
    struct domprof_no_task_record *no_task;

    if ( guest->has_task )
    {
        task = batch_add(batch, DOMPROF_RECORD_TASK, DOMPROF_SLOTS(*task), 0);
        task->task = guest->task;
        return;
    }

    no_task =
        batch_add(batch, DOMPROF_RECORD_NO_TASK, DOMPROF_SLOTS(*no_task), 0);
    no_task->root_frame = guest->root_frame;
}

static void add_switches(const struct ring *ring, struct batch *batch,
                         const struct owner *owner,
                         const struct guest_context *guest)
{
    const bool fresh = !ring->has_context;

    if ( fresh || owner->domid != ring->owner.domid ||
         !same_words(owner->uuid, ring->owner.uuid, sizeof(owner->uuid)) )
    {
        struct domprof_domain_record *domain = batch_add(
            batch, DOMPROF_RECORD_DOMAIN, DOMPROF_SLOTS(*domain), owner->domid);

        memcpy(domain->uuid, owner->uuid, sizeof(domain->uuid));
    }

    if ( fresh || owner->vcpu_id != ring->owner.vcpu_id ||
         guest->entry_va != ring->guest.entry_va )
    {
        struct domprof_vcpu_record *vcpu = batch_add(
            batch, DOMPROF_RECORD_VCPU, DOMPROF_SLOTS(*vcpu), owner->vcpu_id);

        vcpu->entry_va = guest->entry_va;
    }

    if ( fresh || owner->mode != ring->owner.mode )
        batch_add(batch, DOMPROF_RECORD_MODE, 1, owner->mode);

    if ( fresh || !same_task(guest, &ring->guest) )
        add_task(batch, guest);
}

/* These two are of no use to most samples, which leave them as they are. */
static void add_details(const struct ring *ring, struct batch *batch,
                        const struct staged *staged,
                        const struct guest_context *guest)
{
    if ( guest->has_code &&
         (!ring->guest.has_code ||
          !same_words(&guest->code, &ring->guest.code, sizeof(guest->code))) )
    {
        struct domprof_code_record *code =
            batch_add(batch, DOMPROF_RECORD_CODE, DOMPROF_SLOTS(*code), 0);

        code->page = guest->code;
    }

    if ( staged->owner.mode == DOMPROF_MODE_XEN &&
         (!ring->has_reason || staged->reason != ring->reason) )
        batch_add(batch, DOMPROF_RECORD_REASON, 1, staged->reason);
}

static void note_written(struct ring *ring, const struct staged *staged,
                         const struct guest_context *guest)
{
    const struct guest_context before = ring->guest;

    if ( !ring->has_context )
        memcpy(ring->lost_told, ring->lost, sizeof(ring->lost));
    ring->has_context = true;
    ring->owner = staged->owner;
    ring->guest = *guest;

    if ( !guest->has_code )
    {
        ring->guest.has_code = before.has_code;
        ring->guest.code = before.code;
    }
    if ( staged->owner.mode == DOMPROF_MODE_XEN )
    {
        ring->has_reason = true;
        ring->reason = staged->reason;
    }
}

static void write_slots(struct ring *ring, const uint64_t *slots,
                        unsigned int count)
{
    uint64_t *const ring_slots = ring->slots;
    const uint64_t head = ring->head, mask = ring->slot_count - 1;

#pragma GCC unroll 8
    for ( unsigned int i = 0; i < count; i++ )
        ring_slots[(head + i) & mask] = slots[i];
    ring->head += count;
}

static bool write_batch(struct ring *ring, const struct batch *batch,
                        const struct guest_context *guest)
{
    /* Read once and distrusted: a tail beyond the head makes this huge. */
    const uint64_t used = ring->head - ACCESS_ONCE(ring->header->tail);

    if ( used > ring->slot_count ||
         batch->used + guest->stack_slot_count > ring->slot_count - used )
        return false;

    /* (D): x86 keeps the stores below after that load. */
    barrier();
    write_slots(ring, guest->stack_slots, guest->stack_slot_count);
    write_slots(ring, batch->slots, batch->used);

    smp_wmb(); /* (A) */
    ACCESS_ONCE(ring->header->head) = ring->head;

    return true;
}

static void count_loss(struct ring *ring, unsigned int event, uint64_t count,
                       uint64_t time_ns)
{
    ring->lost[event] += count;
    ring->last_loss_ns = time_ns;
    ring->has_context = false;
    ring->has_reason = false;
    ring->guest.has_code = false;
}

static void produce_one(struct ring *ring, const struct staged *staged,
                        ring_resolve_t *resolve)
{
    const struct domprof_record *header = &staged->record.header;
    struct guest_context guest = {};
    const uint64_t time_ns = resolve(ring, staged, &guest);
    struct domprof_sample_record *sample;
    struct batch batch;

    batch.used = 0;
    if ( !ring->has_context )
        add_losses(ring, &batch);
    add_switches(ring, &batch, &staged->owner, &guest);
    add_details(ring, &batch, staged, &guest);

    sample = batch_add(&batch, header->type, header->slots, header->value);
    /* All of it, since a constant size takes no call. The batch has room. */
    *(union domprof_any_sample *)sample = staged->record;
    sample->time_ns = time_ns;

    if ( write_batch(ring, &batch, &guest) )
        note_written(ring, staged, &guest);
    else
        count_loss(ring, header->event, 1, time_ns);
}

static void produce_stage(struct ring *ring, struct stage *stage,
                          ring_resolve_t *resolve, uint64_t now_ns)
{
    const struct staged *staged;

    /* Bounded, as interrupts refill it; each of them raises the softirq anew.
     */
    for ( unsigned int i = 0;
          i < STAGE_ENTRIES && (staged = stage_peek(stage)) != NULL; i++ )
    {
        produce_one(ring, staged, resolve);
        stage_pop(stage);
    }

    for ( unsigned int event = 0; event < ring->event_count; event++ )
    {
        const uint64_t count =
            ACCESS_ONCE(stage->dropped[event]) - stage->dropped_seen[event];

        if ( count )
            count_loss(ring, event, count, now_ns);
        stage->dropped_seen[event] += count;
    }
}

void ring_produce(struct ring *ring, ring_resolve_t *resolve, uint64_t now_ns)
{
    for ( unsigned int level = 0; level < STAGE_LEVELS; level++ )
        produce_stage(ring, &ring->stages[level], resolve, now_ns);
}

uint64_t ring_taken(const struct ring *ring, unsigned int event)
{
    return ACCESS_ONCE(ring->stages[STAGE_IRQ].taken[event]) +
           ACCESS_ONCE(ring->stages[STAGE_NMI].taken[event]);
}

void ring_publish(struct ring *ring, uint32_t state, uint64_t cost_ns)
{
    struct domprof_ring_header *header = ring->header;

    for ( unsigned int event = 0; event < ring->event_count; event++ )
    {
        ACCESS_ONCE(header->counts[event].taken) = ring_taken(ring, event);
        ACCESS_ONCE(header->counts[event].lost) = ring->lost[event];
    }
    ACCESS_ONCE(header->cost_ns) = cost_ns;

    smp_wmb(); /* Whoever sees a final state sees final counts. */
    ACCESS_ONCE(header->state) = state;
    smp_wmb(); /* And whoever sees erased slots sees CLOSED. */
}
