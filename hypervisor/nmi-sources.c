/* SPDX-License-Identifier: GPL-2.0-only */
#include <xen/delay.h>
#include <xen/sched.h>

#include <asm/msr.h>

#include "counter.h"
#include "ibs.h"
#include "nmi-sources.h"
#include "random.h"
#include "vcpu.h"

/* An NMI that was on its way at a stop has arrived by then. */
#define LATE_NMI_US 50

/* More than can truly be on their way. */
#define MOST_EXPECTED (2 * DOMPROF_MAX_EVENTS)

/* A softirq since shows that the CPU has run on; an NMI has only the clock to
 * go by. */
#define EXPIRY_IN_SOFTIRQ_MS 1
#define EXPIRY_IN_NMI_MS     1000

static const struct source_ops *ops_of(const struct domprof_event *event)
{
    switch ( event->source )
    {
    case DOMPROF_SOURCE_IBS_OP:
        return &ibs_op_ops;
    case DOMPROF_SOURCE_IBS_FETCH:
        return &ibs_fetch_ops;
    default:
        return &counter_ops;
    }
}

int nmi_sources_check_event(const struct domprof_event *event)
{
    const struct source_ops *ops = ops_of(event);
    const int rc = ops->check(event);

    if ( rc )
        return rc;
    if ( event->rate_hz )
        return event->period || event->rate_hz > DOMPROF_MAX_RATE_HZ ? -ERANGE
                                                                     : 0;

    return event->period < ops->least_period ||
                   event->period > ops->most_period(event)
               ? -ERANGE
               : 0;
}

void nmi_sources_add(struct nmi_sources *nmi, uint8_t event,
                     const struct domprof_event *config)
{
    struct source *source = &nmi->sources[nmi->count++];

    source->ops = ops_of(config);
    source->config = *config;
    source->event = event;
    source->random = rdtsc();
    pace_init(&source->pace, config, source->ops->least_period,
              source->ops->most_period(config), cpu_khz * 1000);
}

static void expect_nmis(struct nmi_sources *nmi, int count)
{
    ACCESS_ONCE(nmi->expected_since_tsc) = rdtsc();
    if ( ACCESS_ONCE(nmi->expected) < MOST_EXPECTED )
        (void)arch_fetch_and_add(&nmi->expected, count);
}

static void expire_expected_nmis(struct nmi_sources *nmi, unsigned int after_ms)
{
    const int expected = ACCESS_ONCE(nmi->expected);
    const uint64_t since_tsc = ACCESS_ONCE(nmi->expected_since_tsc);

    /* Unless an NMI changes it meanwhile. */
    if ( expected && rdtsc_ordered() - since_tsc > cpu_khz * after_ms )
        (void)cmpxchg(&nmi->expected, expected, 0);
}

int nmi_sources_start(struct nmi_sources *nmi)
{
    if ( nmi->claimed )
        return 0;

    /* Clear, then poll, then enable: or a foreign NMI would find an old Val. */
    for ( ; nmi->claimed < nmi->count; nmi->claimed++ )
    {
        struct source *source = &nmi->sources[nmi->claimed];
        const int rc = source->ops->claim(source);

        if ( rc )
        {
            nmi_sources_stop(nmi);
            return rc;
        }
    }

    barrier();
    ACCESS_ONCE(nmi->polled) = true;
    barrier();

    for ( unsigned int i = 0; i < nmi->count; i++ )
        nmi->sources[i].ops->start(&nmi->sources[i]);

    return 0;
}

void nmi_sources_stop(struct nmi_sources *nmi)
{
    if ( !nmi->claimed )
        return;

    /*
     * From here no NMI restarts a source, so each can raise one more at most.
     * An NMI before `polled` is clear is served, and uses none of those up.
     */
    expect_nmis(nmi, (int)nmi->claimed);
    barrier();
    ACCESS_ONCE(nmi->polled) = false;
    barrier();

    /* Backwards, as each puts back the interrupt routing that it found. */
    while ( nmi->claimed )
    {
        struct source *source = &nmi->sources[--nmi->claimed];

        source->ops->release(source);
    }

    udelay(LATE_NMI_US);
}

void nmi_sources_check(struct nmi_sources *nmi)
{
    bool stalled = false;

    expire_expected_nmis(nmi, EXPIRY_IN_SOFTIRQ_MS);

    for ( unsigned int i = 0; i < nmi->claimed; i++ )
    {
        struct source *source = &nmi->sources[i];

        /* One whose NMI is only on its way loses that sample: harmless, and
         * rare. */
        stalled |= source->ops->is_stalled(source) &&
                   ACCESS_ONCE(source->fired) == source->fired_at_check;
        source->fired_at_check = ACCESS_ONCE(source->fired);
    }

    if ( stalled )
    {
        nmi_sources_stop(nmi);
        nmi_sources_start(nmi);
    }
}

static bool is_counter(const struct source *source)
{
    return source->ops == &counter_ops;
}

