/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The spellings of -e, and what each processor refuses. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "agent/events.h"

static bool parse(struct events *events, const char *list, const char *period, GError **error)
{
    g_autofree char *use = g_strdup(list);

    *events = (struct events){};
    return events_parse(events, (char *[]){use, nullptr}, nullptr, period, error);
}

static void lists_and_options_are_understood(void **)
{
    struct events events;

    assert_true(parse(&events,
                      "IBS_OP/cnt_ctl=1, ldlat=256/,ibs_fetch/freq=50,rand_en=0/, r1000001C2,"
                      "cycles//,cpu-clock",
                      "100001", nullptr));
    assert_int_equal(events.count, 5);
    assert_int_equal(events.configs[0].period, 100000);
    assert_string_equal(events.described[0].name, "ibs_op");
    assert_string_equal(events.described[0].options, "cnt_ctl=1,ldlat=256");
    assert_int_equal(events.configs[1].period, 0);
    assert_string_equal(events.described[1].options, "rand_en=0,freq=50");
    assert_int_equal(events.configs[2].selector, 0x1000001c2);
    assert_int_equal(events.configs[3].period, 100001);
    assert_int_equal(events.described[4].kind, EVENT_TIMER);
}

static void assert_says(const GError *error, enum error_code code, const char *phrase)
{
    assert_non_null(error);
    assert_int_equal(error->code, code);
    if (!strstr(error->message, phrase))
        fail_msg("'%s' is not in: %s", phrase, error->message);
}

static void mistakes_are_explained(void **)
{
    static const char *const cases[][2] = {
        {"", "is not an event"},
        {"cycles,,timer", "is not an event"},
        {"ibs_op/ldlat=128", "is not an event"},
        {"ibs", "there is no event 'ibs'"},
        {"r", "there is no event"},
        {"r430076", "bits that name no event"},
        {"ibs_op,ibs_op//", "twice"},
        {"ibs_fetch/ldlat=128/", "it takes rand_en"},
        {"ibs_op/ldlat=100/", "multiple of 128"},
        {"ibs_op/cnt_ctl=yes/", "0 or 1"},
        {"ibs_op/period=144/", "from 4096 to"},
        {"ibs_fetch/period=2000000/", "to 1048560"},
        {"r1,r2,r3,r4,r5,r6,r7,r8,r9", "8 events at most"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = nullptr;
        struct events events;

        assert_false(parse(&events, cases[i][0], nullptr, &error));
        assert_says(error, ERROR_USAGE, cases[i][1]);
    }
}

static void a_processor_says_what_to_use_instead(void **)
{
    static const struct {
        struct processor processor;
        const char *list, *phrase;
    } cases[] = {
        {{.vendor = "GenuineIntel"}, "timer,cycles", "use -e timer"},
        {{.vendor = "AuthenticAMD"}, "ibs_op", "firmware"},
        {{.vendor = "AuthenticAMD", .ibs_caps = 0x3fd}, "ibs_fetch", "use -e ibs_op"},
        {{.vendor = "AuthenticAMD", .ibs_caps = 0x7}, "ibs_op/cnt_ctl/", "only cycles"},
        {{.vendor = "AuthenticAMD", .ibs_caps = 0x3ff}, "ibs_fetch/l3missonly/", "Zen 4"},
        {{.vendor = "AuthenticAMD", .ibs_caps = 0xbff}, "ibs_op/ldlat=128/", "Zen 5"},
        {{.vendor = "AuthenticAMD", .ibs_caps = 0x81bff}, "ibs_fetch/fetchlat=128/", "Zen 6"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = nullptr;
        struct events events;

        assert_true(parse(&events, cases[i].list, nullptr, nullptr));
        assert_false(events_check(&events, &cases[i].processor, &error));
        assert_says(error, ERROR_FAILED, cases[i].phrase);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_and_options_are_understood),
        cmocka_unit_test(mistakes_are_explained),
        cmocka_unit_test(a_processor_says_what_to_use_instead),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
