/* SPDX-License-Identifier: GPL-2.0-only */
#include <xen/cpu.h>
#include <xen/cpumask.h>
#include <xen/nospec.h>
#include <xen/numa.h>
#include <xen/smp.h>
#include <xen/vmap.h>

#include "deliver.h"
#include "hooks.h"
#include "nmi.h"
#include "session.h"
#include "xen-compat.h"

#define CHECK_PERIOD MILLISECS(100)

enum phase {
    PHASE_OPEN,
    PHASE_STARTED,
    PHASE_STOPPED,
};

struct session {
    enum phase phase;
    struct domprof_open config;
    cpumask_t cpus;
    struct recipes *recipes;
    struct rcu_head rcu;
};

static struct session *session;

/* A payload cannot have per-CPU variables. */
static struct sampled_cpu *sampled_cpus[NR_CPUS];

struct sampled_cpu *session_this_cpu(void)
{
    return ACCESS_ONCE(sampled_cpus[smp_processor_id()]);
}

/* A wrong struct layout would corrupt the host: look at what must hold. */
static bool layouts_match(void)
{
    const struct vcpu *v = current;
    const struct vcpu *idle = idle_vcpu[smp_processor_id()];

    return v->processor == smp_processor_id() &&
           v->runstate.state == RUNSTATE_running &&
           v->vcpu_id < v->domain->max_vcpus &&
           v->domain->vcpu[v->vcpu_id] == v &&
           idle->vcpu_id == smp_processor_id() &&
           idle->domain->domain_id == DOMID_IDLE &&
           dom_xen->domain_id == DOMID_XEN;
}

static int check_timer_event(const struct domprof_event *event)
{
    if ( event->flags || event->rate_hz || event->latency_cycles ||
         event->selector )
        return -EINVAL;

    return event->period < DOMPROF_MIN_TIMER_PERIOD_NS ||
                   event->period > DOMPROF_MAX_TIMER_PERIOD_NS
               ? -ERANGE
               : 0;
}

static int check_config(const struct domprof_open *open)
{
    unsigned int seen = 0;
    int rc = 0;

    if ( !open->ring_pages || open->ring_pages > DOMPROF_MAX_RING_PAGES ||
         (open->ring_pages & (open->ring_pages - 1)) || !open->event_count ||
         open->event_count > DOMPROF_MAX_EVENTS || !open->cost_permille ||
         open->cost_permille > DOMPROF_MAX_COST_PERMILLE ||
         open->user_stack_bytes > DOMPROF_MAX_STACK_BYTES )
        return -EINVAL;

    for ( unsigned int i = 0; !rc && i < open->event_count; i++ )
    {
        const struct domprof_event *event = &open->events[i];

        if ( event->pad || event->source > DOMPROF_SOURCE_IBS_FETCH ||
             (seen & 1U << event->source) )
            return -EINVAL;
        if ( event->source != DOMPROF_SOURCE_COUNTER )
            seen |= 1U << event->source;

        if ( event->source == DOMPROF_SOURCE_TIMER )
            rc = check_timer_event(event);
        else
            rc = nmi_is_hooked() ? nmi_sources_check_event(event)
                                 : DOMPROF_REFUSED_NMI_IN_USE;
    }

    return rc;
}

static int create_session(const struct domprof_open *open)
{
    struct session *new;
    int rc;

    if ( !layouts_match() )
        return DOMPROF_REFUSED_LAYOUT;

    rc = check_config(open);
    if ( rc )
        return rc;

    new = xzalloc(struct session);
    if ( !new )
        return -ENOMEM;

    new->config = *open;
    new->recipes = recipes_new();
    if ( !new->recipes )
    {
        xfree(new);
        return -ENOMEM;
    }
    session = new;

    return 0;
}

int session_open(const struct domprof_open *open)
{
    int rc;

    if ( session )
        return -EBUSY;

    hooks_install();
    rc = create_session(open);
    if ( rc && SAMPLER_IS_BUILT_IN )
        hooks_remove();

    return rc;
}

/* The next three run on the sampled CPU, with interrupts off. */
static void cf_check start_this_cpu(void *result)
{
    struct sampled_cpu *sampled = session_this_cpu();
    const int rc = nmi_must_rest() ? 0 : nmi_sources_start(&sampled->nmi);

    if ( rc )
    {
        write_atomic((int *)result, rc);
        return;
    }

    sampled->sampling = true;
    if ( sampled->has_timer )
        timer_source_start(&sampled->timer_source);
    set_timer(&sampled->check_timer, NOW() + CHECK_PERIOD);
}

