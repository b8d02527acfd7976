/* SPDX-License-Identifier: GPL-2.0-only */
/* The hypfs leaf that serves domprof-control.h. Only dom0 can reach hypfs. */
#ifndef DOMPROF_CONTROL_LEAF_H
#define DOMPROF_CONTROL_LEAF_H

#include <xen/types.h>

/* For the load and unload hooks. */
bool control_hook(void); /* False if another sampler is there already. */
void control_unhook(void);

#endif
