/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the sampler's IBS driver writes to the hardware, on processors that the lab cannot be. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <string.h>

#include <asm/msr.h>

#include "hypervisor/ibs.h"

#define FIRST_MSR 0xc0011030U
#define OP_VAL    (1U << 18)
#define FETCH_VAL ((uint64_t)1 << 49)

/* By their last digit. */
enum {
    FETCH_CTL,
    FETCH_LINEAR,
    OP_CTL = 3,
    OP_DATA = 5,
    OP_DATA3 = 7,
    MSRS = 16
};

struct ibs_processor ibs_processor;

static uint64_t msrs[MSRS];
static uint32_t msrs_read;
static char writes[512];
static struct source source;

int ibs_platform_probe(void)
{
    return 0;
}

int ibs_platform_route(void)
{
    return 0;
}

void ibs_platform_unroute(void)
{
}

uint64_t shim_rdmsr(unsigned int msr)
{
    msrs_read |= 1U << (msr - FIRST_MSR);
    return msrs[msr - FIRST_MSR];
}

void wrmsrl(unsigned int msr, uint64_t value)
{
    const size_t used = strlen(writes);
    const uint64_t random_count = msr - FIRST_MSR == OP_CTL ? (uint64_t)0x7f << 32 : 0;

    g_snprintf(writes + used, sizeof(writes) - used, "%x=%" PRIx64 " ", msr - FIRST_MSR,
               value & ~random_count);
    msrs[msr - FIRST_MSR] = value;
}

static void assert_wrote(const char *expected)
{
    assert_string_equal(writes, expected);
    writes[0] = '\0';
}

static int prepare(struct ibs_processor processor, struct domprof_event event)
{
    ibs_processor = processor;
    memset(msrs, 0, sizeof(msrs));
    msrs_read = 0;
    writes[0] = '\0';
    source = (struct source){
        .ops = event.source == DOMPROF_SOURCE_IBS_OP ? &ibs_op_ops : &ibs_fetch_ops,
        .config = event,
        .pace.period = event.period,
    };
    return source.ops->check(&event);
}

static void start(struct ibs_processor processor, struct domprof_event event)
{
    assert_int_equal(prepare(processor, event), 0);
    source.ops->start(&source);
}

static enum poll fire(union domprof_any_sample *record)
{
    writes[0] = '\0';
    msrs[OP_CTL] |= OP_VAL;
    msrs[FETCH_CTL] |= FETCH_VAL;
    assert_true(source.ops->is_stalled(&source));
    const enum poll result = source.ops->poll(&source, record);

    /* Whatever became of the sample, the unit runs again. */
    assert_false(source.ops->is_stalled(&source));
    assert_int_equal(source.ops->poll(&source, &(union domprof_any_sample){}), POLL_NOTHING);
    return result;
}

static const struct ibs_processor k10 = {0x10, 0x04, 0x1f}, bulldozer = {0x15, 0x01, 0xff},
                                  excavator = {0x15, 0x60, 0x7ff}, zen2 = {0x17, 0x31, 0x3ff},
                                  milan = {0x19, 0x01, 0x3ff}, no_fetch = {0x19, 0x21, 0x3fd},
                                  zen4 = {0x19, 0x11, 0xbff}, zen5 = {0x1a, 0x02, 0x81bff},
                                  zen6 = {0x1a, 0x50, 0x9fbff};
static const struct domprof_event op = {.source = DOMPROF_SOURCE_IBS_OP, .period = 0x12340},
                                  fetch = {.source = DOMPROF_SOURCE_IBS_FETCH, .period = 0x12340};

static struct domprof_event with(struct domprof_event event, uint32_t flags, uint32_t latency)
{
    event.flags = flags;
    event.latency_cycles = latency;
    return event;
}

