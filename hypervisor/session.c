/* SPDX-License-Identifier: GPL-2.0-only */
#include <xen/cpu.h>
#include <xen/cpumask.h>
#include <xen/nospec.h>
#include <xen/numa.h>
#include <xen/smp.h>

#include "deliver.h"
#include "session.h"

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

static int check_config(const struct domprof_open *open)
{
    const struct domprof_event *event = &open->events[0];

    if ( !open->ring_pages || open->ring_pages > DOMPROF_MAX_RING_PAGES ||
         (open->ring_pages & (open->ring_pages - 1)) )
        return -EINVAL;

    if ( open->event_count != 1 || event->source != DOMPROF_SOURCE_TIMER ||
         event->pad )
        return -EINVAL;

    if ( event->period < DOMPROF_MIN_TIMER_PERIOD_NS ||
         event->period > DOMPROF_MAX_TIMER_PERIOD_NS )
        return -ERANGE;

    return 0;
}

int session_open(const struct domprof_open *open)
{
    struct session *new;
    int rc = check_config(open);

    if ( rc )
        return rc;
    if ( session )
        return -EBUSY;
    if ( !layouts_match() )
        return -ENOEXEC;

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

/* The next three run on the sampled CPU, with interrupts off. */
static void cf_check start_this_cpu(void *unused)
{
    struct sampled_cpu *sampled = session_this_cpu();

    sampled->sampling = true;
    timer_source_start(&sampled->timer_source);
    set_timer(&sampled->check_timer, NOW() + CHECK_PERIOD);
}

static void cf_check stop_this_cpu(void *unused)
{
    struct sampled_cpu *sampled = session_this_cpu();

    sampled->sampling = false;
    timer_source_stop(&sampled->timer_source);

    sampled->ring_state = DOMPROF_RING_STOPPED;
    raise_softirq(SAMPLER_SOFTIRQ);
}

static void cf_check wait_for_handlers(void *unused)
{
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
    {
        if ( shared_pages_mapped(&sampled->pages) )
            timer_source_check(&sampled->timer_source);
        else
            stop_this_cpu(NULL);
    }
    local_irq_enable();
}

static void cf_check free_cpu(struct rcu_head *rcu)
{
    struct sampled_cpu *sampled = container_of(rcu, struct sampled_cpu, rcu);

    if ( sampled->ring.header )
        deliver_counts(sampled, DOMPROF_RING_CLOSED);
    shared_pages_free(&sampled->pages);
    xfree(sampled);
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
    timer_source_init(&sampled->timer_source, cpu, 0,
                      session->config.events[0].period);
    init_timer(&sampled->check_timer, check_cpu, sampled, cpu);

    cpumask_set_cpu(cpu, &session->cpus);
    rcu_assign_pointer(sampled_cpus[cpu], sampled);
    *pages = &sampled->pages;

    return 0;
}

/* No CPU goes offline meanwhile: that needs this one to be idle. */
static void on_sampled_cpus(void (*function)(void *))
{
    cpumask_t online;

    cpumask_and(&online, &session->cpus, &cpu_online_map);
    on_selected_cpus(&online, function, NULL, 1);
}

int session_start(void)
{
    if ( !session || session->phase != PHASE_OPEN )
        return -EINVAL;

    session->phase = PHASE_STARTED;
    on_sampled_cpus(start_this_cpu);

    return 0;
}

int session_stop(void)
{
    unsigned int cpu;

    if ( !session )
        return -EINVAL;

    session->phase = PHASE_STOPPED;
    on_sampled_cpus(stop_this_cpu);

    /* Those that are offline must not start again when they come back. */
    for_each_cpu (cpu, &session->cpus)
        ACCESS_ONCE(sampled_cpus[cpu]->sampling) = false;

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
}

int session_set_recipe(const struct domprof_set_recipe *set)
{
    return session ? recipes_set(session->recipes, set) : -EINVAL;
}
