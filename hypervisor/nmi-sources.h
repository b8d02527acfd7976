/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The NMI sources of one CPU, which start and stop together. Unless it says
 * otherwise, each function runs on that CPU with interrupts off, and an NMI
 * can land anywhere in it.
 */
#ifndef DOMPROF_NMI_SOURCES_H
#define DOMPROF_NMI_SOURCES_H

#include <asm/regs.h>

#include "source.h"
#include "stage.h"

struct nmi_sources {
    unsigned int count;
    struct source sources[DOMPROF_MAX_EVENTS];

    unsigned int claimed; /* How many hold their hardware. */
    bool polled;          /* Whether an NMI looks at them. */
    bool in_softirq;
    unsigned int serial; /* Counts NMIs that may have reloaded a counter. */

    /*
     * NMIs still to come that will find nothing: one NMI can serve several
     * sources, and a stopped source may have one on its way. NMIs also merge,
     * so what is not used soon expires.
     */
    int expected;
    uint64_t expected_since_tsc;
};

/* From any CPU, before the start. */
int nmi_sources_check_event(const struct domprof_event *event);
void nmi_sources_add(struct nmi_sources *nmi, uint8_t event,
                     const struct domprof_event *config);

/* Each does nothing if that is their state already. */
int nmi_sources_start(struct nmi_sources *nmi);
void nmi_sources_stop(struct nmi_sources *nmi);

/* Now and then: restarts them if one has lost an NMI or its settings. */
void nmi_sources_check(struct nmi_sources *nmi);

/*
 * NMI context: stages what has fired. `shared` says that Xen has a reason of
 * its own for this NMI. `stretch` is the throttle's.
 * Returns whether the NMI was ours alone.
 */
bool nmi_sources_serve(struct nmi_sources *nmi, struct stage *stage,
                       const struct cpu_user_regs *regs, bool shared,
                       uint32_t stretch);

/* Around the softirq's work, with interrupts on: what counters count there is
 * ours. */
void nmi_sources_enter_softirq(struct nmi_sources *nmi);
void nmi_sources_leave_softirq(struct nmi_sources *nmi);

/* From any CPU. */
void nmi_sources_publish(const struct nmi_sources *nmi,
                         struct domprof_ring_header *header);

#endif
