/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sampler's real pace and throttle, around an NMI source on a made-up clock. */
#include "hypervisor/throttle.h"
#include "hypervisor/pace.h"

#include <glib.h>
#include <setjmp.h>

#include <cmocka.h>

#define TSC_HZ       3000000000U
#define LEAST_PERIOD 4096U
#define TWO_PERCENT  20U

struct cpu {
    struct pace pace;
    struct throttle throttle;
    uint64_t tsc, cost_tsc;
    uint64_t sample_cost_tsc;
    uint64_t events_per_second;
    bool idles;
};

struct second {
    uint64_t samples, throttled;
    uint64_t cost_tsc;
    uint64_t weight; /* In events. */
};

static struct cpu make_cpu(struct domprof_event event, uint32_t most_period, uint64_t cost_us)
{
    struct cpu cpu = {.sample_cost_tsc = cost_us * (TSC_HZ / 1000000), .events_per_second = TSC_HZ};

    pace_init(&cpu.pace, &event, LEAST_PERIOD, most_period, TSC_HZ);
    throttle_init(&cpu.throttle, TWO_PERCENT, TSC_HZ);
    return cpu;
}

static struct second run_for_a_second(struct cpu *cpu)
{
    struct second second = {};

    for (const uint64_t end_tsc = cpu->tsc + TSC_HZ; cpu->tsc < end_tsc; second.samples++) {
        const uint64_t events = (uint64_t)cpu->pace.period * cpu->pace.stride;

        for (uint32_t i = cpu->pace.stride; i > 0; i--) {
            cpu->tsc += (uint64_t)cpu->pace.period * TSC_HZ / cpu->events_per_second;
            pace_note_interrupt(&cpu->pace,
                                &(struct pace_clock){cpu->tsc, cpu->idles ? cpu->tsc : 0},
                                throttle_stretch(&cpu->throttle, 0, cpu->tsc));
        }
        cpu->tsc += cpu->sample_cost_tsc;
        cpu->cost_tsc += cpu->sample_cost_tsc;
        throttle_charge(&cpu->throttle, cpu->cost_tsc, cpu->tsc);
        second.throttled += cpu->pace.throttled;
        second.cost_tsc += cpu->sample_cost_tsc;
        second.weight += events;
    }
    return second;
}

static void a_short_period_is_lengthened_and_recovers(void **)
{
    struct cpu cpu = make_cpu((struct domprof_event){.period = 4096}, DOMPROF_MAX_IBS_OP_PERIOD, 0);

    assert_in_range(run_for_a_second(&cpu).samples, 9000, DOMPROF_MAX_RATE_HZ + 100);
    assert_true(cpu.pace.throttled);
    cpu.events_per_second = 10000000;
    cpu.idles = true;
    run_for_a_second(&cpu);
    assert_int_equal(cpu.pace.period, 4096);
    assert_false(cpu.pace.throttled);
}

static void a_rate_is_reached_but_idleness_does_not_shorten_the_period(void **)
{
    struct cpu cpu =
        make_cpu((struct domprof_event){.rate_hz = 1000}, DOMPROF_MAX_IBS_OP_PERIOD, 0);

    assert_in_range(run_for_a_second(&cpu).samples, 950, 1050);
    cpu.events_per_second = TSC_HZ / 100;
    cpu.idles = true;
    for (int second = 0; second < 10; second++)
        run_for_a_second(&cpu);
    assert_in_range(cpu.pace.period, 2900000, 3100000);
    cpu.events_per_second = TSC_HZ / 10;
    cpu.idles = false;
    run_for_a_second(&cpu);
    assert_in_range(run_for_a_second(&cpu).samples, 950, 1050);
    assert_false(cpu.pace.throttled);
}

static void cheap_samples_are_not_throttled(void **)
{
    static const struct {
        uint32_t rate_hz, cost_us;
    } cases[] = {{10000, 1}, {997, 17}, {99, 170}, {25, 600}};

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct cpu cpu = make_cpu((struct domprof_event){.period = TSC_HZ / cases[i].rate_hz},
                                  DOMPROF_MAX_IBS_OP_PERIOD, cases[i].cost_us);

        assert_int_equal(run_for_a_second(&cpu).throttled, 0);
    }
}

/* The fetch unit's longest period is too short for these, so it takes a stride. */
static void costly_samples_stay_under_the_share_and_keep_their_weight(void **)
{
    static const uint32_t most_periods[] = {DOMPROF_MAX_IBS_OP_PERIOD, DOMPROF_MAX_IBS_PERIOD};
    static const uint32_t costs_us[] = {25, 100, 400};

    for (size_t i = 0; i < G_N_ELEMENTS(most_periods) * G_N_ELEMENTS(costs_us); i++) {
        struct cpu cpu =
            make_cpu((struct domprof_event){.rate_hz = 4000}, most_periods[i % 2], costs_us[i / 2]);

        run_for_a_second(&cpu);
        run_for_a_second(&cpu);
        run_for_a_second(&cpu);

        const struct second second = run_for_a_second(&cpu);

        assert_in_range(second.cost_tsc, TSC_HZ / 64, TSC_HZ / 50);
        assert_int_equal(second.throttled, second.samples);
        assert_in_range(second.weight, TSC_HZ / 100 * 96, TSC_HZ / 100 * 102);

        cpu.sample_cost_tsc = 0;
        run_for_a_second(&cpu);
        run_for_a_second(&cpu);
        assert_in_range(run_for_a_second(&cpu).samples, 3900, 4100);
    }
}

static void a_long_period_waits_only_until_the_debt_is_paid(void **)
{
    struct throttle throttle;

    throttle_init(&throttle, TWO_PERCENT, TSC_HZ);
    throttle_charge(&throttle, TSC_HZ / 20, 0);
    assert_int_equal(throttle_stretch(&throttle, TSC_HZ, 0), 3);
    assert_int_equal(throttle_stretch(&throttle, TSC_HZ, (uint64_t)TSC_HZ * 2), 1);

    /* As when firmware holds the CPU for an hour in the middle of a handler. */
    throttle_charge(&throttle, (uint64_t)TSC_HZ * 3600, 0);
    assert_int_equal(throttle_stretch(&throttle, 0, 0), DOMPROF_MAX_STRETCH);
    assert_int_equal(throttle_stretch(&throttle, 0, (uint64_t)TSC_HZ * 16), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_short_period_is_lengthened_and_recovers),
        cmocka_unit_test(a_rate_is_reached_but_idleness_does_not_shorten_the_period),
        cmocka_unit_test(cheap_samples_are_not_throttled),
        cmocka_unit_test(costly_samples_stay_under_the_share_and_keep_their_weight),
        cmocka_unit_test(a_long_period_waits_only_until_the_debt_is_paid),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
