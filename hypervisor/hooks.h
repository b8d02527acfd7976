/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The sampler's wrappers around Xen's handlers. A live patch has them in place
 * for as long as it is applied; built in, only while a session is open.
 */
#ifndef DOMPROF_HOOKS_H
#define DOMPROF_HOOKS_H

#include <xen/softirq.h>

/*
 * Puts in those that are missing: Xen sets the scheduler's softirqs anew when
 * the host wakes from sleep. Several CPUs may do so at once.
 */
void hooks_install(void);

/* Another CPU may still be in a wrapper afterwards, unless it is spinning. */
void hooks_remove(void);

/* For the wrappers' own files. `wrapped` is NULL until the first time. */
bool hooks_may_wrap(const void *handler, const void *wrapper,
                    const void *wrapped);

/* Each does nothing if it has been done. */
void hooks_wrap_softirq(unsigned int softirq, softirq_handler wrapper,
                        softirq_handler *wrapped);
void hooks_unwrap_softirq(unsigned int softirq, softirq_handler wrapper,
                          softirq_handler wrapped);

#endif