static void cf_check stop_this_cpu(void *unused)
{
    struct sampled_cpu *sampled = session_this_cpu();

    sampled->sampling = false;
    nmi_sources_stop(&sampled->nmi);
    if ( sampled->has_timer )
        timer_source_stop(&sampled->timer_source);

    sampled->ring_state = DOMPROF_RING_STOPPED;
    raise_softirq(SAMPLER_SOFTIRQ);
}

static void cf_check wait_for_handlers(void *unused)
{
}

static void check_this_cpu(struct sampled_cpu *sampled)
{
    if ( !shared_pages_mapped(&sampled->pages) )
    {
        stop_this_cpu(NULL);
        return;
    }

    /* NMIs that a filter rejects cost too, and raise no softirq. */
    deliver_charge(sampled);

    hooks_install();
    if ( nmi_must_rest() )
        nmi_sources_stop(&sampled->nmi);
    else
        nmi_sources_check(&sampled->nmi);

    /* Its handler ends a rest, even if the scheduler never runs. */
    if ( sampled->nmi.claimed < sampled->nmi.count )
        raise_softirq(SAMPLER_SOFTIRQ);

    if ( sampled->has_timer )
        timer_source_check(&sampled->timer_source);
}

static void cf_check check_cpu(void *data)
{
    struct sampled_cpu *sampled = data;

    if ( !ACCESS_ONCE(sampled->sampling) )
        return;

    set_timer(&sampled->check_timer, NOW() + CHECK_PERIOD);

    /* Taking a CPU offline moves its timers. Send them home when it is back. */
    if ( sampled->cpu != smp_processor_id() )
    {
        if ( cpu_online(sampled->cpu) )
            migrate_timer(&sampled->check_timer, sampled->cpu);
        return;
    }

    local_irq_disable();
    if ( session_this_cpu() == sampled && sampled->sampling )
        check_this_cpu(sampled);
    local_irq_enable();
}

static void cf_check free_cpu(struct rcu_head *rcu)
{
    struct sampled_cpu *sampled = container_of(rcu, struct sampled_cpu, rcu);

    if ( sampled->ring.header )
        deliver_counts(sampled, DOMPROF_RING_CLOSED);
    shared_pages_free(&sampled->pages);
    vfree(sampled->stack_memory);
    xfree(sampled);
}

static int add_stack_memory(struct sampled_cpu *sampled)
{
    struct {
        struct xen_stack staged[STAGE_LEVELS][STAGE_XEN_STACKS];
        uint64_t slots[STACKS_MAX_SLOTS];
    } *memory = vzalloc(sizeof(*memory));

    if ( !memory )
        return -ENOMEM;

    sampled->stack_memory = memory;
    sampled->stacks.slots = memory->slots;
    sampled->stacks.user_bytes = session->config.user_stack_bytes;
    for ( unsigned int level = 0; level < STAGE_LEVELS; level++ )
        sampled->ring.stages[level].xen_stacks = memory->staged[level];

    return 0;
}

static void add_sources(struct sampled_cpu *sampled)
{
    for ( unsigned int i = 0; i < session->config.event_count; i++ )
    {
        const struct domprof_event *event = &session->config.events[i];

        if ( event->source != DOMPROF_SOURCE_TIMER )
        {
            nmi_sources_add(&sampled->nmi, i, event);
            continue;
        }

        sampled->has_timer = true;
        timer_source_init(&sampled->timer_source, sampled->cpu, i,
                          event->period, &sampled->throttle);
    }
}

