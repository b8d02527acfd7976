/* SPDX-License-Identifier: GPL-2.0-only */
/* What lies on Xen's stack at an interrupt: how the vCPU entered Xen, and Xen's
 * own frames. */
#ifndef DOMPROF_ENTRY_H
#define DOMPROF_ENTRY_H

#include <xen/sched.h>

#include "stage.h"

/* Once, before any session. */
void entry_init(void);

/* Sets the reason and the guest's frame. `mode` is that of `regs`. */
void entry_note(const struct cpu_user_regs *regs, unsigned int mode,
                struct staged *staged);

/* For a frame in Xen. Returns `copy`, which may be NULL. */
const struct xen_stack *entry_copy_xen_stack(const struct cpu_user_regs *regs,
                                             struct xen_stack *copy);

#endif
