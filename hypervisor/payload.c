/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The sampler as a live patch. It replaces no function, and has load and unload
 * hooks only: any other kind would make Xen refuse `xen-livepatch replace`.
 * Both run with interrupts off while every other CPU spins, so they may not
 * allocate, free or wait for another CPU.
 */
#include <xen/lib.h>
#include <xen/sched.h>
#include <xen/livepatch.h>
#include <xen/livepatch_payload.h>

#include "control.h"
#include "deliver.h"
#include "entry.h"
#include "nmi.h"
#include "session.h"

static void cf_check load(void)
{
    entry_init();
    deliver_hook();
    timer_source_hook();
    nmi_hook();
    control_hook();
}
LIVEPATCH_LOAD_HOOK(load)

static void cf_check unload(void)
{
    control_unhook();
    nmi_unhook();
    session_abandon();
    timer_source_unhook();
    deliver_unhook();
}
LIVEPATCH_UNLOAD_HOOK(unload)