/* Outside NMI context too, with interrupts off. */
static uint64_t stable_total(const struct nmi_sources *nmi, unsigned int i)
{
    const struct counter *counter = &nmi->sources[i].counter;
    unsigned int serial;
    uint64_t total;

    do
    {
        serial = ACCESS_ONCE(nmi->serial);
        barrier();
        total = i < nmi->claimed ? counter_total(counter) : counter->total;
        barrier();
    } while ( serial != ACCESS_ONCE(nmi->serial) );

    return total;
}

static void begin_own_work(struct nmi_sources *nmi)
{
    for ( unsigned int i = 0; i < nmi->count; i++ )
        if ( is_counter(&nmi->sources[i]) )
            nmi->sources[i].counter.mark = stable_total(nmi, i);
}

static void end_own_work(struct nmi_sources *nmi)
{
    for ( unsigned int i = 0; i < nmi->count; i++ )
    {
        struct counter *counter = &nmi->sources[i].counter;

        if ( is_counter(&nmi->sources[i]) )
            counter->in_sampler += stable_total(nmi, i) - counter->mark;
    }
}

void nmi_sources_enter_softirq(struct nmi_sources *nmi)
{
    if ( !nmi->count )
        return;

    local_irq_disable();
    ACCESS_ONCE(nmi->in_softirq) = true;
    barrier();
    begin_own_work(nmi);
    local_irq_enable();
}

void nmi_sources_leave_softirq(struct nmi_sources *nmi)
{
    if ( !nmi->count )
        return;

    local_irq_disable();
    expire_expected_nmis(nmi, EXPIRY_IN_SOFTIRQ_MS);
    end_own_work(nmi);
    barrier();
    ACCESS_ONCE(nmi->in_softirq) = false;
    local_irq_enable();
}

/* A counter's longest period is long enough to need no stride. */
static bool is_kept(struct source *source)
{
    return is_counter(source) ||
           !random_below(&source->random, source->pace.stride);
}

static void stage_sample(const struct source *source, struct stage *stage,
                         const union domprof_any_sample *record,
                         const struct cpu_user_regs *regs)
{
    struct staged *staged = stage_begin(stage, source->event);

    if ( !staged )
        return;

    staged->record = *record;
    staged->record.header.event = source->event;
    vcpu_note_interrupted(regs, stage, staged);

    if ( !is_counter(source) )
    {
        const uint64_t pa = ibs_instruction_pa(record);

        staged->record.header.value |= source->pace.stride
                                       << DOMPROF_IBS_STRIDE_SHIFT;
        vcpu_note_exact_ip(domprof_sample_ip(&staged->record),
                           pa ? maddr_to_mfn(pa) : INVALID_MFN, &staged->owner);
    }

    stage_commit(stage);
}

static uint64_t idle_epoch(uint64_t tsc)
{
    return is_idle_vcpu(current)
               ? tsc
               : idle_vcpu[smp_processor_id()]->runstate.state_entry_time;
}

/* Two sources can share one NMI, so each NMI looks at them all. */
static int poll_sources(struct nmi_sources *nmi, struct stage *stage,
                        const struct cpu_user_regs *regs, uint32_t stretch)
{
    const uint64_t tsc = rdtsc();
    const struct pace_clock now = {tsc, idle_epoch(tsc)};
    int fired = 0;

    nmi->serial++;
    if ( !nmi->in_softirq )
        begin_own_work(nmi);

    for ( unsigned int i = 0; i < nmi->count; i++ )
    {
        struct source *source = &nmi->sources[i];
        union domprof_any_sample record;
        const enum poll result = source->ops->poll(source, &record);

        if ( result == POLL_NOTHING )
            continue;

        if ( result == POLL_SAMPLE && is_kept(source) )
        {
            source->throttled += source->pace.throttled;
            stage_sample(source, stage, &record, regs);
        }
        pace_note_interrupt(&source->pace, &now, stretch);
        source->fired++;
        fired++;
    }

    if ( !nmi->in_softirq )
        end_own_work(nmi);

    return fired;
}

bool nmi_sources_serve(struct nmi_sources *nmi, struct stage *stage,
                       const struct cpu_user_regs *regs, bool shared,
                       uint32_t stretch)
{
    const int fired = nmi->polled ? poll_sources(nmi, stage, regs, stretch) : 0;

    /* Each source that fired has an NMI, and this may be one of them. */
    if ( fired > !shared )
        expect_nmis(nmi, fired - !shared);

    if ( fired || shared )
        return !shared;

    expire_expected_nmis(nmi, EXPIRY_IN_NMI_MS);
    if ( !nmi->expected )
        return false;

    nmi->expected--;

    return true;
}

void nmi_sources_publish(const struct nmi_sources *nmi,
                         struct domprof_ring_header *header)
{
    for ( unsigned int i = 0; i < nmi->count; i++ )
    {
        const struct source *source = &nmi->sources[i];
        struct domprof_counts *counts = &header->counts[source->event];

        ACCESS_ONCE(counts->throttled) = source->throttled;
        ACCESS_ONCE(counts->counted) = source->counter.total;
        ACCESS_ONCE(counts->counted_in_sampler) = source->counter.in_sampler;
    }
}
