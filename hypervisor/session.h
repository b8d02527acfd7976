/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The session: what is sampled, on which CPUs, into which rings.
 *
 * Only control operations, which hypfs serialises, and the unload hook, while
 * every other CPU spins, change it. Handlers find their CPU's part through
 * session_this_cpu(). It is freed after an IPI to those CPUs, which waits out
 * interrupt handlers, and an RCU grace period, which waits out softirqs.
 */
#ifndef DOMPROF_SESSION_H
#define DOMPROF_SESSION_H

#include <xen/rcupdate.h>
#include <xen/softirq.h>
#include <xen/timer.h>

#include "nmi-sources.h"
#include "pages.h"
#include "recipes.h"
#include "ring.h"
#include "stacks.h"
#include "throttle.h"
#include "timer-source.h"

/*
 * The one softirq that runs before the scheduler's, and never from inside a
 * hypercall: no lock is held and the vCPU is still the sampled one.
 */
#define SAMPLER_SOFTIRQ SCHED_SLAVE_SOFTIRQ

struct sampled_cpu {
    unsigned int cpu;
    bool sampling;
    uint32_t ring_state;
    uint64_t softirq_cost_tsc;
    struct throttle throttle;
    struct throttle
        rests; /* For the part of the cost that no period lessens. */
    const struct recipes *recipes;
    bool has_timer;
    struct timer_source timer_source;
    struct nmi_sources nmi;
    struct timer check_timer;
    struct cgroup_memo cgroup_memo;
    struct shortcuts shortcuts;
    uint64_t shortcuts_end_ns;
    struct stacks stacks;
    void *stack_memory; /* For those and the stages'; NULL in a session without
                           stacks. */
    struct shared_pages pages;
    struct rcu_head rcu;
    struct ring ring;
};

/* NULL if this CPU is in no session. */
struct sampled_cpu *session_this_cpu(void);

int session_open(const struct domprof_open *open);

/* The pages belong to the session. */
int session_add_cpu(unsigned int cpu, const struct shared_pages **pages);

int session_start(void);
int session_stop(void);
void session_close(void);

/* As session_close(), for the unload hook: waits for nothing, frees later. */
void session_abandon(void);

bool session_has_nmi_sources(void);
void session_get_status(struct domprof_status *status);

/* NULL without a session. */
struct recipes *session_recipes(void);

#endif
