/* SPDX-License-Identifier: GPL-2.0-only */
#include <xen/kernel.h>

#include "deliver.h"
#include "hooks.h"
#include "nmi.h"
#include "xen-compat.h"

void hooks_install(void)
{
    /* On the way to sleep and back, the scheduler's handlers are dummies. */
    if ( system_state != SYS_STATE_active )
        return;

    deliver_hook();
    timer_source_hook();
    nmi_hook();
}

void hooks_remove(void)
{
    nmi_unhook();
    timer_source_unhook();
    deliver_unhook();
}

bool hooks_may_wrap(const void *handler, const void *wrapper,
                    const void *wrapped)
{
    /* Another live patch's handler may call ours: that would make a circle. */
    return handler != wrapper && (!wrapped || is_kernel_text(handler));
}

void hooks_wrap_softirq(unsigned int softirq, softirq_handler wrapper,
                        softirq_handler *wrapped)
{
    const softirq_handler handler = ACCESS_ONCE(softirq_handlers[softirq]);

    if ( !hooks_may_wrap(handler, wrapper, *wrapped) )
        return;

    *wrapped = handler;
    smp_wmb();
    ACCESS_ONCE(softirq_handlers[softirq]) = wrapper;
}

void hooks_unwrap_softirq(unsigned int softirq, softirq_handler wrapper,
                          softirq_handler wrapped)
{
    (void)cmpxchg(&softirq_handlers[softirq], wrapper, wrapped);
}