static void periods_and_filters_are_encoded(void **)
{
    start(zen4, (struct domprof_event){.source = DOMPROF_SOURCE_IBS_OP, .period = 0x7654320});
    assert_wrote("3=7625432 ");
    start(zen4, with(op, DOMPROF_EVENT_COUNT_OPS | DOMPROF_EVENT_L3_MISS_ONLY, 0));
    assert_wrote("3=b1234 ");
    start(zen5, with(op, 0, 384));
    assert_wrote("3=9000000000031234 ");
    start(zen4, with(fetch, DOMPROF_EVENT_NO_RANDOM | DOMPROF_EVENT_L3_MISS_ONLY, 0));
    assert_wrote("0=801000000001234 ");
    start(zen6, with(fetch, 0, 384));
    assert_wrote("f=7 0=201000000001234 f=6 ");
    source.ops->release(&source);
    assert_wrote("f=1 0=0 f=0 ");
}

static void what_the_processor_lacks_is_refused(void **)
{
    assert_int_equal(prepare(no_fetch, fetch), -EOPNOTSUPP);
    assert_int_equal(prepare(milan, with(op, DOMPROF_EVENT_L3_MISS_ONLY, 0)), -EOPNOTSUPP);
    assert_int_equal(prepare(zen4, with(op, 0, 128)), -EOPNOTSUPP);
    assert_int_equal(prepare(zen5, with(fetch, 0, 128)), -EOPNOTSUPP);
    assert_int_equal(prepare(zen6, with(fetch, 0, 2048)), -EINVAL);
    assert_int_equal(prepare(zen6, with(op, 0, 100)), -EINVAL);
    assert_int_equal(prepare(k10, op), 0);
    assert_int_equal(ibs_op_ops.most_period(&op), 0xffff0);
}

static void optional_registers_are_read_only_where_they_exist(void **)
{
    union domprof_any_sample record;

    start(k10, op);
    msrs[OP_DATA] = (uint64_t)1 << 38;
    fire(&record);
    assert_int_equal(msrs_read, 0x3f8);
    assert_int_equal(record.header.value, 0);

    start(excavator, op);
    msrs[OP_DATA] = (uint64_t)1 << 38;
    fire(&record);
    assert_int_equal(msrs_read, 0x2bf8);
    assert_int_equal(record.header.value, DOMPROF_OP_AT_FRAME);
}

static void errata_are_worked_around(void **)
{
    union domprof_any_sample record;

    start(k10, op);
    assert_wrote("3=21234 ");
    source.ops->release(&source);
    assert_wrote("3=20000 3=0 "); /* 420 */

    start(bulldozer, op);
    fire(&record);
    assert_wrote("7=0 3=21234 "); /* 718 */

    start(zen2, fetch);
    assert_int_equal(fire(&record), POLL_SAMPLE);
    assert_wrote("0=200000000001234 0=201000000001234 ");

    start(milan, fetch);
    assert_int_equal(fire(&record), POLL_REJECTED); /* 1197 */
    msrs[FETCH_LINEAR] = 0x1000;
    assert_int_equal(fire(&record), POLL_SAMPLE);
}

static void latency_filters_are_checked_again(void **)
{
    static const uint64_t fast_miss = 0x8000000081, slow_store = 0x8100000082,
                          slow_hit = 0x8100000001, slow_miss = 0x8100000081,
                          uncacheable = 0x8100004081;
    const uint64_t rejected[] = {fast_miss, slow_store, slow_hit, uncacheable};
    union domprof_any_sample record;

    start(zen5, with(op, 0, 128));
    for (size_t i = 0; i < G_N_ELEMENTS(rejected); i++) {
        msrs[OP_DATA3] = rejected[i];
        assert_int_equal(fire(&record), POLL_REJECTED);
    }
    msrs[OP_DATA3] = slow_miss;
    assert_int_equal(fire(&record), POLL_SAMPLE);

    start(zen6, with(fetch, 0, 128));
    assert_int_equal(fire(&record), POLL_REJECTED);
    msrs[FETCH_CTL] |= (uint64_t)128 << 32;
    assert_int_equal(fire(&record), POLL_SAMPLE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(periods_and_filters_are_encoded),
        cmocka_unit_test(what_the_processor_lacks_is_refused),
        cmocka_unit_test(optional_registers_are_read_only_where_they_exist),
        cmocka_unit_test(errata_are_worked_around),
        cmocka_unit_test(latency_filters_are_checked_again),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
