/* SPDX-License-Identifier: MIT */
/*
 * The control channel. The agent writes one struct domprof_request to the
 * hypfs leaf DOMPROF_CONTROL_PATH; the sampler acts on it and copies it back
 * with its OUT fields filled. Errors are the hypercall's. Padding must be zero.
 *
 * The includer supplies the fixed-width types. Any change to a layout or a
 * meaning, here or in domprof-ring.h, raises DOMPROF_ABI_VERSION: agent and
 * sampler are built together, and refuse each other across versions.
 */
#ifndef DOMPROF_CONTROL_H
#define DOMPROF_CONTROL_H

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

#endif
