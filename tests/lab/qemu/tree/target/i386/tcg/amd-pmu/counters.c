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

#define COUNTER_MASK MAKE_64BIT_MASK(0, 48)
#define ALL_MODES    0xf

/*
 * A watchdog runs from boot and expects cycles to pass as fast as the TSC.
 * The model's own are far slower, and following instructions slows the CPU.
 * So a counter of all cycles with a period in this range follows the TSC.
 */
#define WATCHDOG_LEAST_CYCLES BIT_ULL(23)
#define WATCHDOG_MOST_CYCLES  BIT_ULL(36)
#define POLL_MS               2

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

static inline void advance(AmdPmu *pmu, AmdCounter *counter, uint64_t events)
{
    counter->value += events;
    if (unlikely(counter->value > COUNTER_MASK)) {
        counter->value &= COUNTER_MASK;
        if (FIELD_EX64(counter->control, PERF_CTL, INT)) {
            amd_pmu_signal(pmu, AMD_LINE_COUNTERS);
        }
    }
}

static void schedule_poll(AmdPmu *pmu)
{
    pmu->polled_ticks = cpu_get_host_ticks();
    timer_mod(pmu->poll_timer, qemu_clock_get_ms(QEMU_CLOCK_VIRTUAL) + POLL_MS);
}

static void poll_on_cpu(CPUState *cs, run_on_cpu_data data)
{
    AmdPmu *pmu = data.host_ptr;
    int64_t ticks = cpu_get_host_ticks() - pmu->polled_ticks;

    if (!cs->halted && ticks > 0) {
        for (unsigned left = pmu->timed; left; left &= left - 1) {
            advance(pmu, &pmu->counters[ctz32(left)], ticks);
        }
    }
    if (pmu->timed) {
        schedule_poll(pmu);
    }
}

static void poll_timer_expired(void *opaque)
{
    AmdPmu *pmu = opaque;

    async_run_on_cpu(CPU(pmu->cpu), poll_on_cpu, RUN_ON_CPU_HOST_PTR(pmu));
}

static void choose_clock(AmdPmu *pmu, unsigned index)
{
    const AmdCounter *counter = &pmu->counters[index];
    bool polling = pmu->timed;

    pmu->counting &= ~BIT(index);
    pmu->timed &= ~BIT(index);
    if (!FIELD_EX64(counter->control, PERF_CTL, EN) ||
        counter->event == AMD_EVENTS) {
        return;
    }
    if (counter->event != AMD_EVENT_CYCLES || counter->modes != ALL_MODES ||
        !counter->watchdog_period) {
        pmu->counting |= BIT(index);
        return;
    }
    pmu->timed |= BIT(index);
    if (!pmu->poll_timer) {
        pmu->poll_timer = timer_new_ms(QEMU_CLOCK_VIRTUAL, poll_timer_expired,
                                       pmu);
    }
    if (!polling) {
        schedule_poll(pmu);
    }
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
    counter->event = 0;
    while (counter->event < AMD_EVENTS &&
           event_selects[counter->event] != select) {
        counter->event++;
    }
    choose_clock(pmu, index);
    return true;
}

void amd_counter_write_value(AmdPmu *pmu, unsigned index, uint64_t val)
{
    AmdCounter *counter = &pmu->counters[index];
    uint64_t period = -val & COUNTER_MASK;

    counter->value = val & COUNTER_MASK;
    counter->watchdog_period = period >= WATCHDOG_LEAST_CYCLES &&
                               period <= WATCHDOG_MOST_CYCLES;
    choose_clock(pmu, index);
}

void amd_counters_count(AmdPmu *pmu, const AmdOp *op)
{
    AmdSource source = op->accessed ? op->access.source : AMD_SOURCE_L1;
    int mode = FIELD_EX32(op->info, AMD_INSN, MODE);
    uint64_t events[AMD_EVENTS] = {
        [AMD_EVENT_CYCLES] = op->cycles,
        [AMD_EVENT_INSTRUCTIONS] = 1,
        [AMD_EVENT_BRANCHES] = op->branch,
        [AMD_EVENT_MISPREDICTS] = op->mispredicted,
        [AMD_EVENT_L1D_MISSES] = source > AMD_SOURCE_L1,
        [AMD_EVENT_L2_MISSES] = source > AMD_SOURCE_L2,
    };

    for (unsigned left = pmu->counting; left; left &= left - 1) {
        AmdCounter *counter = &pmu->counters[ctz32(left)];

        if (counter->modes & BIT(mode)) {
            advance(pmu, counter, events[counter->event]);
        }
    }
}
