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
 * Context (domain, vCPU, mode, task, code page, reason) is written when it
 * changes, and holds for the samples after it. Stacks belong to the next sample
 * alone. A sample, its stacks and the switches it needs appear together or not
 * at all. After a LOST record the context is written afresh. Readers step over
 * unknown types by their length.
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
#define DOMPROF_RECORD_CODE      10U
#define DOMPROF_RECORD_REASON    11U
#define DOMPROF_RECORD_STACK     12U

/* The first slot of every record, and all of a MODE or REASON record. */
struct domprof_record {
    uint8_t type;
    uint8_t event;  /* For samples and LOST: the index in the session's events. */
    uint16_t slots; /* Of the whole record. */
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
    struct domprof_object space;
    struct domprof_object cgroup;
};

struct domprof_task_record {
    struct domprof_record header;
    struct domprof_task task;
};

/* For a sample in user mode, of its address; for any other, of its user stack's first. */
struct domprof_code_record {
    struct domprof_record header;
    struct domprof_code_page page;
};

/* The value of a REASON record, for samples in Xen: a class, and a number in that class. */
#define DOMPROF_REASON(class, number) ((uint32_t)(class) << 16 | (uint16_t)(number))
#define DOMPROF_REASON_UNKNOWN        0U
#define DOMPROF_REASON_HYPERCALL      1U /* Its number, or 0xffff on the way in or out. */
#define DOMPROF_REASON_SYSCALL        2U /* A PV guest's, which Xen passes on to its kernel. */
#define DOMPROF_REASON_VECTOR         3U /* An exception or interrupt in a PV guest. */
#define DOMPROF_REASON_SVM_EXIT       4U /* The exit code. */

/* The value of a STACK record. */
#define DOMPROF_STACK_XEN    0U
#define DOMPROF_STACK_KERNEL 1U /* The one in use, */
#define DOMPROF_STACK_TASK   2U /* and the task's if that was another. It has no registers. */
#define DOMPROF_STACK_USER   3U
#define DOMPROF_STACK_KINDS  4U

#define DOMPROF_MAX_STACK_BYTES 0x10000U

/* The rest of the record is a copy of the memory at `va`, which may be empty. */
struct domprof_stack_record {
    struct domprof_record header;
    uint64_t ip, sp, bp;
    uint64_t va;
};

/*
 * A timer or counter sample, and the start of an IBS one. The timer's value is
 * how many periods the sample stands for. A counter's is what it counted since
 * its last sample, less the sampler's own part.
 */
struct domprof_sample_record {
    struct domprof_record header;
    uint64_t time_ns; /* Xen system time. */
    uint64_t ip;      /* Of the interrupted frame. */
};

/* In an IBS record's value: for how many of the hardware's periods it stands. */
#define DOMPROF_IBS_STRIDE_SHIFT  16
#define DOMPROF_IBS_STRIDE(value) ((value) >> DOMPROF_IBS_STRIDE_SHIFT & 0x7fffU)

/* IbsOpRip is not valid, so the sample is at the frame's address and has the frame's mode. */
#define DOMPROF_OP_AT_FRAME 0x80000000U

/* value: those two, and the low 16 bits of IbsOpData4. Registers that the processor lacks are 0. */
struct domprof_ibs_op_record {
    struct domprof_sample_record sample;
    uint64_t ctl, rip, data, data2, data3, dc_linear, dc_physical, branch_target;
};

/* value: the stride, and the low 16 bits of IC_IBS_EXTD_CTL. */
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

/* The address of the sampled instruction. A sample's mode is that of this address. */
static inline uint64_t domprof_sample_ip(const union domprof_any_sample *record)
{
    if (record->header.type == DOMPROF_RECORD_IBS_FETCH)
        return record->fetch.linear;
    if (record->header.type == DOMPROF_RECORD_IBS_OP &&
        !(record->header.value & DOMPROF_OP_AT_FRAME))
        return record->op.rip;
    return record->sample.ip;
}

#define DOMPROF_SLOTS(type) ((uint16_t)(sizeof(type) / DOMPROF_SLOT_BYTES))

_Static_assert(sizeof(struct domprof_ring_header) == 392, "ring header layout");
_Static_assert(sizeof(struct domprof_record) == DOMPROF_SLOT_BYTES, "record header layout");
_Static_assert(sizeof(struct domprof_task_record) == 72, "task record layout");
_Static_assert(sizeof(struct domprof_ibs_op_record) == 88, "op record layout");
_Static_assert(sizeof(struct domprof_ibs_fetch_record) == 48, "fetch record layout");

#endif
