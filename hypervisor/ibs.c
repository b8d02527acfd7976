/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A unit runs while En is set and Val is clear. On a sample it fills its
 * registers, sets Val and stops, until its control register is written anew.
 * Registers are stored raw: which fields are valid is for the reader to say.
 */
#include <xen/errno.h>
#include <xen/types.h>

#include <asm/msr.h>

#include <domprof-ibs.h>

#include "ibs.h"
#include "random.h"

#define MSR_FETCH_CTL        0xc0011030U
#define MSR_FETCH_LINEAR     0xc0011031U
#define MSR_FETCH_PHYSICAL   0xc0011032U
#define MSR_OP_CTL           0xc0011033U
#define MSR_OP_RIP           0xc0011034U
#define MSR_OP_DATA          0xc0011035U
#define MSR_OP_DATA2         0xc0011036U
#define MSR_OP_DATA3         0xc0011037U
#define MSR_OP_DC_LINEAR     0xc0011038U
#define MSR_OP_DC_PHYSICAL   0xc0011039U
#define MSR_OP_BRANCH_TARGET 0xc001103bU
#define MSR_FETCH_EXTD_CTL   0xc001103cU
#define MSR_OP_DATA4         0xc001103dU
#define MSR_OP_CTL2          0xc001103eU
#define MSR_FETCH_CTL2       0xc001103fU

#define FETCH_LATENCY(ctl)   ((uint16_t)((ctl) >> 32))
#define FETCH_EN             (1UL << 48)
#define FETCH_VAL            (1UL << 49)
#define FETCH_PHYSICAL_VALID (1UL << 52)
#define FETCH_RAND_EN        (1UL << 57)
#define FETCH_L3_MISS_ONLY   (1UL << 59)

#define OP_L3_MISS_ONLY  (1UL << 16)
#define OP_EN            (1UL << 17)
#define OP_VAL           (1UL << 18)
#define OP_COUNT_OPS     (1UL << 19)
#define OP_PERIOD_HIGH   0x7f00000U
#define OP_COUNTER_SHIFT 32
#define OP_LATENCY_SHIFT 59
#define OP_LATENCY_EN    (1UL << 63)

#define DATA_RIP_INVALID     (1UL << 38)
#define DATA3_LOAD           (1UL << 0)
#define DATA3_MISS           (1UL << 7)
#define DATA3_UNCACHEABLE    (1UL << 14) /* Voids the miss and its latency. */
#define DATA3_LATENCY(data3) ((uint16_t)((data3) >> 32))

#define CTL2_DISABLE             1U
#define CTL2_FETCH_LATENCY_SHIFT 1

#define OP_COUNTER_JITTER 128U

struct unit {
    unsigned int ctl_msr, ctl2_msr;
    uint64_t enable, valid;
};

static const struct unit op_unit = {MSR_OP_CTL, MSR_OP_CTL2, OP_EN, OP_VAL};
static const struct unit fetch_unit = {MSR_FETCH_CTL, MSR_FETCH_CTL2, FETCH_EN,
                                       FETCH_VAL};

static bool has(uint32_t caps)
{
    return (ibs_processor.caps & caps) == caps;
}

static bool is_model(unsigned int family, unsigned int first, unsigned int last)
{
    return ibs_processor.family == family && ibs_processor.model >= first &&
           ibs_processor.model <= last;
}

static uint64_t read_msr(unsigned int msr)
{
    uint64_t value;

    rdmsrl(msr, value);

    return value;
}

static uint64_t read_msr_if(uint32_t cap, unsigned int msr)
{
    return has(cap) ? read_msr(msr) : 0;
}

static const struct unit *unit_of(const struct source *source)
{
    return source->config.source == DOMPROF_SOURCE_IBS_OP ? &op_unit
                                                          : &fetch_unit;
}

static void arm(const struct unit *unit, uint64_t ctl, uint64_t ctl2)
{
    if ( has(IBS_CAP_DISABLE) )
        wrmsrl(unit->ctl2_msr, ctl2 | CTL2_DISABLE);
    wrmsrl(unit->ctl_msr, ctl | unit->enable);
    if ( has(IBS_CAP_DISABLE) || ctl2 )
        wrmsrl(unit->ctl2_msr, ctl2);
}

