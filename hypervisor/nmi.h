/* SPDX-License-Identifier: GPL-2.0-only */
/* Shares Xen's one NMI callback slot with its other users. */
#ifndef DOMPROF_NMI_H
#define DOMPROF_NMI_H

#include <xen/types.h>

/* For hooks.c. */
void nmi_hook(void);
void nmi_unhook(void);

/* For the load and unload hooks. Leaving stops the sources of every CPU. */
void nmi_enter_saved_slot(void);
void nmi_leave_saved_slot(void);

/* False if something, such as xenoprof, has taken the slot without chaining. */
bool nmi_is_hooked(void);

/* Whether this CPU's sources must not run now. */
bool nmi_must_rest(void);

/* Softirq context: stops or starts them accordingly. */
void nmi_before_scheduling(void);

#endif
