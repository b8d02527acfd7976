/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The producer side of one CPU's ring; domprof-ring.h has the protocol. Only
 * that CPU's softirq calls in here. It needs nothing of Xen but barriers, so
 * the unit tests run this very code.
 */
#ifndef DOMPROF_PRODUCER_H
#define DOMPROF_PRODUCER_H

#include "stage.h"

/* What the softirq adds to an owner, from the vCPU and the guest's memory. */
struct guest_context {
    uint64_t entry_va;
    uint64_t root_frame; /* Stands in for a task that is not known. */
    bool has_task;
    struct domprof_task task;
    bool has_code;
    struct domprof_code_page code;

    /* Whole STACK records. */
    const uint64_t *stack_slots;
    unsigned int stack_slot_count;
};

struct ring {
    /* dom0 can write to both. */
    struct domprof_ring_header *header;
    uint64_t *slots;

    uint32_t slot_count;
    unsigned int event_count;
    uint64_t head;

    /* The context that the reader has, if any. */
    bool has_context;
    struct owner owner;
    struct guest_context guest;
    bool has_reason;
    uint32_t reason;

    uint64_t lost[DOMPROF_MAX_EVENTS];
    uint64_t lost_told[DOMPROF_MAX_EVENTS];
    uint64_t last_loss_ns;

    struct stage stages[STAGE_LEVELS];
};

/* Fills in the zeroed `guest` as far as is certain; returns the sample's time.
 */
typedef uint64_t ring_resolve_t(struct ring *ring, const struct staged *staged,
                                struct guest_context *guest);

/* Moves what is staged into the ring, or counts it as lost. */
void ring_produce(struct ring *ring, ring_resolve_t *resolve, uint64_t now_ns);

/* From any CPU. */
uint64_t ring_taken(const struct ring *ring, unsigned int event);

/* Updates the header's counts, and then its state. */
void ring_publish(struct ring *ring, uint32_t state, uint64_t cost_ns);

#endif
