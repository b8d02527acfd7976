/* SPDX-License-Identifier: MIT */
/*
 * The control channel. The agent writes one struct domprof_request to the
 * hypfs leaf DOMPROF_CONTROL_PATH; the sampler acts on it and copies it back
 * with its OUT fields filled. Bulk results follow the request in the same
 * buffer. Errors are the hypercall's. Padding must be zero.
 *
 * A session goes OPEN, ADD_CPU for each CPU, START, STOP, CLOSE. There is one
 * at a time. A CPU stops by itself once nobody has its ring's header mapped.
 *
 * The includer supplies the fixed-width types. Any change to a layout or a
 * meaning, here or in domprof-ring.h, raises DOMPROF_ABI_VERSION: agent and
 * sampler are built together, and refuse each other across versions.
 * A new last field that either side may leave zero or ignore does not.
 */
#ifndef DOMPROF_CONTROL_H
#define DOMPROF_CONTROL_H

#include "domprof-ring.h"

#define DOMPROF_ABI_VERSION  2U
#define DOMPROF_CONTROL_LEAF "domprof"
#define DOMPROF_CONTROL_PATH "/" DOMPROF_CONTROL_LEAF

#define DOMPROF_MAX_RING_PAGES      2048U
#define DOMPROF_MAX_DATA_BYTES      0x40000U
#define DOMPROF_MIN_TIMER_PERIOD_NS 100000U
#define DOMPROF_MAX_TIMER_PERIOD_NS 1000000000U

/* Far above the hardware's least, at which a handler would sample its own way out for ever. */
#define DOMPROF_MIN_IBS_PERIOD     4096U
#define DOMPROF_MAX_IBS_PERIOD     0xffff0U
#define DOMPROF_MAX_IBS_OP_PERIOD  0x7fffff0U /* With OpCntExt. */
#define DOMPROF_MIN_COUNTER_PERIOD 1000U
#define DOMPROF_MAX_COUNTER_PERIOD 0x7fffffffU

/* An event's period is lengthened past this rate. */
#define DOMPROF_MAX_RATE_HZ 10000U

/* The most of a CPU that a session may ask for, and the most that a period is stretched to keep to
 * it. */
#define DOMPROF_MAX_COST_PERMILLE 500U
#define DOMPROF_MAX_STRETCH       1024U

#define DOMPROF_LATENCY_STEP_CYCLES      128U
#define DOMPROF_MAX_LOAD_LATENCY_CYCLES  2048U
#define DOMPROF_MAX_FETCH_LATENCY_CYCLES 1920U

#define DOMPROF_MAX_HOPS 4U

/*
 * A way from a task to a domprof_object: each offset but the last leads to a
 * pointer, and the last to the 64-bit id in what the last pointer points to.
 */
struct domprof_chain {
    uint32_t hops; /* How many offsets; 0 if this kernel has no such object. */
    uint32_t pad;
    uint32_t offsets[DOMPROF_MAX_HOPS];
};

/*
 * How to read the struct page of a guest's frame. In a tail page the word at `head`
 * is odd: 1 plus its head's address or, from Linux 7, plus a mask that gives that.
 */
struct domprof_page_recipe {
    uint64_t array_va; /* Of frame 0; or 0 if this is not known. */
    uint32_t size;
    uint32_t head;
    uint32_t mapping; /* Offsets of the file's address_space, */
    uint32_t index;   /* and of the position in the file. */
};

/*
 * How to find a vCPU's current task. "Per-CPU" offsets count from the
 * kernel's GS base. The sampler follows a recipe only while the vCPU has the
 * same entry point, and only from a GS base that percpu_self confirms.
 */
struct domprof_recipe {
    uint64_t entry_va;       /* The kernel's system call entry, as in domprof_vcpu_state. */
    uint64_t root_frame;     /* A page-table root that maps the kernel and never goes away. */
    uint64_t percpu_self;    /* Per-CPU offset of a word that holds the GS base itself. */
    uint64_t percpu_current; /* Per-CPU offset of the pointer to the current task. */
    uint32_t task_pid;       /* Offsets in a task: 32-bit process id, */
    uint32_t task_tid;       /* 32-bit thread id, */
    uint32_t task_start;     /* 64-bit start time, */
    uint32_t task_comm;      /* 16-byte name. */

