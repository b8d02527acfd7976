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
 */
#ifndef DOMPROF_CONTROL_H
#define DOMPROF_CONTROL_H

#include "domprof-ring.h"

#define DOMPROF_ABI_VERSION  1U
#define DOMPROF_CONTROL_LEAF "domprof"
#define DOMPROF_CONTROL_PATH "/" DOMPROF_CONTROL_LEAF

#define DOMPROF_MAX_RING_PAGES      2048U
#define DOMPROF_MAX_DATA_BYTES      (256U * 1024)
#define DOMPROF_MIN_TIMER_PERIOD_NS 100000U
#define DOMPROF_MAX_TIMER_PERIOD_NS 1000000000U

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
};

/* Read without pausing, so a running vCPU has moved on since. */
struct domprof_vcpu_state {
    uint64_t entry_va;   /* LSTAR, or a PV guest's system call callback; 0 if not set. */
    uint64_t root_frame; /* Of CR3, or of a PV guest's kernel table; 0 without 64-bit paging. */
};

#define DOMPROF_SOURCE_TIMER 0U

struct domprof_event {
    uint32_t source;
    uint32_t pad;
    uint64_t period; /* Nanoseconds for the timer. */
};

/* EBUSY: there is a session. ENOEXEC: the sampler does not fit this Xen. */
#define DOMPROF_OP_OPEN 1U
struct domprof_open {
    uint32_t ring_pages; /* IN: a power of two, not counting the header. */
    uint32_t event_count;
    struct domprof_event events[DOMPROF_MAX_EVENTS];
};

/* Data: the 64-bit frames of the header and the ring, to be mapped from DOMID_XEN. */
#define DOMPROF_OP_ADD_CPU 2U
struct domprof_add_cpu {
    uint32_t cpu; /* IN. ENODEV: it is offline. */
    uint32_t pad;
};

#define DOMPROF_OP_START 3U
#define DOMPROF_OP_STOP  4U /* Each ring turns STOPPED soon after. */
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
    uint64_t image_va;  /* OUT: the start of Xen's text, or 0 in a live patch. */
    char name[128];     /* OUT */
};

/* Needs no session. */
#define DOMPROF_OP_CLOCK 10U
struct domprof_clock {
    uint64_t now_ns; /* OUT: Xen system time. */
};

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
        uint8_t pad[504];
    } u;
};

_Static_assert(sizeof(struct domprof_request) == 512, "request layout");
_Static_assert(sizeof(struct domprof_recipe) == 48, "recipe layout");

#endif
