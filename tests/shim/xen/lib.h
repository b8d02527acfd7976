/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

/* The test defines it: at each barrier it may run an interrupt, or the other CPU. */
void shim_preempt(void);

#define ACCESS_ONCE(x) (*(volatile __typeof__(x) *)&(x))
#define barrier()      shim_preempt()
