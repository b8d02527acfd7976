/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host.h"

static struct domain domains[DOM_COUNT], idle_domain, xen_domain = {.domain_id = DOMID_XEN};
static struct vcpu vcpus[DOM_COUNT + 1][NR_CPUS];
static struct vmcb_struct vmcbs[DOM_COUNT][NR_CPUS];
static unsigned int lock_count;

struct domain *const dom_xen = &xen_domain;
struct vcpu *idle_vcpu[NR_CPUS] = {&vcpus[DOM_COUNT][0], &vcpus[DOM_COUNT][1]};

static void add_vcpus(struct domain *d, struct vcpu *v)
{
    for (; d->max_vcpus < NR_CPUS; d->max_vcpus++, v++) {
        const unsigned int id = d->max_vcpus;

        *v = (struct vcpu){.domain = d, .vcpu_id = id, .processor = id, .is_initialised = true};
        d->vcpu[id] = v;

        if (!d->is_hvm) {
            v->arch.pv.syscall_callback_eip = GUEST_ENTRY_VA;
        } else if (cpu_has_vmx) {
            v->arch.hvm.vmx.lstar = GUEST_ENTRY_VA;
        } else {
            v->arch.hvm.svm.vmcb = &vmcbs[d->domain_id][id];
            *v->arch.hvm.svm.vmcb = (struct vmcb_struct){.lstar = GUEST_ENTRY_VA};
        }
        v->arch.hvm.long_mode = d->is_hvm;
    }
}

void domains_boot(void)
{
    for (unsigned int domid = 0; domid < DOM_COUNT; domid++) {
        domains[domid] = (struct domain){
            .domain_id = domid,
            .handle = {domid},
            .is_hvm = domid == DOM_HVM || domid == DOM_NESTED,
            .is_nested = domid == DOM_NESTED,
            .is_32bit = domid == DOM_PV32,
        };
        add_vcpus(&domains[domid], vcpus[domid]);
    }
    idle_domain = (struct domain){.domain_id = DOMID_IDLE};
    add_vcpus(&idle_domain, vcpus[DOM_COUNT]);
}

void domains_shut_down(void)
{
    g_assert(lock_count == 0);
}

struct domain *domains_find(unsigned int domid)
{
    return domid < DOM_COUNT ? &domains[domid] : NULL;
}

struct domain *rcu_lock_domain_by_id(unsigned int domid)
{
    lock_count += domid < DOM_COUNT;
    memory_allow_reading(domid);
    return domains_find(domid);
}

void rcu_unlock_domain(struct domain *d)
{
    g_assert(d && lock_count > 0);
    lock_count--;
    memory_allow_reading(DOMID_INVALID);
}

/* On VMX these two would pause any vCPU but the current one. */
unsigned int hvm_get_cpl(struct vcpu *v)
{
    g_assert(v == current && is_hvm_vcpu(v));
    return this_cpu(cpl);
}

void hvm_get_segment_register(struct vcpu *v, int segment, struct segment_register *reg)
{
    g_assert(v == current && is_hvm_vcpu(v) && segment == x86_seg_gs);
    reg->base = this_cpu(gs_base);
    if (!cpu_has_vmx)
        v->arch.hvm.svm.vmcb->kerngsbase = this_cpu(gs_shadow);
}
