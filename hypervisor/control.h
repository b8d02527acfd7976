/* SPDX-License-Identifier: GPL-2.0-only */
/* The hypfs leaf that serves domprof-control.h. Only dom0 can reach hypfs. */
#ifndef DOMPROF_CONTROL_LEAF_H
#define DOMPROF_CONTROL_LEAF_H

/* For the load and unload hooks. */
void control_hook(void);
void control_unhook(void);

#endif
