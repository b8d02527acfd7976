/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeps the sampler under a share of one CPU. Its cost is a debt, which the
 * passing of time pays off. The longer that would take, the more all of the
 * CPU's sources stretch their periods.
 */
#ifndef DOMPROF_THROTTLE_H
#define DOMPROF_THROTTLE_H

#include <xen/types.h>

struct throttle {
    uint32_t permille;
    uint64_t step_tsc; /* So much debt adds one to the stretch. */
    uint64_t charged_tsc;
    uint64_t paid_at_tsc; /* One word, since interrupts read it. */
};

void throttle_init(struct throttle *throttle, uint32_t permille,
                   uint64_t tsc_hz);

/* Softirq context. `cost_tsc` is all that the sampler has cost this CPU. */
void throttle_charge(struct throttle *throttle, uint64_t cost_tsc,
                     uint64_t now_tsc);

/*
 * Any context. For how many periods the next sample stands: from 1 to
 * DOMPROF_MAX_STRETCH. `period_tsc` is their length, or 0 if that is not known.
 */
uint32_t throttle_stretch(const struct throttle *throttle, uint64_t period_tsc,
                          uint64_t now_tsc);

#endif
