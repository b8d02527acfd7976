/* SPDX-License-Identifier: GPL-2.0-or-later */
/* AMD core performance counters: APM volume 2, section 13.2. */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "model.h"

FIELD(PERF_CTL, EVENT_LOW, 0, 8)
FIELD(PERF_CTL, USR, 16, 1)
FIELD(PERF_CTL, OS, 17, 1)
FIELD(PERF_CTL, INT, 20, 1)
FIELD(PERF_CTL, EN, 22, 1)
FIELD(PERF_CTL, EVENT_HIGH, 32, 4)
FIELD(PERF_CTL, GUEST_ONLY, 40, 1)
FIELD(PERF_CTL, HOST_ONLY, 41, 1)
#define PERF_CTL_RESERVED \
    (BIT_ULL(21) | MAKE_64BIT_MASK(36, 4) | MAKE_64BIT_MASK(42, 22))

#define COUNTER_MASK     MAKE_64BIT_MASK(0, 48)
#define DELAY_LOOP_INSNS 64

static const unsigned event_selects[AMD_EVENTS] = {
    [AMD_EVENT_CYCLES] = 0x76,
    [AMD_EVENT_INSTRUCTIONS] = 0xc0,
    [AMD_EVENT_BRANCHES] = 0xc2,
    [AMD_EVENT_MISPREDICTS] = 0xc3,
    [AMD_EVENT_L1D_MISSES] = 0x41,
    [AMD_EVENT_L2_MISSES] = 0x64,
};

static bool counts_in_mode(uint64_t control, int mode)
{
    bool guest_only = FIELD_EX64(control, PERF_CTL, GUEST_ONLY);
    bool host_only = FIELD_EX64(control, PERF_CTL, HOST_ONLY);

    if (guest_only != host_only && guest_only != !!(mode & AMD_MODE_GUEST)) {
        return false;
    }
    return mode & AMD_MODE_USER ? FIELD_EX64(control, PERF_CTL, USR)
                                : FIELD_EX64(control, PERF_CTL, OS);
}

bool amd_counter_write_control(AmdPmu *pmu, unsigned index, uint64_t val)
{
    AmdCounter *counter = &pmu->counters[index];
    unsigned select = FIELD_EX64(val, PERF_CTL, EVENT_HIGH) << 8 |
                      FIELD_EX64(val, PERF_CTL, EVENT_LOW);

    if (val & PERF_CTL_RESERVED) {
        return false;
    }
    counter->control = val;
    counter->modes = 0;
    for (int mode = 0; mode <= (AMD_MODE_USER | AMD_MODE_GUEST); mode++) {
        counter->modes |= counts_in_mode(val, mode) << mode;
    }
    pmu->counting &= ~BIT(index);
    for (AmdEvent event = 0; event < AMD_EVENTS; event++) {
        if (event_selects[event] == select && FIELD_EX64(val, PERF_CTL, EN)) {
            counter->event = event;
            pmu->counting |= BIT(index);
        }
    }
    return true;
}

void amd_counter_write_value(AmdPmu *pmu, unsigned index, uint64_t val)
{
    pmu->counters[index].value = val & COUNTER_MASK;
}

/*
 * The model's cycles pass far more slowly than the TSC, which follows the
 * host.  Xen tests its watchdog by spinning on the TSC for a few periods, so
 * a turn of an RDTSC and PAUSE loop lasts as long as the TSC says.
 */
static uint64_t delay_loop_cycles(AmdPmu *pmu, AmdInsnKind kind)
{
    uint64_t cycles = 0;

    if (kind == AMD_INSN_PAUSE) {
        pmu->pause_retired = pmu->retired;
    } else if (kind == AMD_INSN_RDTSC) {
        uint64_t ticks = cpu_get_host_ticks();

        if (pmu->pause_retired > pmu->rdtsc_retired &&
            pmu->retired - pmu->rdtsc_retired < DELAY_LOOP_INSNS &&
            ticks > pmu->rdtsc_ticks) {
            cycles = ticks - pmu->rdtsc_ticks;
        }
        pmu->rdtsc_retired = pmu->retired;
        pmu->rdtsc_ticks = ticks;
    }
    return cycles;
}

void amd_counters_count(AmdPmu *pmu, const AmdOp *op)
{
    AmdInsnKind kind = FIELD_EX32(op->info, AMD_INSN, KIND);
    AmdSource source = op->accessed ? op->access.source : AMD_SOURCE_L1;
    int mode = FIELD_EX32(op->info, AMD_INSN, MODE);
    uint64_t events[AMD_EVENTS] = {
        [AMD_EVENT_CYCLES] = op->cycles + delay_loop_cycles(pmu, kind),
        [AMD_EVENT_INSTRUCTIONS] = 1,
        [AMD_EVENT_BRANCHES] = op->branch,
        [AMD_EVENT_MISPREDICTS] = op->mispredicted,
        [AMD_EVENT_L1D_MISSES] = source > AMD_SOURCE_L1,
        [AMD_EVENT_L2_MISSES] = source > AMD_SOURCE_L2,
    };

    for (unsigned left = pmu->counting; left; left &= left - 1) {
        AmdCounter *counter = &pmu->counters[ctz32(left)];

        if (counter->modes & BIT(mode)) {
            counter->value += events[counter->event];
        }
        if (unlikely(counter->value > COUNTER_MASK)) {
            counter->value &= COUNTER_MASK;
            if (FIELD_EX64(counter->control, PERF_CTL, INT)) {
                amd_pmu_signal(pmu, AMD_LINE_COUNTERS);
            }
        }
    }
}
