/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How Xen calls the sampler: interrupts, softirqs, timers, RCU, hypfs and the live patch hooks. */
#include "host.h"
#include "hypervisor/xen-compat.h"

#define TSC_READ_NS    25
#define XEN_FRAME_SIZE 256

apic_handler_t *direct_apic_vector[256];
softirq_handler softirq_handlers[NR_SOFTIRQS];
nmi_callback_t *nmi_callback, *saved_nmi_callback;
unsigned int opt_vpmu_enabled;
rwlock_t hypfs_lock;
struct hypfs_entry_leaf hypfs_root;
cpumask_t cpu_online_map;
const char svm_stgi_label[1], _stext[256];

static struct stack {
    uint64_t words[(PRIMARY_STACK_SIZE - sizeof(struct cpu_info)) / sizeof(uint64_t)];
    struct cpu_info info;
} stacks[NR_CPUS];

static unsigned int this_cpu_id;
static bool irqs_off, applied;
static uint64_t now_ns;
static GSList *timers;
static GQueue rcu_heads;
static struct hypfs_entry_leaf *control_leaf;

unsigned int smp_processor_id(void)
{
    return this_cpu_id;
}

struct cpu_info *get_cpu_info(void)
{
    return &stacks[this_cpu_id].info;
}

void host_choose_cpu(unsigned int cpu)
{
    this_cpu_id = cpu_online(cpu) ? cpu : 0;
}

uint64_t rdtsc(void)
{
    return now_ns += TSC_READ_NS;
}

void host_pass_time(uint64_t ns)
{
    now_ns += ns;
}

void local_irq_disable(void)
{
    g_assert(!irqs_off);
    irqs_off = true;
}

void local_irq_enable(void)
{
    g_assert(irqs_off);
    irqs_off = false;
}

void on_selected_cpus(const cpumask_t *cpus, void (*function)(void *), void *argument, int wait)
{
    const unsigned int caller = this_cpu_id;

    g_assert(wait && cpumask_subset(cpus, &cpu_online_map));
    local_irq_disable();
    for_each_cpu(this_cpu_id, cpus) function(argument);
    local_irq_enable();
    this_cpu_id = caller;
}

nmi_callback_t *set_nmi_callback(nmi_callback_t *callback)
{
    nmi_callback_t *before = nmi_callback;

    nmi_callback = callback;
    return before;
}

void smp_send_nmi_allbutself(void)
{
    this_cpu_id ^= 1;
    if (cpu_online(this_cpu_id))
        nmi_callback(guest_cpu_user_regs(), (int)this_cpu_id);
    this_cpu_id ^= 1;
}

void init_timer(struct timer *timer, void (*function)(void *), void *data, unsigned int cpu)
{
    *timer = (struct timer){.function = function, .data = data, .cpu = cpu};
    timers = g_slist_prepend(timers, timer);
}

void set_timer(struct timer *timer, s_time_t expires_ns)
{
    timer->active = true;
    timer->expires_ns = expires_ns;
}

void kill_timer(struct timer *timer)
{
    timers = g_slist_remove(timers, timer);
}

void call_rcu(struct rcu_head *head, void (*function)(struct rcu_head *))
{
    head->function = function;
    g_queue_push_tail(&rcu_heads, head);
}

void host_end_grace_period(void)
{
    for (struct rcu_head *head; (head = g_queue_pop_head(&rcu_heads));)
        head->function(head);
}

static void xen_softirq(void)
{
    g_assert(!irqs_off);
}

static void xen_apic_timer(struct cpu_user_regs *regs)
{
    g_assert(regs && irqs_off);
}

static void run_softirq(unsigned int softirq)
{
    this_cpu(softirq_pending) &= ~(1U << softirq);
    memory_allow_reading(current->domain->domain_id);
    softirq_handlers[softirq]();
    memory_allow_reading(DOMID_INVALID);
}

void host_softirqs(void)
{
    for (const GSList *link = timers; link; link = link->next) {
        struct timer *timer = link->data;

        if (timer->active && timer->cpu == this_cpu_id && timer->expires_ns <= NOW()) {
            timer->active = false;
            timer->function(timer->data);
        }
    }
    if (this_cpu(softirq_pending))
        run_softirq(SCHED_SLAVE_SOFTIRQ);
}

void host_schedule(unsigned int domid)
{
    run_softirq(SCHEDULE_SOFTIRQ);
    current = domid < DOM_COUNT ? domains_find(domid)->vcpu[this_cpu_id] : idle_vcpu[this_cpu_id];
    this_cpu(curr_vcpu) = current;
    current->runstate.state_entry_time = rdtsc();
}

void host_set_second_cpu(bool online)
{
    this_cpu_id = 1;
    if (!online && cpu_online(1)) {
        this_cpu(tasklet_work_to_do) = TASKLET_enqueued;
        host_schedule(DOMID_IDLE);
        this_cpu(tasklet_work_to_do) = 0;
        for (const GSList *link = timers; link; link = link->next)
            migrate_timer((struct timer *)link->data, 0);
    }
    cpu_online_map = online ? 3 : 1;
    this_cpu_id = 0;
}