static void clear(const struct source *source)
{
    const struct unit *unit = unit_of(source);

    if ( has(IBS_CAP_DISABLE) )
        wrmsrl(unit->ctl2_msr, CTL2_DISABLE);

    /* Erratum 420: without this step an interrupt can stay pending for good. */
    if ( ibs_processor.family == 0x10 &&
         (read_msr(unit->ctl_msr) & unit->enable) )
        wrmsrl(unit->ctl_msr, unit->enable);
    wrmsrl(unit->ctl_msr, 0);

    if ( has(IBS_CAP_DISABLE) ||
         (unit == &fetch_unit && has(IBS_CAP_FETCH_LATENCY)) )
        wrmsrl(unit->ctl2_msr, 0);
}

static int cf_check claim(struct source *source)
{
    const int rc = ibs_platform_route();

    if ( !rc )
        clear(source);

    return rc;
}

static void cf_check release(struct source *source)
{
    clear(source);
    ibs_platform_unroute();
}

static bool cf_check is_stalled(const struct source *source)
{
    const struct unit *unit = unit_of(source);

    return (read_msr(unit->ctl_msr) & (unit->enable | unit->valid)) !=
           unit->enable;
}

static int check_unit(const struct domprof_event *event, uint32_t caps,
                      uint32_t allowed_flags, uint32_t most_latency_cycles)
{
    const int rc = ibs_platform_probe();

    if ( rc )
        return rc;
    if ( event->selector || (event->flags & ~allowed_flags) ||
         event->period % 16 || event->latency_cycles > most_latency_cycles ||
         event->latency_cycles % DOMPROF_LATENCY_STEP_CYCLES )
        return -EINVAL;

    if ( event->flags & DOMPROF_EVENT_COUNT_OPS )
        caps |= IBS_CAP_COUNT_OPS;
    if ( event->flags & DOMPROF_EVENT_L3_MISS_ONLY )
        caps |= IBS_CAP_ZEN4;

    return has(caps) ? 0 : -EOPNOTSUPP;
}

static int cf_check check_op(const struct domprof_event *event)
{
    return check_unit(
        event, IBS_CAP_OP | (event->latency_cycles ? IBS_CAP_LOAD_LATENCY : 0),
        DOMPROF_EVENT_COUNT_OPS | DOMPROF_EVENT_L3_MISS_ONLY,
        DOMPROF_MAX_LOAD_LATENCY_CYCLES);
}

static int cf_check check_fetch(const struct domprof_event *event)
{
    return check_unit(event,
                      IBS_CAP_FETCH |
                          (event->latency_cycles ? IBS_CAP_FETCH_LATENCY : 0),
                      DOMPROF_EVENT_NO_RANDOM | DOMPROF_EVENT_L3_MISS_ONLY,
                      DOMPROF_MAX_FETCH_LATENCY_CYCLES);
}

static uint32_t cf_check most_period(const struct domprof_event *event)
{
    return event->source == DOMPROF_SOURCE_IBS_OP && has(IBS_CAP_LONG_OP_PERIOD)
               ? DOMPROF_MAX_IBS_OP_PERIOD
               : DOMPROF_MAX_IBS_PERIOD;
}

static void cf_check start_op(struct source *source)
{
    const struct domprof_event *config = &source->config;
    const uint32_t period = source->pace.period;
    uint64_t ctl = (period >> 4 & 0xffff) | (period & OP_PERIOD_HIGH);

    if ( config->flags & DOMPROF_EVENT_COUNT_OPS )
        ctl |= OP_COUNT_OPS;
    if ( config->flags & DOMPROF_EVENT_L3_MISS_ONLY )
        ctl |= OP_L3_MISS_ONLY;

    if ( config->latency_cycles )
    {
        const uint64_t steps =
            config->latency_cycles / DOMPROF_LATENCY_STEP_CYCLES;

        ctl |= OP_LATENCY_EN | (steps - 1) << OP_LATENCY_SHIFT;

        /* Zen 5 filters by latency only among L3 misses. */
        if ( !has(IBS_CAP_DISABLE) )
            ctl |= OP_L3_MISS_ONLY;
    }

    /* So that the period does not keep step with a loop. */
    if ( has(IBS_CAP_OP_COUNTER) )
        ctl |= (uint64_t)random_below(&source->random, OP_COUNTER_JITTER)
               << OP_COUNTER_SHIFT;

    /* Erratum 718: some of its bits stick. */
    if ( is_model(0x15, 0x00, 0x1f) )
        wrmsrl(MSR_OP_DATA3, 0);

    arm(&op_unit, ctl, 0);
}

