/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The consumer side of one CPU's ring; domprof-ring.h has the protocol. It folds
 * switch records into a context, and hands out samples and losses.
 */
#pragma once

#include <stdint.h>

#include <domprof-ring.h>

/* Who the next sample belongs to. */
struct ring_context {
    uint8_t uuid[16];
    uint32_t domid;
    uint32_t vcpu;
    uint32_t mode; /* DOMPROF_MODE_* */
    bool has_task;
    uint64_t entry_va;
    uint64_t root_frame;           /* Zero with a task. */
    struct domprof_task task;      /* Zero without one. */
    struct domprof_code_page code; /* Meant only for samples that have a user address. */
    uint32_t reason;               /* Meant only for samples in Xen. */
};

struct ring_stack {
    struct domprof_stack_record record;
    uint32_t size_bytes;
    uint64_t words[DOMPROF_MAX_STACK_BYTES / sizeof(uint64_t)];
};

/* The stacks of one sample. Readers on one thread may share it. */
struct ring_stacks {
    unsigned int present; /* A bit for each DOMPROF_STACK_*. */
    struct ring_stack stacks[DOMPROF_STACK_KINDS];
};

union ring_record {
    struct domprof_record header;
    struct domprof_lost_record lost;
    struct domprof_domain_record domain;
    struct domprof_vcpu_record vcpu;
    struct domprof_no_task_record no_task;
    struct domprof_task_record task;
    struct domprof_code_record code;
    struct domprof_stack_record stack;
    union domprof_any_sample any;
    uint64_t slots[DOMPROF_SLOTS(union domprof_any_sample)];
};

enum ring_item {
    RING_END,
    RING_SAMPLE,
    RING_LOSS,
    RING_CORRUPT,
};

struct ring_reader {
    struct domprof_ring_header *header;
    const uint64_t *slots;
    uint32_t slot_count;
    uint32_t event_count;
    uint64_t head, tail;
    unsigned int context_parts; /* Which switches have come since the start or a loss. */

    struct ring_context context;
    bool switched; /* Set by a switch of domain, vCPU or task; the caller clears it. */
    union ring_record record;
    struct ring_stacks *stacks; /* The caller's, or NULL to pass stacks over. */
};

/* `mapping` is the header page and the `ring_pages` after it. */
void ring_reader_init(struct ring_reader *reader, void *mapping, uint32_t ring_pages,
                      uint32_t event_count);

/* Starts a pass over what is in the ring now. Returns how many slots that is. */
uint64_t ring_reader_begin(struct ring_reader *reader);

/* The next sample or loss is in reader->record. Its slots are given back. */
enum ring_item ring_reader_next(struct ring_reader *reader);

/* DOMPROF_RING_*. Once it is not LIVE, the next pass is the last. */
uint32_t ring_reader_state(const struct ring_reader *reader);
