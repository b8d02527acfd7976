/* SPDX-License-Identifier: MIT */
/*
 * The ring of one physical CPU: a header page, then a power of two of pages of
 * 8-byte slots. A record is one or more slots and may wrap around the end.
 *
 *      sampler (softirq)                    agent
 *      read tail              (D)           read head            (B)
 *      write slots                          copy slots out
 *      write head             (A)           write tail           (C)
 *
 * A pairs with B: slots are written before the head that covers them.
 * C pairs with D: slots are read before the tail that frees them.
 *
 * Head and tail count slots and never wrap. The sampler reads nothing here but
 * the tail, and takes an impossible one to mean a full ring.
 *
 * Context (domain, vCPU, mode, task) is written when it changes, and holds for
 * the samples after it. A sample and the switches it needs appear together or
 * not at all. After a LOST record the whole context is written afresh. Readers
 * step over unknown types by their length.
 *
 * The includer supplies the fixed-width types.
 */
#ifndef DOMPROF_RING_H
#define DOMPROF_RING_H

#define DOMPROF_PAGE_BYTES 4096U
#define DOMPROF_SLOT_BYTES 8U
#define DOMPROF_MAX_EVENTS 8U

#define DOMPROF_RING_LIVE    0U
#define DOMPROF_RING_STOPPED 1U /* Head and counts are final. */
#define DOMPROF_RING_CLOSED  2U /* As stopped, but the slots are being erased. */

/* For one event, from the start. */
struct domprof_counts {
    uint64_t taken;              /* Counted by the interrupt. */
    uint64_t lost;               /* Includes drops that no LOST record tells of yet. */
    uint64_t throttled;          /* Taken with a longer period than was asked for. */
    uint64_t counted;            /* A counter's total, */
    uint64_t counted_in_sampler; /* and the part of it in the sampler's handlers. */
};

struct domprof_ring_header {
    uint64_t head;
    uint32_t state;
    uint32_t pad0;
    uint64_t cost_ns; /* Time in the sampler's handlers on this CPU. */
    uint64_t pad1[5];
    struct domprof_counts counts[DOMPROF_MAX_EVENTS];
    uint64_t tail; /* The agent's, on a cache line of its own. */
};

#define DOMPROF_RECORD_LOST      1U
#define DOMPROF_RECORD_DOMAIN    2U
#define DOMPROF_RECORD_VCPU      3U
#define DOMPROF_RECORD_MODE      4U
#define DOMPROF_RECORD_NO_TASK   5U
#define DOMPROF_RECORD_TASK      6U
#define DOMPROF_RECORD_SAMPLE    7U
#define DOMPROF_RECORD_IBS_OP    8U
#define DOMPROF_RECORD_IBS_FETCH 9U

/* The first slot of every record, and all of a MODE record. */
struct domprof_record {
    uint8_t type;
    uint8_t slots; /* Of the whole record. */
    uint8_t event; /* For samples and LOST: the index in the session's events. */
    uint8_t flags;
    uint32_t value; /* By type. */
};

struct domprof_lost_record {
    struct domprof_record header;
    uint64_t time_ns; /* Xen system time of the last drop. */
    uint64_t count;
};

/* value: the domain id, or DOMID_INVALID if that is not known. Ids are reused, hence the UUID. */
struct domprof_domain_record {
    struct domprof_record header;
    uint8_t uuid[16];
};

/* value: the vCPU number. */
struct domprof_vcpu_record {
    struct domprof_record header;
    uint64_t entry_va; /* Tells which kernel it runs (see domprof_vcpu_state), or 0. */
};

/* The value of a MODE record. */
#define DOMPROF_MODE_USER   0U
#define DOMPROF_MODE_KERNEL 1U
#define DOMPROF_MODE_XEN    2U
#define DOMPROF_MODE_IDLE   3U

struct domprof_no_task_record {
    struct domprof_record header;
    uint64_t root_frame; /* The page-table root, or 0 if even that is not known. */
};

/* Something in a guest's kernel, and a number that tells it from whatever reuses its memory. */
struct domprof_object {
    uint64_t va; /* 0 if there is none. */
    uint64_t id;
};

/* The page of a file that holds a user address. */
struct domprof_code_page {
    uint64_t frame;   /* As the guest numbers it. */
    uint64_t mapping; /* Raw, from the head of its struct page; 0 if the page is not known. */
    uint64_t index;   /* In pages from the start of the file. */
};

struct domprof_task {
    uint32_t pid;
    uint32_t tid;
    uint64_t start_ns;
    char comm[16]; /* The guest's bytes, padded with zeros; it may lack a terminator. */
};

struct domprof_task_record {
    struct domprof_record header;
    struct domprof_task task;
};

/*
 * A timer or counter sample, and the start of an IBS one. A counter's value is
 * what it counted since its last sample, less the sampler's own part.
 */
struct domprof_sample_record {
    struct domprof_record header;
    uint64_t time_ns; /* Xen system time. */
    uint64_t ip;      /* Of the interrupted frame. */
};

/* The IBS address is not valid, so the mode is that of the frame. Otherwise it follows the address.
 */
#define DOMPROF_FLAG_FRAME_IP 1U

/* value: the low half of IbsOpData4. Registers that the processor lacks are zero. */
struct domprof_ibs_op_record {
    struct domprof_sample_record sample;
    uint64_t ctl, rip, data, data2, data3, dc_linear, dc_physical, branch_target;
};

/* value: the low half of IC_IBS_EXTD_CTL. */
struct domprof_ibs_fetch_record {
    struct domprof_sample_record sample;
    uint64_t ctl, linear, physical;
};

union domprof_any_sample {
    struct domprof_record header;
    struct domprof_sample_record sample;
    struct domprof_ibs_op_record op;
    struct domprof_ibs_fetch_record fetch;
};

#define DOMPROF_SLOTS(type) ((uint8_t)(sizeof(type) / DOMPROF_SLOT_BYTES))

_Static_assert(sizeof(struct domprof_ring_header) == 392, "ring header layout");
_Static_assert(sizeof(struct domprof_record) == DOMPROF_SLOT_BYTES, "record header layout");
_Static_assert(sizeof(struct domprof_task_record) == 40, "task record layout");
_Static_assert(sizeof(struct domprof_ibs_op_record) == 88, "op record layout");
_Static_assert(sizeof(struct domprof_ibs_fetch_record) == 48, "fetch record layout");

#endif
