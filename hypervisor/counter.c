/* SPDX-License-Identifier: GPL-2.0-only */
#include <xen/errno.h>
#include <xen/lib.h>

#include <asm/apic.h>
#include <asm/msr.h>
#include <asm/processor.h>

#include "counter.h"
#include "random.h"
#include "xen-compat.h"

#define SELECT_USER      (1UL << 16)
#define SELECT_KERNEL    (1UL << 17)
#define SELECT_INTERRUPT (1UL << 20)
#define SELECT_ENABLE    (1UL << 22)

/* A counter starts below zero, so it has overflowed once its sign is clear. */
#define VALUE_MASK ((1UL << 48) - 1)
#define VALUE_SIGN (1UL << 47)

#define CPUID_EXTENDED_COUNTERS (1U << 23)
#define LEGACY_COUNTERS         4U
#define EXTENDED_COUNTERS       6U

static bool has_extended_counters;

static uint64_t read_value(const struct counter *counter)
{
    uint64_t value;

    rdmsrl(counter->value_msr, value);

    return value;
}

uint64_t counter_total(const struct counter *counter)
{
    return counter->total +
           ((read_value(counter) - counter->loaded) & VALUE_MASK);
}

static int cf_check check(const struct domprof_event *event)
{
    if ( event->flags || event->latency_cycles ||
         (event->selector & ~DOMPROF_SELECTOR_BITS) )
        return -EINVAL;

    /* Before family 10h, a selector's high bits would fault. */
    if ( !(boot_cpu_data.x86_vendor & (X86_VENDOR_AMD | X86_VENDOR_HYGON)) ||
         boot_cpu_data.x86 < 0x10 )
        return -EOPNOTSUPP;

    /* Even in mode "off": dom0 can turn it on at any time. */
    if ( opt_vpmu_enabled )
        return DOMPROF_REFUSED_VPMU;

    has_extended_counters = cpuid_ecx(0x80000001) & CPUID_EXTENDED_COUNTERS;

    return 0;
}

static uint32_t cf_check most_period(const struct domprof_event *event)
{
    return DOMPROF_MAX_COUNTER_PERIOD;
}

/* One that is enabled is the watchdog's, the firmware's, or ours already. */
static bool find_free_counter(struct counter *counter)
{
    const bool extended = has_extended_counters;

    for ( unsigned int i = 0;
          i < (extended ? EXTENDED_COUNTERS : LEGACY_COUNTERS); i++ )
    {
        uint64_t select;

        counter->select_msr =
            extended ? MSR_AMD_FAM15H_EVNTSEL0 + 2 * i : MSR_K7_EVNTSEL0 + i;
        counter->value_msr =
            extended ? MSR_AMD_FAM15H_PERFCTR0 + 2 * i : MSR_K7_PERFCTR0 + i;
        if ( !rdmsr_safe(counter->select_msr, select) &&
             !(select & SELECT_ENABLE) )
            return true;
    }

    return false;
}

static int cf_check claim(struct source *source)
{
    struct counter *counter = &source->counter;

    if ( !find_free_counter(counter) )
        return DOMPROF_REFUSED_NO_COUNTER;

    /* Enabled, it is taken. It counts in no mode yet, and has not overflowed.
     */
    counter->loaded = VALUE_SIGN;
    wrmsrl(counter->value_msr, counter->loaded);
    wrmsrl(counter->select_msr, SELECT_ENABLE);

    counter->saved_lvt = apic_read(APIC_LVTPC);
    apic_write(APIC_LVTPC, APIC_DM_NMI);

    return 0;
}

static void load(struct source *source)
{
    struct counter *counter = &source->counter;
    const uint32_t period = source->pace.period;

    /* Within a 32nd of the period, so that it does not keep step with a loop.
     */
    const uint64_t length = (uint64_t)period - period / 32 +
                            random_below(&source->random, period / 16);

    counter->total = counter_total(counter);
    counter->loaded = -length & VALUE_MASK;
    wrmsrl(counter->value_msr, counter->loaded);
}

static void cf_check start_counter(struct source *source)
{
    load(source);
    wrmsrl(source->counter.select_msr, source->config.selector | SELECT_USER |
                                           SELECT_KERNEL | SELECT_INTERRUPT |
                                           SELECT_ENABLE);
}

static void cf_check release(struct source *source)
{
    struct counter *counter = &source->counter;

    wrmsrl(counter->select_msr, 0);
    counter->total = counter_total(counter);
    wrmsrl(counter->value_msr, 0);
    apic_write(APIC_LVTPC, counter->saved_lvt);
}

static enum poll cf_check poll(struct source *source,
                               union domprof_any_sample *record)
{
    struct counter *counter = &source->counter;
    int64_t weight;

    if ( read_value(counter) & VALUE_SIGN )
        return POLL_NOTHING;
    load(source);

    /* Up to where this handler began, and without the handlers before it. */
    weight = (int64_t)(counter->mark - counter->in_sampler - counter->weighed);
    weight = weight < 1 ? 1 : min_t(int64_t, weight, UINT_MAX);
    counter->weighed += weight;

    record->header = (struct domprof_record){
        .type = DOMPROF_RECORD_SAMPLE,
        .slots = DOMPROF_SLOTS(record->sample),
        .value = weight,
    };

    return POLL_SAMPLE;
}

static bool cf_check is_stalled(const struct source *source)
{
    return !(read_value(&source->counter) & VALUE_SIGN);
}

const struct source_ops counter_ops = {
    .least_period = DOMPROF_MIN_COUNTER_PERIOD,
    .most_period = most_period,
    .check = check,
    .claim = claim,
    .start = start_counter,
    .release = release,
    .poll = poll,
    .is_stalled = is_stalled,
};
