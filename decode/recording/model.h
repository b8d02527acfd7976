/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a recording holds. A sample is a time, a CPU and two small ids: who was
 * running (a context) and where (a location). Everything an id stands for is
 * defined once. Ids count from 1 in each table; 0 is "not known".
 *
 * Two ids may define equal values, so that a writer can forget what it has
 * defined. Readers compare values, never ids.
 */
#pragma once

#include <stdint.h>

#define ID_UNKNOWN     0U
#define NUMBER_UNKNOWN UINT32_MAX /* For a CPU, vCPU, pid or tid. */

enum mode {
    MODE_USER,
    MODE_KERNEL,
    MODE_XEN,
    MODE_IDLE,
    MODE_COUNT,
};

enum event_kind {
    EVENT_TIMER,
    EVENT_COUNTER,
    EVENT_IBS_OP,
    EVENT_IBS_FETCH,
};

/* Positions in sample.ibs. Registers that the processor lacks are zero. */
enum ibs_op_register {
    IBS_OP_CTL,
    IBS_OP_RIP,
    IBS_OP_DATA,
    IBS_OP_DATA2,
    IBS_OP_DATA3,
    IBS_OP_DC_LINEAR,
    IBS_OP_DC_PHYSICAL,
    IBS_OP_BRANCH_TARGET,
    IBS_OP_DATA4,
    IBS_OP_FRAME_IP, /* Where the interrupt landed, after skid. */
    IBS_OP_REGISTERS,
};

enum ibs_fetch_register {
    IBS_FETCH_CTL,
    IBS_FETCH_LINEAR,
    IBS_FETCH_PHYSICAL,
    IBS_FETCH_EXTD_CTL,
    IBS_FETCH_FRAME_IP,
    IBS_FETCH_REGISTERS,
};

struct processor {
    char vendor[13]; /* As CPUID spells it. */
    uint32_t family, model, stepping;
    uint32_t ibs_caps; /* CPUID Fn8000_001B EAX, or 0. */
};

struct memory_range {
    uint64_t start_pa, end_pa; /* Machine addresses; the end is not in the range. */
    uint32_t node;
};

struct host {
    const char *name;
    const char *xen_version; /* Empty if the samples are not from Xen. */
    struct processor processor;
    uint32_t cpu_count;        /* Highest CPU number plus one. */
    const uint32_t *cpu_nodes; /* NUMA node of each CPU. */
    uint64_t start_ns;         /* The start, on the clock of the samples. */
    uint64_t start_unix_ns;    /* The same moment, on the wall clock; or 0. */
    uint32_t memory_range_count;
    const struct memory_range *memory_ranges; /* In order of address. */
};

struct event {
    const char *name; /* As given to -e, without options. */
    enum event_kind kind;
    uint64_t period;     /* Nanoseconds for the timer, otherwise what the event counts. */
    const char *options; /* In perf's spelling, such as "cnt_ctl=1,ldlat=256"; or NULL. */
};

struct domain {
    const char *name; /* NULL while not known. */
    uint8_t uuid[16];
    uint32_t domid;
};

struct task {
    uint32_t pid, tid;
    uint64_t start_ns; /* On the guest's clock; tells reused pids apart. */
    const char *comm;  /* NULL if not known, like the next. */
    const char *cgroup;
    uint64_t root_address; /* Page-table root, standing in for a task without a pid; or 0. */
};

struct context {
    uint32_t domain_id;
    uint32_t vcpu;
    uint32_t task_id;
    const char *reason; /* Why Xen was running, or NULL. */
};

struct image {
    const char *name;     /* The dso key: "[xen]", "[kernel]", "[ext4]" or a path. */
    const char *build_id; /* In hex, or NULL. */
};

struct symbol {
    const char *name;
    uint64_t offset; /* Of its first byte, in the terms of location.offset. */
};

struct location {
    uint64_t ip;
    enum mode mode;
    uint32_t image_id;
    uint64_t offset; /* From the start of the image, so the same under any KASLR. */
    uint32_t symbol_id;
};

/* The symbol of a frame that stands for frames which could not be found. */
#define STACK_CUT_SYMBOL "[cut]"

/* Stacks form a tree: a frame is a location and the frame that called it. */
struct frame {
    uint32_t location_id;
    uint32_t caller_id; /* An earlier frame, or ID_UNKNOWN at the outermost. */
};

struct sample {
    uint64_t time_ns;
    uint64_t period; /* What this sample stands for; differs from the event's when throttled. */
    uint32_t event_index;
    uint32_t cpu;
    uint32_t context_id;
    uint32_t location_id;
    uint32_t caller_id;  /* The frame that called the location, or ID_UNKNOWN. */
    const uint64_t *ibs; /* The registers, if the event is an IBS one. */
};

/* Samples that were taken but found no room. */
struct loss {
    uint64_t time_ns; /* Of the last of them. */
    uint32_t event_index;
    uint32_t cpu;
    uint64_t count;
};

/* Xen's account of a domain's vCPUs, summed, since the one before. Mostly a second long. */
struct domain_time {
    uint32_t domain_id;
    uint64_t time_ns; /* The end of the span. */
    uint64_t span_ns;
    uint64_t running_ns;
    uint64_t waiting_ns; /* Runnable, but without a CPU. */
};

/* The sampler's own count for one CPU and event, from the start. */
struct tally {
    uint32_t event_index;
    uint32_t cpu;
    uint64_t taken;
    uint64_t skipped;   /* Of those, the ones in domains that --domain left out. */
    uint64_t throttled; /* And the ones whose period was lengthened to bound the cost. */

    /* For a counter: all that it counted, and the sampler's part, which no sample's period holds.
     */
    uint64_t counted;
    uint64_t counted_in_sampler;
};

/* How far the recording has come, and what it has cost, from the start. */
struct progress {
    uint64_t time_ns;
    uint32_t sampled_cpus;
    uint64_t sampler_ns; /* In the sampler's handlers, on all CPUs together. */
    uint64_t agent_ns;   /* The agent's CPU time. */
    uint32_t tally_count;
    const struct tally *tallies;
};