static void leave_guest(const struct host_place *place)
{
    struct vcpu *v = current;

    *guest_cpu_user_regs() =
        (struct cpu_user_regs){.rip = place->ip, .rsp = place->sp, .cs = is_pv_vcpu(v) ? 3 : 0};
    this_cpu(cpl) = place->in_user ? 3 : 0;
    this_cpu(gs_base) = place->gs_base;
    this_cpu(gs_shadow) = place->gs_shadow;

    if (is_pv_vcpu(v)) {
        v->arch.flags = place->in_user ? 0 : TF_kernel_mode;
        v->arch.guest_table = place->cr3 / PAGE_SIZE;
        v->arch.pv.gs_base_kernel = place->gs_shadow;
        return;
    }

    v->arch.hvm.guest_cr[3] = place->cr3;
    if (!cpu_has_vmx) {
        struct vmcb_struct *vmcb = v->arch.hvm.svm.vmcb;

        vmcb->exitcode = place->in_xen ? VMEXIT_VMMCALL : VMEXIT_INTR;
        vmcb->rip = place->ip;
        vmcb->rsp = place->sp;
        vmcb->cpl = this_cpu(cpl);
    }
}

/* The frame that a handler gets: PV and VMX pass the guest's, and SVM one just after STGI. */
static struct cpu_user_regs *interrupt(const struct host_place *place)
{
    static struct cpu_user_regs xen_regs;
    const bool in_xen = place->in_xen || is_idle_vcpu(current);

    leave_guest(place);
    if (!in_xen && (is_pv_vcpu(current) || cpu_has_vmx))
        return guest_cpu_user_regs();

    xen_regs = (struct cpu_user_regs){
        .rip = (uintptr_t)(in_xen ? _stext : svm_stgi_label),
        .rsp = (uintptr_t)guest_cpu_user_regs() - (in_xen ? XEN_FRAME_SIZE : 0),
    };
    return &xen_regs;
}

void host_timer_interrupt(const struct host_place *place)
{
    local_irq_disable();
    direct_apic_vector[LOCAL_TIMER_VECTOR](interrupt(place));
    local_irq_enable();
}

bool host_nmi(const struct host_place *place)
{
    return nmi_callback && nmi_callback(interrupt(place), (int)this_cpu_id);
}

const char *symbols_lookup(unsigned long va, unsigned long *size, unsigned long *offset, char *name)
{
    if (va != (uintptr_t)_stext && va - XEN_VIRT_START >= PAGE_SIZE)
        return NULL;

    *size = 16;
    *offset = va % 16;
    memset(name, 'x', KSYM_NAME_LEN);
    name[KSYM_NAME_LEN] = '\0';
    return name;
}

int hypfs_add_leaf(struct hypfs_entry_leaf *parent, struct hypfs_entry_leaf *leaf,
                   G_GNUC_UNUSED bool nofault)
{
    parent->e.size += sizeof(*leaf);
    leaf->e.list = true;
    control_leaf = leaf;
    return 0;
}

bool host_is_text(uintptr_t va)
{
    return va - (uintptr_t)_stext < sizeof(_stext) / 2 || va == (uintptr_t)xen_apic_timer ||
           va == (uintptr_t)xen_softirq;
}

int host_request(void *buffer, unsigned int size)
{
    if (!control_leaf->e.list)
        return -ENOENT;
    host_schedule(DOM0);
    return control_leaf->funcs->write(control_leaf, (struct guest_handle){buffer}, size);
}

/* The sources get no chance to rest first, as when a tasklet slips past the scheduler's wrapper. */
static void run_hook(void (*hook)(void))
{
    saved_nmi_callback = set_nmi_callback(NULL);
    local_irq_disable();
    hook();
    local_irq_enable();
    set_nmi_callback(saved_nmi_callback);
    applied = !applied;
}

void host_apply_patch(void)
{
    if (!applied)
        run_hook(livepatch_load);
}

void host_revert_patch(void)
{
    if (applied)
        run_hook(livepatch_unload);

    g_assert(!timers && !nmi_callback && !control_leaf->e.list && !hypfs_root.e.size);
    g_assert(direct_apic_vector[LOCAL_TIMER_VECTOR] == xen_apic_timer);
    for (unsigned int softirq = 0; softirq < NR_SOFTIRQS; softirq++)
        g_assert(softirq_handlers[softirq] == xen_softirq);
}

void host_boot(bool intel)
{
    registers_boot(intel);
    domains_boot();
    memory_boot();

    now_ns = 0;
    cpu_online_map = 3;
    direct_apic_vector[LOCAL_TIMER_VECTOR] = xen_apic_timer;
    for (unsigned int softirq = 0; softirq < NR_SOFTIRQS; softirq++)
        softirq_handlers[softirq] = xen_softirq;
    for (unsigned int cpu = 0; cpu < NR_CPUS; cpu++) {
        struct stack *stack = &stacks[cpu];

        stack->info = (struct cpu_info){.current_vcpu = idle_vcpu[cpu]};
        stack->words[G_N_ELEMENTS(stack->words) - 1] = (uintptr_t)&_stext[16];
    }
    this_cpu_id = 0;
    host_apply_patch();
}

void host_shut_down(void)
{
    host_revert_patch();
    host_end_grace_period();
    memory_shut_down();
    domains_shut_down();
    registers_shut_down();
}
