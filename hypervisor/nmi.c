/* SPDX-License-Identifier: GPL-2.0-only */
#include <xen/delay.h>
#include <xen/tasklet.h>

#include <asm/apic.h>
#include <asm/io.h>
#include <asm/msr.h>

#include "deliver.h"
#include "hooks.h"
#include "nmi.h"
#include "session.h"
#include "xen-compat.h"

#define SYSTEM_NMI_PORT    0x61
#define SYSTEM_NMI_REASONS 0xc0
#define SYSTEM_NMI_POLL_MS 100

/* As nmi_watchdog_tick() tests it. */
#define WATCHDOG_NOT_DUE (1UL << 32)

#define DISARM_PATIENCE SECONDS(1)
#define DISARM_LATE_US  100

static nmi_callback_t *next_callback;
static softirq_handler next_schedule;
static cpumask_t disarmed_cpus;

/* NMIs merge, and one that we claim never reaches Xen's own checks. */
static bool xen_has_a_reason(unsigned int cpu, uint64_t tsc)
{
    static uint64_t next_port_read_tsc;

    if ( nmi_watchdog == NMI_LOCAL_APIC &&
         (boot_cpu_data.x86_vendor & X86_VENDOR_AMD) )
    {
        uint64_t count;

        rdmsrl(MSR_K7_PERFCTR0, count);
        if ( !(count & WATCHDOG_NOT_DUE) )
            return true;
    }

    /* The port is slow to read, but a system error stays latched in it. */
    if ( cpu != nmi_cpu || tsc < next_port_read_tsc )
        return false;
    next_port_read_tsc = tsc + cpu_khz * SYSTEM_NMI_POLL_MS;

    return inb(SYSTEM_NMI_PORT) & SYSTEM_NMI_REASONS;
}

/* The interrupted code may hold any lock, so take none. */
static bool serve(struct sampled_cpu *sampled, const struct cpu_user_regs *regs,
                  bool shared)
{
    struct stage *stage = &sampled->ring.stages[STAGE_NMI];
    const unsigned int head = stage->head;
    const uint64_t start_tsc = rdtsc();
    const bool ours =
        nmi_sources_serve(&sampled->nmi, stage, regs,
                          shared || xen_has_a_reason(sampled->cpu, start_tsc),
                          throttle_stretch(&sampled->throttle, 0, start_tsc));

    if ( stage->head != head )
    {
        raise_softirq(SAMPLER_SOFTIRQ);

        /* Xen may be past its last look at softirqs before entering a guest. */
        if ( ring_0(regs) && regs->rip != (unsigned long)svm_stgi_label )
            send_IPI_self(EVENT_CHECK_VECTOR);
    }
    stage->cost_tsc += rdtsc() - start_tsc;

    return ours;
}

static int cf_check on_nmi(const struct cpu_user_regs *regs, int cpu)
{
    struct sampled_cpu *sampled = session_this_cpu();
    const bool taken = next_callback && next_callback(regs, cpu);

    return (sampled && sampled->nmi.count && serve(sampled, regs, taken)) ||
           taken;
}

/*
 * Late microcode loading and live patching borrow the NMI slot, and taking a
 * CPU offline ends its NMI handling. All run as tasklets, which reach a CPU
 * through its scheduler. So the sources rest for as long as their CPU has
 * tasklets.
 */
bool nmi_must_rest(void)
{
    return (this_cpu(tasklet_work_to_do) & TASKLET_enqueued) ||
           !nmi_is_hooked();
}

/* A guest can cause tasklets at will, and each rest costs a stop and a start.
 */
static void rest_or_resume(struct sampled_cpu *sampled)
{
    const uint64_t start_tsc = rdtsc();
    uint64_t cost_tsc;

    if ( sampled->nmi.claimed )
        nmi_sources_stop(&sampled->nmi);
    else if ( throttle_stretch(&sampled->rests, 0, start_tsc) == 1 )
        nmi_sources_start(&sampled->nmi);
    else
        return;

    cost_tsc = rdtsc() - start_tsc;
    sampled->softirq_cost_tsc += cost_tsc;
    throttle_charge(&sampled->rests, sampled->rests.charged_tsc + cost_tsc,
                    start_tsc);
}

void nmi_before_scheduling(void)
{
    struct sampled_cpu *sampled;

    local_irq_disable();
    sampled = session_this_cpu();
    if ( sampled && sampled->sampling && sampled->nmi.count &&
         nmi_must_rest() != !sampled->nmi.claimed )
        rest_or_resume(sampled);
    local_irq_enable();
}

static void cf_check on_schedule(void)
{
    nmi_before_scheduling();

    /* Last, since it may switch to another vCPU and never return. */
    next_schedule();
}

bool nmi_is_hooked(void)
{
    return ACCESS_ONCE(nmi_callback) == on_nmi;
}

void nmi_hook(void)
{
    hooks_wrap_softirq(SCHEDULE_SOFTIRQ, on_schedule, &next_schedule);

    /* Whoever is in the slot may be borrowing it, so there is no chaining. */
    if ( SAMPLER_IS_BUILT_IN )
        (void)cmpxchg(&nmi_callback, NULL, on_nmi);
}

void nmi_unhook(void)
{
    /* If a borrower puts on_nmi() back later, it finds nothing to do. */
    if ( SAMPLER_IS_BUILT_IN )
        (void)cmpxchg(&nmi_callback, on_nmi, NULL);

    hooks_unwrap_softirq(SCHEDULE_SOFTIRQ, on_schedule, next_schedule);
}

/* Live patching has the slot now, and will put back what it has saved. */
void nmi_enter_saved_slot(void)
{
    if ( SAMPLER_IS_BUILT_IN )
        return;

    next_callback = saved_nmi_callback;
    saved_nmi_callback = on_nmi;
}

static int cf_check disarm(const struct cpu_user_regs *regs, int cpu)
{
    struct sampled_cpu *sampled = session_this_cpu();

    if ( sampled )
        nmi_sources_stop(&sampled->nmi);
    cpumask_set_cpu(cpu, &disarmed_cpus);

    return 1;
}

/*
 * A tasklet can slip in between on_schedule() and the scheduler, so some
 * sources may be running. The other CPUs spin with interrupts off: only an NMI
 * gets in.
 */
static void disarm_all_cpus(void)
{
    const s_time_t deadline_ns = NOW() + DISARM_PATIENCE;
    nmi_callback_t *borrower;

    /* Before the swap, so that no NMI nests a stop inside this one. */
    disarm(NULL, (int)smp_processor_id());

    borrower = set_nmi_callback(disarm);
    smp_send_nmi_allbutself();
    while ( !cpumask_subset(&cpu_online_map, &disarmed_cpus) &&
            NOW() < deadline_ns )
        cpu_relax();

    udelay(DISARM_LATE_US);
    set_nmi_callback(borrower);
}

void nmi_leave_saved_slot(void)
{
    if ( SAMPLER_IS_BUILT_IN )
        return;

    if ( session_has_nmi_sources() )
        disarm_all_cpus();

    if ( saved_nmi_callback == on_nmi )
        saved_nmi_callback = next_callback;
}
