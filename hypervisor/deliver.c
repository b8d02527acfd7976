/* SPDX-License-Identifier: GPL-2.0-only */
#include <asm/msr.h>

#include "deliver.h"
#include "hooks.h"
#include "nmi.h"
#include "vcpu.h"

/* Shorter than it takes to make a domain and learn its kernel. */
#define SHORTCUTS_LIFE MILLISECS(100)

static DEFINE_RCU_READ_LOCK(session_read_lock);

static softirq_handler next_handler;

static void read_task(struct sampled_cpu *sampled, const struct staged *staged,
                      const struct domprof_recipe *recipe,
                      const struct gs_bases *bases, struct guest_context *guest)
{
    struct walk walk = {.domain = current->domain,
                        .root_frame = recipe->root_frame,
                        .shortcuts = &sampled->shortcuts};
    const uint64_t task_va =
        task_read(&walk, recipe, bases, &sampled->cgroup_memo, &guest->task);
    struct user_place user = {.root_frame = guest->root_frame};

    if ( task_va && sampled->stack_memory )
        stacks_add_guest(&sampled->stacks, &walk, recipe, task_va, &guest->task,
                         &staged->guest_frame, &user);
    if ( staged->owner.mode == DOMPROF_MODE_USER )
        user = (struct user_place){guest->root_frame,
                                   domprof_sample_ip(&staged->record)};

    guest->has_task = task_va;
    guest->has_code = task_va && user.ip;
    if ( guest->has_code )
        task_find_code(&walk, recipe, user.root_frame, user.ip, &guest->code);

    walk_end(&walk);
}

static void read_current_guest(struct sampled_cpu *sampled,
                               const struct staged *staged,
                               struct guest_context *guest)
{
    const struct domprof_recipe *recipe;
    struct domprof_vcpu_state state;
    struct gs_bases bases;

    vcpu_get_gs_bases(&bases);
    vcpu_get_state(current, &state);
    guest->entry_va = state.entry_va;
    guest->root_frame = state.root_frame;

    recipe = recipes_find(sampled->recipes, current->domain, state.entry_va);
    if ( recipe && state.root_frame )
        read_task(sampled, staged, recipe, &bases, guest);
}

static uint64_t cf_check resolve(struct ring *ring, const struct staged *staged,
                                 struct guest_context *guest)
{
    struct sampled_cpu *sampled = container_of(ring, struct sampled_cpu, ring);
    const uint64_t now_tsc = rdtsc_ordered();
    const uint64_t time_ns =
        get_s_time_fixed(now_tsc) - tsc_ticks2ns(now_tsc - staged->tsc);

    if ( time_ns >= sampled->shortcuts_end_ns )
    {
        memset(&sampled->shortcuts, 0, sizeof(sampled->shortcuts));
        sampled->shortcuts_end_ns = time_ns + SHORTCUTS_LIFE;
    }

    sampled->stacks.used = 0;
    if ( staged->xen_stack )
        stacks_add_xen(&sampled->stacks, staged->xen_stack);

    if ( vcpu_still_current(staged) && vcpu_domain_readable(current->domain) )
        read_current_guest(sampled, staged, guest);

    guest->stack_slots = sampled->stacks.slots;
    guest->stack_slot_count = sampled->stacks.used;

    return time_ns;
}

static uint64_t cost_tsc(const struct sampled_cpu *sampled)
{
    const struct stage *stages = sampled->ring.stages;

    return sampled->softirq_cost_tsc + ACCESS_ONCE(stages[STAGE_IRQ].cost_tsc) +
           ACCESS_ONCE(stages[STAGE_NMI].cost_tsc);
}

void deliver_charge(struct sampled_cpu *sampled)
{
    throttle_charge(&sampled->throttle, cost_tsc(sampled), rdtsc());
}

void deliver_counts(struct sampled_cpu *sampled, uint32_t ring_state)
{
    const struct timer_source *timer = &sampled->timer_source;

    if ( sampled->has_timer )
        ACCESS_ONCE(sampled->ring.header->counts[timer->event].throttled) =
            timer->throttled;
    nmi_sources_publish(&sampled->nmi, sampled->ring.header);
    ring_publish(&sampled->ring, ring_state, tsc_ticks2ns(cost_tsc(sampled)));
}

static void deliver(struct sampled_cpu *sampled)
{
    const uint64_t start_tsc = rdtsc();
    const uint64_t cost_before_tsc = cost_tsc(sampled);
    uint64_t nested_tsc;

    /* First, so that STOPPED goes out only after the last sample. */
    const uint32_t ring_state = ACCESS_ONCE(sampled->ring_state);

    nmi_sources_enter_softirq(&sampled->nmi);
    ring_produce(&sampled->ring, resolve, NOW());
    nmi_sources_leave_softirq(&sampled->nmi);
    deliver_counts(sampled, ring_state);

    /* Interrupts in between have counted their own time. */
    nested_tsc = cost_tsc(sampled) - cost_before_tsc;
    sampled->softirq_cost_tsc += rdtsc_ordered() - start_tsc - nested_tsc;
    deliver_charge(sampled);
}

static void cf_check on_softirq(void)
{
    struct sampled_cpu *sampled;

    rcu_read_lock(&session_read_lock);
    sampled = session_this_cpu();
    if ( sampled )
        deliver(sampled);
    rcu_read_unlock(&session_read_lock);

    /* With core scheduling the next handler schedules too. */
    nmi_before_scheduling();

    /* Last, since it may switch to another vCPU and never return. */
    next_handler();
}

void deliver_hook(void)
{
    hooks_wrap_softirq(SAMPLER_SOFTIRQ, on_softirq, &next_handler);
}

void deliver_unhook(void)
{
    hooks_unwrap_softirq(SAMPLER_SOFTIRQ, on_softirq, next_handler);
}