int session_add_cpu(unsigned int cpu, const struct shared_pages **pages)
{
    struct sampled_cpu *sampled;
    struct ring *ring;
    int rc;

    if ( !session || session->phase != PHASE_OPEN )
        return -EINVAL;
    if ( cpu >= nr_cpu_ids || !cpu_online(cpu) )
        return -ENODEV;
    cpu = array_index_nospec(cpu, NR_CPUS);
    if ( sampled_cpus[cpu] )
        return -EEXIST;

    sampled = xzalloc(struct sampled_cpu);
    if ( !sampled )
        return -ENOMEM;

    rc = shared_pages_alloc(&sampled->pages, 1 + session->config.ring_pages,
                            cpu_to_node(cpu));
    if ( !rc && session->config.user_stack_bytes )
        rc = add_stack_memory(sampled);
    if ( rc )
    {
        free_cpu(&sampled->rcu);
        return rc;
    }

    ring = &sampled->ring;
    ring->header = sampled->pages.va;
    ring->slots = sampled->pages.va + PAGE_SIZE;
    ring->slot_count =
        session->config.ring_pages * (PAGE_SIZE / DOMPROF_SLOT_BYTES);
    ring->event_count = session->config.event_count;

    sampled->cpu = cpu;
    sampled->recipes = session->recipes;
    throttle_init(&sampled->throttle, session->config.cost_permille,
                  cpu_khz * 1000);
    sampled->rests = sampled->throttle;
    add_sources(sampled);
    init_timer(&sampled->check_timer, check_cpu, sampled, cpu);

    cpumask_or(&session->cpus, &session->cpus, cpumask_of(cpu));
    rcu_assign_pointer(sampled_cpus[cpu], sampled);
    *pages = &sampled->pages;

    return 0;
}

/* No CPU goes offline meanwhile: that needs this one to be idle. */
static void on_sampled_cpus(void (*function)(void *), void *argument)
{
    cpumask_t online;

    cpumask_and(&online, &session->cpus, &cpu_online_map);
    on_selected_cpus(&online, function, argument, 1);
}

int session_start(void)
{
    int rc = 0;

    if ( !session || session->phase != PHASE_OPEN )
        return -EINVAL;

    session->phase = PHASE_STARTED;
    on_sampled_cpus(start_this_cpu, &rc);
    if ( rc )
        session_stop();

    return rc;
}

int session_stop(void)
{
    unsigned int cpu;

    if ( !session )
        return -EINVAL;

    session->phase = PHASE_STOPPED;

    /* First: a CPU that is offline, or just coming back, must not restart. */
    for_each_cpu (cpu, &session->cpus)
        ACCESS_ONCE(sampled_cpus[cpu]->sampling) = false;
    smp_mb();
    on_sampled_cpus(stop_this_cpu, NULL);

    /* Those that were offline have missed that. */
    for_each_cpu (cpu, &session->cpus)
        if ( sampled_cpus[cpu]->has_timer )
            timer_source_stop(&sampled_cpus[cpu]->timer_source);

    return 0;
}

static void cf_check free_session(struct rcu_head *rcu)
{
    struct session *old = container_of(rcu, struct session, rcu);

    recipes_free(old->recipes);
    xfree(old);
}

/*
 * The RCU callbacks are code of this payload. Unloading it waits for them with
 * rcu_barrier(), but only after dropping its exception tables.
 */
void session_abandon(void)
{
    unsigned int cpu;

    if ( !session )
        return;

    for_each_cpu (cpu, &session->cpus)
    {
        struct sampled_cpu *sampled = sampled_cpus[cpu];

        kill_timer(&sampled->check_timer);
        if ( sampled->has_timer )
            timer_source_destroy(&sampled->timer_source);
        ACCESS_ONCE(sampled_cpus[cpu]) = NULL;

        /* Until this hypercall or hook ends, no grace period can. */
        call_rcu(&sampled->rcu, free_cpu);
    }

    call_rcu(&session->rcu, free_session);
    session = NULL;
}

void session_close(void)
{
    if ( !session )
        return;

    session_stop();
    session_abandon();

    /* RCU does not wait for an interrupt handler on a sleeping CPU. */
    on_each_cpu(wait_for_handlers, NULL, 1);

    if ( SAMPLER_IS_BUILT_IN )
        hooks_remove();
}

bool session_has_nmi_sources(void)
{
    unsigned int cpu;

    if ( session )
        for_each_cpu (cpu, &session->cpus)
            if ( sampled_cpus[cpu]->nmi.count )
                return true;

    return false;
}

void session_get_status(struct domprof_status *status)
{
    unsigned int cpu;

    *status = (struct domprof_status){.has_session = session != NULL};
    if ( !session )
        return;

    for_each_cpu (cpu, &session->cpus)
    {
        const struct sampled_cpu *sampled = sampled_cpus[cpu];

        status->sampling_cpus +=
            ACCESS_ONCE(sampled->sampling) && cpu_online(cpu);
        for ( unsigned int i = 0; i < session->config.event_count; i++ )
            status->taken += ring_taken(&sampled->ring, i);
    }
}

struct recipes *session_recipes(void)
{
    return session ? session->recipes : NULL;
}
