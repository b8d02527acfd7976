/* SPDX-License-Identifier: GPL-2.0-only */
#include <xen/sched.h>

#include <asm/hvm/hvm.h>
#include <asm/hvm/nestedhvm.h>
#include <asm/msr.h>
#include <asm/regs.h>

#include "entry.h"
#include "vcpu.h"
#include "walk.h"
#include "xen-compat.h"

static uint16_t mode_of_cpl(unsigned int cpl)
{
    return cpl == 3 ? DOMPROF_MODE_USER : DOMPROF_MODE_KERNEL;
}

/*
 * An interrupt that ends a guest's run on SVM is taken in Xen, just after STGI,
 * and only the VMCB knows where the guest was. After any other exit the
 * interrupt came later, and found Xen at work.
 */
static const struct vmcb_struct *
interrupted_vmcb(const struct vcpu *v, const struct cpu_user_regs *regs)
{
    const struct vmcb_struct *vmcb;

    if ( regs->rip != (unsigned long)svm_stgi_label )
        return NULL;
    vmcb = v->arch.hvm.svm.vmcb;

    return vmcb->exitcode == VMEXIT_INTR || vmcb->exitcode == VMEXIT_NMI ? vmcb
                                                                         : NULL;
}

static uint16_t decode_frame(struct vcpu *v, const struct cpu_user_regs *regs,
                             uint64_t *ip)
{
    const struct vmcb_struct *vmcb;

    *ip = regs->rip;

    if ( is_idle_vcpu(v) )
        return DOMPROF_MODE_IDLE;

    if ( is_pv_vcpu(v) )
    {
        if ( ring_0(regs) )
            return DOMPROF_MODE_XEN;
        return guest_kernel_mode(v, regs) ? DOMPROF_MODE_KERNEL
                                          : DOMPROF_MODE_USER;
    }

    /* VMX hands its exit frame to the interrupt's handler. */
    if ( cpu_has_vmx )
        return regs == guest_cpu_user_regs() ? mode_of_cpl(hvm_get_cpl(v))
                                             : DOMPROF_MODE_XEN;

    vmcb = interrupted_vmcb(v, regs);
    if ( !vmcb )
        return DOMPROF_MODE_XEN;
    *ip = vmcb->rip;

    return mode_of_cpl(vmcb_get_cpl(vmcb));
}

void vcpu_note_interrupted(const struct cpu_user_regs *regs,
                           const struct stage *stage, struct staged *staged)
{
    struct vcpu *v = current;
    struct owner *owner = &staged->owner;

    /* Not NOW(): an NMI may have landed in an update of the time's scale. */
    staged->tsc = rdtsc();
    staged->epoch = v->runstate.state_entry_time;

    memcpy(owner->uuid, v->domain->handle, sizeof(owner->uuid));
    owner->domid = v->domain->domain_id;
    owner->vcpu_id = v->vcpu_id;
    owner->mode = decode_frame(v, regs, &staged->record.sample.ip);

    entry_note(regs, owner->mode, staged);
    staged->xen_stack = owner->mode >= DOMPROF_MODE_XEN
                            ? entry_copy_xen_stack(regs, stage_xen_stack(stage))
                            : NULL;
}

static bool is_xen_code(const struct vcpu *v, uint64_t ip, mfn_t mfn)
{
    if ( !is_hvm_vcpu(v) )
        return ip >= HYPERVISOR_VIRT_START && ip < HYPERVISOR_VIRT_END;

    /* An HVM guest may have code at Xen's addresses, as a nested Xen does. */
    return ip >= XEN_VIRT_START && ip < XEN_VIRT_END &&
           !(mfn_valid(mfn) && page_get_owner(mfn_to_page(mfn)) == v->domain);
}

static uint16_t guest_mode_at(const struct vcpu *v, uint64_t ip)
{
    struct domprof_vcpu_state state;

    /* A kernel in the upper half of the address space leaves the lower to its
     * users. */
    vcpu_get_state(v, &state);
    if ( (int64_t)state.entry_va < 0 )
        return (int64_t)ip < 0 ? DOMPROF_MODE_KERNEL : DOMPROF_MODE_USER;

    if ( is_pv_vcpu(v) )
        return v->arch.flags & TF_kernel_mode ? DOMPROF_MODE_KERNEL
                                              : DOMPROF_MODE_USER;

    /* Only AMD has IBS. */
    return mode_of_cpl(vmcb_get_cpl(v->arch.hvm.svm.vmcb));
}

void vcpu_note_exact_ip(uint64_t ip, mfn_t mfn, struct owner *owner)
{
    const struct vcpu *v = current;

    if ( is_xen_code(v, ip, mfn) )
        owner->mode = is_idle_vcpu(v) ? DOMPROF_MODE_IDLE : DOMPROF_MODE_XEN;
    else if ( !is_idle_vcpu(v) )
        owner->mode = guest_mode_at(v, ip);
    else
        /* It ran in a guest that has been switched out since. */
        *owner = (struct owner){
            .domid = DOMID_INVALID,
            .mode = (int64_t)ip < 0 ? DOMPROF_MODE_KERNEL : DOMPROF_MODE_USER,
            .vcpu_id = ~0U,
        };
}

/*
 * Every way into a guest handles softirqs first. So only a context switch lets
 * a vCPU run between a sample and its softirq, and that changes the epoch.
 */
bool vcpu_still_current(const struct staged *staged)
{
    const struct vcpu *v = current;

    return v->domain->domain_id == staged->owner.domid &&
           v->vcpu_id == staged->owner.vcpu_id &&
           v->runstate.state_entry_time == staged->epoch;
}

bool vcpu_domain_readable(const struct domain *d)
{
    if ( is_system_domain(d) )
        return false;

    return is_pv_domain(d) ? !is_pv_32bit_domain(d) : !nestedhvm_enabled(d);
}

static uint64_t hvm_root_frame(const struct vcpu *v)
{
    if ( !hvm_long_mode_active(v) || (v->arch.hvm.guest_cr[4] & X86_CR4_LA57) )
        return 0;

    return walk_cr3_frame(ACCESS_ONCE(v->arch.hvm.guest_cr[3]));
}

void vcpu_get_state(const struct vcpu *v, struct domprof_vcpu_state *state)
{
    if ( is_pv_vcpu(v) )
    {
        state->entry_va = v->arch.pv.syscall_callback_eip;
        state->root_frame = pagetable_get_pfn(v->arch.guest_table);
        return;
    }

    state->entry_va =
        cpu_has_vmx ? v->arch.hvm.vmx.lstar : v->arch.hvm.svm.vmcb->lstar;
    state->root_frame = hvm_root_frame(v);
}

void vcpu_get_gs_bases(struct gs_bases *bases)
{
    struct vcpu *v = current;
    struct segment_register gs;

    bases->count = 1;

    if ( is_pv_vcpu(v) )
    {
        bases->va[0] = v->arch.flags & TF_kernel_mode
                           ? read_gs_base()
                           : v->arch.pv.gs_base_kernel;
        return;
    }

    /* On SVM this saves the shadow GS base and LSTAR to the VMCB as well. */
    hvm_get_segment_register(v, x86_seg_gs, &gs);
    bases->va[0] =
        cpu_has_vmx ? read_gs_shadow() : v->arch.hvm.svm.vmcb->kerngsbase;

    if ( hvm_get_cpl(v) == 0 )
        bases->va[bases->count++] = gs.base;
}
