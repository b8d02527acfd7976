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

static void cf_check load(void)
{
    entry_init();
    hooks_install();
    nmi_enter_saved_slot();
    control_hook();
}
LIVEPATCH_LOAD_HOOK(load)

static void cf_check unload(void)
{
    control_unhook();
    nmi_leave_saved_slot();
    session_abandon();
    hooks_remove();
}
LIVEPATCH_UNLOAD_HOOK(unload)
