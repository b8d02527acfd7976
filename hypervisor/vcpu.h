/* SPDX-License-Identifier: GPL-2.0-only */
/* A vCPU's state, wherever PV, SVM and VMX keep it. */
#ifndef DOMPROF_VCPU_H
#define DOMPROF_VCPU_H

#include <xen/sched.h>

#include "stage.h"
#include "task.h"

/* Interrupt or NMI context: fills in all of `staged` that the frame tells.
 */
void vcpu_note_interrupted(const struct cpu_user_regs *regs,
                           const struct stage *stage, struct staged *staged);

/*
 * After that, for IBS: the frame is later than the sampled instruction, perhaps
 * by a system call or a VM exit. Sets the mode from the instruction's address.
 * `mfn` is its frame, or INVALID_MFN.
 */
void vcpu_note_exact_ip(uint64_t ip, mfn_t mfn, struct owner *owner);

/* Whether `current` is the sample's vCPU, and has not run since. */
bool vcpu_still_current(const struct staged *staged);

/* False for 32-bit PV guests and for those that may run guests of their own. */
bool vcpu_domain_readable(const struct domain *d);

/* For any vCPU of a readable domain. */
void vcpu_get_state(const struct vcpu *v, struct domprof_vcpu_state *state);

/* Softirq context, for `current`. Also brings vcpu_get_state() up to date. */
void vcpu_get_gs_bases(struct gs_bases *bases);

#endif
