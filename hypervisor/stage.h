/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Where an interrupt leaves a sample for the softirq of the same CPU. An NMI
 * can land in the middle of a timer interrupt, so each has a stage of its own:
 * one writer, one reader, one CPU, and compiler barriers are enough.
 */
#ifndef DOMPROF_STAGE_H
#define DOMPROF_STAGE_H

#include <xen/lib.h>
#include <xen/types.h>

#include <domprof-ring.h>

/* A long hypercall can put the softirq off for many periods. */
#define STAGE_ENTRIES 64U

enum stage_level {
    STAGE_IRQ,
    STAGE_NMI,
    STAGE_LEVELS,
};

/* What an interrupt can tell of who was running, without reading the guest. */
struct owner {
    uint8_t uuid[16];
    uint16_t domid;
    uint16_t mode;
    uint32_t vcpu_id;
};

/* Where the vCPU left its guest. All zero if that is not known. */
struct guest_frame {
    uint64_t ip, sp, bp;
};

/* Xen's stack does not last until the softirq, so the interrupt copies it. */
#define STAGE_XEN_STACKS 4U
#define XEN_STACK_BYTES  8192U

struct xen_stack {
    struct domprof_stack_record record;
    uint64_t words[XEN_STACK_BYTES / sizeof(uint64_t)];
};

struct staged {
    struct owner owner;
    uint64_t tsc;
    uint64_t epoch; /* Changes whenever the vCPU is scheduled in or out. */
    uint32_t reason;
    struct guest_frame guest_frame;
    const struct xen_stack *xen_stack; /* Or NULL. */
    union domprof_any_sample record;   /* All but the time. */
};

struct stage {
    /* The interrupt's. */
    unsigned int head;
    uint64_t taken[DOMPROF_MAX_EVENTS];
    uint64_t dropped[DOMPROF_MAX_EVENTS];
    uint64_t cost_tsc;

    /* The softirq's. */
    unsigned int tail;
    uint64_t dropped_seen[DOMPROF_MAX_EVENTS];

    struct xen_stack *xen_stacks; /* NULL in a session without stacks. */
    struct staged entries[STAGE_ENTRIES];
};

/* Counts a sample. Returns its entry, to fill and commit, or NULL if full. */
static inline struct staged *stage_begin(struct stage *stage,
                                         unsigned int event)
{
    ACCESS_ONCE(stage->taken[event])++;
    barrier();

    if ( stage->head - ACCESS_ONCE(stage->tail) == STAGE_ENTRIES )
    {
        ACCESS_ONCE(stage->dropped[event])++;
        return NULL;
    }

    return &stage->entries[stage->head % STAGE_ENTRIES];
}

/* Room for the Xen stack of the entry that was just begun, or NULL. */
static inline struct xen_stack *stage_xen_stack(const struct stage *stage)
{
    if ( !stage->xen_stacks ||
         stage->head - ACCESS_ONCE(stage->tail) >= STAGE_XEN_STACKS )
        return NULL;

    return &stage->xen_stacks[stage->head % STAGE_XEN_STACKS];
}

static inline void stage_commit(struct stage *stage)
{
    barrier();
    ACCESS_ONCE(stage->head)++;
}

static inline struct staged *stage_peek(struct stage *stage)
{
    if ( stage->tail == ACCESS_ONCE(stage->head) )
        return NULL;
    barrier();

    return &stage->entries[stage->tail % STAGE_ENTRIES];
}

static inline void stage_pop(struct stage *stage)
{
    barrier();
    ACCESS_ONCE(stage->tail)++;
}

#endif