    /* Each of these may be left zero. */
    uint32_t task_stack;  /* Offset in a task of the pointer to the low end of its kernel stack. */
    uint32_t stack_bytes; /* The size of that stack, */
    uint32_t user_regs;   /* and the offset in it of the struct pt_regs of user code. */
    uint32_t space_root;  /* Offset in `space` of the pointer to its page-table root. */
    struct domprof_chain space;  /* The task's address space. */
    struct domprof_chain cgroup; /* Its cgroup's node. */
    struct domprof_page_recipe page;
    uint32_t space_stack; /* Offset in `space` of where the first thread's stack began. */
    uint32_t pad;
};

/* Read without pausing, so a running vCPU has moved on since. */
struct domprof_vcpu_state {
    uint64_t entry_va;   /* LSTAR, or a PV guest's system call callback; 0 if not set. */
    uint64_t root_frame; /* Of CR3, or of a PV guest's kernel table; 0 without 64-bit paging. */
};

#define DOMPROF_SOURCE_TIMER     0U
#define DOMPROF_SOURCE_COUNTER   1U
#define DOMPROF_SOURCE_IBS_OP    2U
#define DOMPROF_SOURCE_IBS_FETCH 3U

#define DOMPROF_EVENT_COUNT_OPS    1U /* Op: the period is in dispatched ops, not cycles. */
#define DOMPROF_EVENT_L3_MISS_ONLY 2U /* Op and fetch. */
#define DOMPROF_EVENT_NO_RANDOM    4U /* Fetch: without RandEn. */

/* The bits of an AMD event select register that name an event, as in perf's rNNNN. */
#define DOMPROF_SELECTOR_BITS 0xfff84ffffULL

/* One of period and rate_hz is zero. The timer has a period. */
struct domprof_event {
    uint32_t source;
    uint32_t flags;
    uint32_t period;         /* Nanoseconds, or what the event counts. */
    uint32_t rate_hz;        /* The period adapts, to give a busy CPU this many samples. */
    uint32_t latency_cycles; /* IBS: keep only loads or fetches slower than this; or 0. */
    uint32_t pad;
    uint64_t selector; /* Of a counter. */
};

/* Refusals, which the hypercall returns as positive values. */
#define DOMPROF_REFUSED_LAYOUT     1001 /* The sampler does not fit this Xen. */
#define DOMPROF_REFUSED_IBS_OFF    1002 /* Firmware has given IBS no interrupt. */
#define DOMPROF_REFUSED_LVT_IN_USE 1003 /* Something else has the interrupt of IBS. */
#define DOMPROF_REFUSED_NMI_IN_USE 1004 /* Something else has taken over NMIs. */
#define DOMPROF_REFUSED_VPMU       1005 /* The counters belong to guests. */
#define DOMPROF_REFUSED_NO_COUNTER 1006 /* Too few counters are free. */

/* EBUSY: there is a session. EOPNOTSUPP: the processor lacks an event or a filter. */
#define DOMPROF_OP_OPEN 1U
struct domprof_open {
    uint32_t ring_pages; /* IN: a power of two, not counting the header. */
    uint32_t event_count;
    uint32_t user_stack_bytes; /* IN: how much of it to copy; 0 for no stacks at all. */
    uint32_t cost_permille;    /* IN: the sampler's share of each CPU; from 1. */
    struct domprof_event events[DOMPROF_MAX_EVENTS];
};

/* Data: the 64-bit frames of the header and the ring, to be mapped from DOMID_XEN. */
#define DOMPROF_OP_ADD_CPU 2U
struct domprof_add_cpu {
    uint32_t cpu; /* IN. ENODEV: it is offline. */
    uint32_t pad;
};

#define DOMPROF_OP_START 3U
#define DOMPROF_OP_STOP  4U /* The ring of each online CPU turns STOPPED soon after. */
#define DOMPROF_OP_CLOSE 5U /* Stops first if need be. Succeeds without a session too. */

/* ESRCH, here and below: no domain has this id and UUID. */
struct domprof_domain {
    uint32_t domid;
    uint32_t pad;
    uint8_t uuid[16];
};

/* A recipe whose entry_va is 0 drops the one for that id, even if the domain is gone. */
#define DOMPROF_OP_SET_RECIPE 6U
struct domprof_set_recipe {
    struct domprof_domain domain; /* IN */
    struct domprof_recipe recipe; /* IN */
};