/* The counter starts from zero, so erratum 719, which stops others, is moot. */
static void cf_check start_fetch(struct source *source)
{
    const struct domprof_event *config = &source->config;
    uint64_t ctl = source->pace.period >> 4;

    if ( !(config->flags & DOMPROF_EVENT_NO_RANDOM) )
        ctl |= FETCH_RAND_EN;
    if ( config->flags & DOMPROF_EVENT_L3_MISS_ONLY )
        ctl |= FETCH_L3_MISS_ONLY;

    /* These reset the counter only when En goes from 0 to 1. */
    if ( ibs_processor.family >= 0x16 && ibs_processor.family <= 0x18 )
        wrmsrl(MSR_FETCH_CTL, ctl);

    arm(&fetch_unit, ctl,
        config->latency_cycles / DOMPROF_LATENCY_STEP_CYCLES
            << CTL2_FETCH_LATENCY_SHIFT);
}

/* The hardware's filter lets other ops through as well. */
static bool is_slow_load(uint64_t data3, uint32_t latency_cycles)
{
    return (data3 & DATA3_LOAD) && (data3 & DATA3_MISS) &&
           !(data3 & DATA3_UNCACHEABLE) &&
           DATA3_LATENCY(data3) > latency_cycles;
}

static enum poll cf_check poll_op(struct source *source,
                                  union domprof_any_sample *record)
{
    const uint32_t latency_cycles = source->config.latency_cycles;
    struct domprof_ibs_op_record *op = &record->op;

    op->ctl = read_msr(MSR_OP_CTL);
    if ( !(op->ctl & OP_VAL) )
        return POLL_NOTHING;

    op->rip = read_msr(MSR_OP_RIP);
    op->data = read_msr(MSR_OP_DATA);
    op->data2 = read_msr(MSR_OP_DATA2);
    op->data3 = read_msr(MSR_OP_DATA3);
    op->dc_linear = read_msr(MSR_OP_DC_LINEAR);
    op->dc_physical = read_msr(MSR_OP_DC_PHYSICAL);
    op->branch_target =
        read_msr_if(IBS_CAP_BRANCH_TARGET, MSR_OP_BRANCH_TARGET);
    record->header = (struct domprof_record){
        .type = DOMPROF_RECORD_IBS_OP,
        .slots = DOMPROF_SLOTS(*op),
        .value = (uint16_t)read_msr_if(IBS_CAP_OP_DATA4, MSR_OP_DATA4),
    };
    if ( has(IBS_CAP_RIP_INVALID) && (op->data & DATA_RIP_INVALID) )
        record->header.value |= DOMPROF_OP_AT_FRAME;

    start_op(source);

    return !latency_cycles || is_slow_load(op->data3, latency_cycles)
               ? POLL_SAMPLE
               : POLL_REJECTED;
}

static enum poll cf_check poll_fetch(struct source *source,
                                     union domprof_any_sample *record)
{
    struct domprof_ibs_fetch_record *fetch = &record->fetch;

    fetch->ctl = read_msr(MSR_FETCH_CTL);
    if ( !(fetch->ctl & FETCH_VAL) )
        return POLL_NOTHING;

    fetch->linear = read_msr(MSR_FETCH_LINEAR);
    fetch->physical = read_msr(MSR_FETCH_PHYSICAL);
    record->header = (struct domprof_record){
        .type = DOMPROF_RECORD_IBS_FETCH,
        .slots = DOMPROF_SLOTS(*fetch),
        .value =
            (uint16_t)read_msr_if(IBS_CAP_FETCH_EXTD_CTL, MSR_FETCH_EXTD_CTL),
    };

    start_fetch(source);

    /* Erratum 1197: the state is wrong after CC6. */
    if ( !fetch->linear && is_model(0x19, 0x00, 0x0f) )
        return POLL_REJECTED;

    return FETCH_LATENCY(fetch->ctl) >= source->config.latency_cycles
               ? POLL_SAMPLE
               : POLL_REJECTED;
}

uint64_t ibs_instruction_pa(const union domprof_any_sample *record)
{
    return record->header.type == DOMPROF_RECORD_IBS_FETCH &&
                   (record->fetch.ctl & FETCH_PHYSICAL_VALID)
               ? record->fetch.physical
               : 0;
}

const struct source_ops ibs_op_ops = {
    .least_period = DOMPROF_MIN_IBS_PERIOD,
    .most_period = most_period,
    .check = check_op,
    .claim = claim,
    .start = start_op,
    .release = release,
    .poll = poll_op,
    .is_stalled = is_stalled,
};

const struct source_ops ibs_fetch_ops = {
    .least_period = DOMPROF_MIN_IBS_PERIOD,
    .most_period = most_period,
    .check = check_fetch,
    .claim = claim,
    .start = start_fetch,
    .release = release,
    .poll = poll_fetch,
    .is_stalled = is_stalled,
};
