/* SPDX-License-Identifier: GPL-2.0-only */
/* The second step of a sample: from the stage, by way of the guest, to the
 * ring. */
#ifndef DOMPROF_DELIVER_H
#define DOMPROF_DELIVER_H

#include "session.h"

/* For the load and unload hooks. */
void deliver_hook(void);
void deliver_unhook(void);

/* On that CPU: tells the throttle the time in all of the sampler's handlers. */
void deliver_charge(struct sampled_cpu *sampled);

/* Brings the ring's header up to date. */
void deliver_counts(struct sampled_cpu *sampled, uint32_t ring_state);

#endif