#define DOMPROF_OP_VCPU_STATE 7U
struct domprof_get_vcpu_state {
    struct domprof_domain domain; /* IN */
    uint32_t vcpu;                /* IN */
    uint32_t pad;
    struct domprof_vcpu_state state; /* OUT */
};

/* Data: guest memory, up to the first page that is not the guest's own mapped RAM. */
#define DOMPROF_OP_READ 8U
struct domprof_read {
    struct domprof_domain domain; /* IN */
    uint64_t root_frame;          /* IN */
    uint64_t guest_va;            /* IN */
    uint64_t bytes_read;          /* OUT */
    uint64_t last_frame;          /* OUT: the frame of the last byte read. */
};

/* ENOENT: no function of Xen or of a live patch is there. */
#define DOMPROF_OP_XEN_SYMBOL 9U
struct domprof_xen_symbol {
    uint64_t xen_va;    /* IN */
    uint64_t symbol_va; /* OUT */
    uint64_t size;      /* OUT */
    uint64_t image_va;  /* OUT: the start of Xen's text, or 0 in a live patch. */
    char name[128];     /* OUT */
};

/* Needs no session. */
#define DOMPROF_OP_CLOCK 10U
struct domprof_clock {
    uint64_t now_ns; /* OUT: Xen system time. */
};

/* The next run of machine memory in one NUMA node. ENOENT: there are no more. */
#define DOMPROF_OP_NODE_RANGE 11U
struct domprof_node_range {
    uint64_t cursor;           /* IN and OUT: start with 0. */
    uint64_t start_pa, end_pa; /* OUT */
    uint32_t node;             /* OUT */
    uint32_t pad;
};

/* Needs no session. */
#define DOMPROF_OP_STATUS 12U
struct domprof_status {
    uint32_t has_session;   /* OUT */
    uint32_t sampling_cpus; /* OUT */
    uint64_t taken;         /* OUT: by all of the session's CPUs and events. */
};

/* Xen's own accounts, summed over the domain's vCPUs since it was made. Needs no session. */
#define DOMPROF_OP_DOMAIN_TIMES 13U
struct domprof_domain_times {
    struct domprof_domain domain; /* IN */
    uint64_t running_ns;          /* OUT */
    uint64_t waiting_ns;          /* OUT: runnable, but without a CPU. */
};

/*
 * A write of exactly DOMPROF_LIMITED_BYTES, which is longer than any other, is a limited request:
 * one from a process that can choose what is in its buffer, but not the hypercall's arguments.
 * It gets EPERM unless it only looks, and at a domain only if that is admitted. Its READ takes
 * the size from bytes_read.
 */
#define DOMPROF_LIMITED_BYTES (sizeof(struct domprof_request) + DOMPROF_MAX_DATA_BYTES + 8U)

/* Until the session ends or the domain's recipe is dropped. Setting a recipe admits too. */
#define DOMPROF_OP_ADMIT 14U

struct domprof_request {
    uint32_t abi_version; /* IN. EACCES: not the sampler's; only CLOSE is still served. */
    uint32_t op;          /* IN */
    union {
        struct domprof_open open;
        struct domprof_add_cpu add_cpu;
        struct domprof_set_recipe set_recipe;
        struct domprof_get_vcpu_state vcpu_state;
        struct domprof_read read;
        struct domprof_xen_symbol xen_symbol;
        struct domprof_clock clock;
        struct domprof_node_range node_range;
        struct domprof_status status;
        struct domprof_domain_times domain_times;
        struct domprof_domain admit;
        uint8_t pad[504];
    } u;
};

/* Whether a limited request may be this one. If it names a domain, *domain is that. */
static inline _Bool domprof_only_looks(const struct domprof_request *request,
                                       const struct domprof_domain **domain)
{
    *domain = request->op == DOMPROF_OP_READ           ? &request->u.read.domain
              : request->op == DOMPROF_OP_VCPU_STATE   ? &request->u.vcpu_state.domain
              : request->op == DOMPROF_OP_DOMAIN_TIMES ? &request->u.domain_times.domain
                                                       : 0;

    return *domain || request->op == DOMPROF_OP_XEN_SYMBOL || request->op == DOMPROF_OP_CLOCK;
}

_Static_assert(sizeof(struct domprof_request) == 512, "request layout");
_Static_assert(sizeof(struct domprof_recipe) == 144, "recipe layout");

#endif
