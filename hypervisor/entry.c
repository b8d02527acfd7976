/* SPDX-License-Identifier: GPL-2.0-only */
#include <xen/hypercall.h>
#include <xen/kernel.h>
#include <xen/symbols.h>

#include <asm/hypercall.h>

#include "entry.h"

#define CALL_OPCODE 0xe8
#define CALL_BYTES  5
#define NO_NUMBER   0xffff

static unsigned long pv_hypercall_bytes;

void entry_init(void)
{
    char name[KSYM_NAME_LEN + 1];
    unsigned long offset;

    symbols_lookup((unsigned long)pv_hypercall, &pv_hypercall_bytes, &offset,
                   name);
}

/* And not on one for NMIs or machine checks, or a guest's, as just after
 * SYSCALL. */
static bool is_on_primary_stack(unsigned long sp)
{
    const unsigned long end = (unsigned long)(get_cpu_info() + 1);

    return sp >= end - PRIMARY_STACK_SIZE && sp <= get_stack_bottom();
}

/* Whether the guest's registers are all saved, and are those of `current`. */
static bool has_guest_frame(const struct cpu_user_regs *regs)
{
    return this_cpu(curr_vcpu) == current && is_on_primary_stack(regs->rsp) &&
           regs->rsp <= (unsigned long)guest_cpu_user_regs();
}

/* Whether the entry code's call, whose return address is below the guest's
 * frame, is that one. */
static bool is_inside_pv_hypercall(const struct cpu_user_regs *regs)
{
    const unsigned long *slot =
        (const unsigned long *)guest_cpu_user_regs() - 1;
    const uint8_t *call = (const uint8_t *)*slot - CALL_BYTES;
    int32_t distance;

    if ( regs->rsp >= (unsigned long)slot || !is_kernel_text(call) ||
         call[0] != CALL_OPCODE )
        return false;
    memcpy(&distance, call + 1, sizeof(distance));

    return *slot + distance == (unsigned long)pv_hypercall;
}

static uint32_t hypercall_reason(uint64_t number)
{
    return DOMPROF_REASON(DOMPROF_REASON_HYPERCALL,
                          min_t(uint64_t, number, NO_NUMBER));
}

static uint32_t pv_reason(const struct cpu_user_regs *regs)
{
    const struct cpu_user_regs *guest = guest_cpu_user_regs();
    const uint8_t vector = guest->entry_vector;

    /* The result replaces the number in RAX, in pv_hypercall() itself. */
    if ( is_inside_pv_hypercall(regs) )
        return hypercall_reason(regs->rip - (unsigned long)pv_hypercall <
                                        pv_hypercall_bytes
                                    ? NO_NUMBER
                                    : guest->rax);
    if ( vector )
        return DOMPROF_REASON(DOMPROF_REASON_VECTOR, vector);

    /* The iret hypercall clears this flag. SYSCALL leaves its own address in
     * RCX. */
    if ( !(guest->entry_vector & TRAP_syscall) || (long)guest->rcx < 0 )
        return hypercall_reason(NO_NUMBER);

    return DOMPROF_REASON(DOMPROF_REASON_SYSCALL, 0);
}

void entry_note(const struct cpu_user_regs *regs, unsigned int mode,
                struct staged *staged)
{
    const struct cpu_user_regs *guest = guest_cpu_user_regs();
    const struct vcpu *v = current;
    const struct vmcb_struct *vmcb;

    staged->reason = DOMPROF_REASON_UNKNOWN;
    staged->guest_frame = (struct guest_frame){};
    if ( mode == DOMPROF_MODE_IDLE ||
         (mode == DOMPROF_MODE_XEN && !has_guest_frame(regs)) )
        return;

    staged->guest_frame =
        (struct guest_frame){guest->rip, guest->rsp, guest->rbp};
    if ( is_pv_vcpu(v) && mode == DOMPROF_MODE_XEN )
        staged->reason = pv_reason(regs);
    if ( is_pv_vcpu(v) || cpu_has_vmx )
        return;

    /*
     * These reach the guest's frame only some way into the exit's handler. A
     * result replaces the VMCB's RAX on the way back, with interrupts off.
     */
    vmcb = v->arch.hvm.svm.vmcb;
    staged->guest_frame.ip = vmcb->rip;
    staged->guest_frame.sp = vmcb->rsp;
    if ( mode == DOMPROF_MODE_XEN )
        staged->reason =
            vmcb->exitcode == VMEXIT_VMMCALL
                ? hypercall_reason(regs->rflags & X86_EFLAGS_IF ? vmcb->rax
                                                                : NO_NUMBER)
                : DOMPROF_REASON(DOMPROF_REASON_SVM_EXIT, vmcb->exitcode);
}

const struct xen_stack *entry_copy_xen_stack(const struct cpu_user_regs *regs,
                                             struct xen_stack *copy)
{
    const uint64_t *words = (const uint64_t *)(regs->rsp & ~7UL);
    const unsigned int count =
        is_on_primary_stack(regs->rsp)
            ? (const uint64_t *)get_stack_bottom() - words
            : 0;

    BUILD_BUG_ON(PRIMARY_STACK_SIZE > XEN_STACK_BYTES);
    if ( !copy )
        return NULL;

    copy->record = (struct domprof_stack_record){
        .header = {.type = DOMPROF_RECORD_STACK,
                   .slots = DOMPROF_SLOTS(copy->record) + count,
                   .value = DOMPROF_STACK_XEN},
        .ip = regs->rip,
        .sp = regs->rsp,
        .bp = regs->rbp,
        .va = (unsigned long)words,
    };
    memcpy(copy->words, words, count * sizeof(*words));

    return copy;
}
