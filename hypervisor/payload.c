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
#include "entry.h"
#include "hooks.h"
#include "nmi.h"
#include "session.h"

/* Two samplers would wrap each other's wrappers, in a circle. */
static bool is_only_sampler;

static void cf_check load(void)
{
    is_only_sampler = control_hook();
    if ( !is_only_sampler )
        return;

    entry_init();
    hooks_install();
    nmi_enter_saved_slot();
}
LIVEPATCH_LOAD_HOOK(load)

static void cf_check unload(void)
{
    if ( !is_only_sampler )
        return;

    control_unhook();
    nmi_leave_saved_slot();
    session_abandon();
    hooks_remove();
}
LIVEPATCH_UNLOAD_HOOK(unload)
