/* SPDX-License-Identifier: GPL-2.0-only */
#include <asm/msr.h>

#include "hooks.h"
#include "random.h"
#include "session.h"
#include "vcpu.h"
#include "xen-compat.h"

#define RETRY_DELAY MICROSECS(20)

static apic_handler_t *next_handler;

/*
 * One sample in each period keeps the rate exact. Its place there is random, so
 * that it does not keep step with a guest's tick, and in the first half, so
 * that it does not land in the handling of the one before. When throttled, each
 * period of a stretch has the same chance, so that weighting by it leaves no
 * bias.
 */
static void arm(struct timer_source *source, uint32_t stretch, s_time_t now_ns)
{
    source->stretch = stretch;
    source->deadline_ns =
        source->stretch_end_ns +
        random_below(&source->random, source->stretch) * source->period_ns +
        random_below(&source->random, source->period_ns / 2);
    source->stretch_end_ns += source->stretch * source->period_ns;

    if ( source->deadline_ns <= now_ns )
    {
        const s_time_t missed_ns =
            ((now_ns - source->deadline_ns) / source->period_ns + 1) *
            source->period_ns;

        source->stretch_end_ns += missed_ns;
        source->deadline_ns += missed_ns;
    }

    set_timer(&source->timer, source->deadline_ns);
}

static void take_sample(struct timer_source *source, struct stage *stage,
                        const struct cpu_user_regs *regs, s_time_t now_ns)
{
    const uint64_t start_tsc = rdtsc();
    struct staged *staged = stage_begin(stage, source->event);

    source->throttled += source->stretch > 1;

    if ( staged )
    {
        staged->record.header = (struct domprof_record){
            .type = DOMPROF_RECORD_SAMPLE,
            .slots = DOMPROF_SLOTS(staged->record.sample),
            .event = source->event,
            .value = source->stretch,
        };
        vcpu_note_interrupted(regs, stage, staged);
        stage_commit(stage);
    }

    /*
     * Here and not when the timer expires, so that Xen programs the APIC once.
     * The last sample has had its time to be paid for.
     */
    arm(source,
        throttle_stretch(source->throttle,
                         source->period_ns * cpu_khz / MILLISECS(1), start_tsc),
        now_ns);

    raise_softirq(SAMPLER_SOFTIRQ);
    stage->cost_tsc += rdtsc() - start_tsc;
}

/* Not after its CPU has been offline, until timer_source_check(). */
static bool is_at_home(const struct timer_source *source)
{
    return read_atomic(&source->timer.cpu) == source->cpu;
}

static void cf_check on_apic_timer(APIC_HANDLER_PARAMETERS)
{
    struct sampled_cpu *sampled = session_this_cpu();

    if ( sampled && sampled->timer_source.running &&
         is_at_home(&sampled->timer_source) )
    {
        const s_time_t now_ns = NOW();

        if ( now_ns >= sampled->timer_source.deadline_ns )
            take_sample(&sampled->timer_source,
                        &sampled->ring.stages[STAGE_IRQ], APIC_HANDLER_FRAME,
                        now_ns);
    }

    next_handler(APIC_HANDLER_ARGUMENTS);
}

/* Xen has found the timer expired without an interrupt: ask for one. */
static void cf_check on_expiry(void *data)
{
    struct timer_source *source = data;

    /* The CPU went offline; timer_source_check() takes it from here. */
    if ( source->cpu != smp_processor_id() )
        return;

    local_irq_disable();
    if ( source->running )
    {
        const s_time_t soon_ns = NOW() + RETRY_DELAY;

        set_timer(&source->timer, soon_ns > source->deadline_ns
                                      ? soon_ns
                                      : source->deadline_ns);
    }
    local_irq_enable();
}

void timer_source_init(struct timer_source *source, unsigned int cpu,
                       uint8_t event, s_time_t period_ns,
                       const struct throttle *throttle)
{
    source->cpu = cpu;
    source->event = event;
    source->period_ns = period_ns;
    source->throttle = throttle;
    source->random = rdtsc();
    init_timer(&source->timer, on_expiry, source, cpu);
}

void timer_source_destroy(struct timer_source *source)
{
    kill_timer(&source->timer);
}

void timer_source_start(struct timer_source *source)
{
    source->running = true;
    source->stretch_end_ns = NOW();
    arm(source, 1, source->stretch_end_ns);
}

void timer_source_stop(struct timer_source *source)
{
    source->running = false;
    stop_timer(&source->timer);
}

void timer_source_check(struct timer_source *source)
{
    if ( is_at_home(source) )
        return;

    migrate_timer(&source->timer, source->cpu);
    timer_source_start(source);
}

void timer_source_hook(void)
{
    apic_handler_t *handler =
        ACCESS_ONCE(direct_apic_vector[LOCAL_TIMER_VECTOR]);

    if ( !hooks_may_wrap(handler, on_apic_timer, next_handler) )
        return;

    next_handler = handler;
    smp_wmb();
    ACCESS_ONCE(direct_apic_vector[LOCAL_TIMER_VECTOR]) = on_apic_timer;
}

void timer_source_unhook(void)
{
    (void)cmpxchg(&direct_apic_vector[LOCAL_TIMER_VECTOR], on_apic_timer,
                  next_handler);
}
