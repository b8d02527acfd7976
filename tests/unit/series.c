/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The limits on a recording that switches files, and which files they delete. */
#include "agent/series.h"

#include "tests/support/program.h"

#define KIB ((uint64_t)1024)

static bool parse(struct series_limits *limits, const char *switches, const char *max_files,
                  const char *size, const char *age)
{
    g_auto(GStrv) list = switches ? g_strsplit(switches, ",", -1) : nullptr;
    const struct series_options options = {list, (char *)max_files, (char *)size, (char *)age};

    *limits = (struct series_limits){};
    return series_parse(limits, &options, nullptr);
}

static void times_and_sizes_are_told_apart_as_perf_does(void **)
{
    static const char *const refused[] = {"",   "10", "0s",    "-1m",   "nanm",
                                          "1K", "1x", "1e30G", "signal"};
    struct series_limits limits;

    assert_true(parse(&limits, "10m,10M", "3", "1.5GiB", "7d"));
    assert_int_equal(limits.file_us, 10 * G_TIME_SPAN_MINUTE);
    assert_int_equal(limits.file_bytes, 10 * KIB * KIB);
    assert_int_equal(limits.kept_files, 3);
    assert_int_equal(limits.kept_bytes, 1536 * KIB * KIB);
    assert_int_equal(limits.kept_us, 7 * G_TIME_SPAN_DAY);

    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
        g_autofree char *list = g_strconcat("1m,", refused[i], nullptr);

        assert_false(parse(&limits, list, nullptr, nullptr, nullptr));
    }
    assert_false(parse(&limits, nullptr, nullptr, "1G", nullptr));
    assert_false(parse(&limits, "1G", nullptr, "1G", nullptr));
    assert_false(parse(&limits, "1m", "0", nullptr, nullptr));
}

static void names_sort_by_time(void **)
{
    g_autofree char *name = series_name("a/b", INT64_C(1700000000007999));

    assert_string_equal(name, "a/b.20231114T221320.007Z");
}

/* Files 1 to 4 have 20 KiB each, and the first is three days old. The fifth is about to begin. */
static void assert_kept(const char *max_files, const char *size, const char *age, const char *kept)
{
    struct series_limits limits;

    program_output("rm -rf d && mkdir d && cd d && for n in 1 2 3 4; do truncate -s 20K "
                   "r.2020010${n}T000000.000Z; done && "
                   "touch -d '3 days ago' r.20200101T000000.000Z r.old rr.20200101T000000.000Z "
                   "r.20200101T000000.000Z.copy && "
                   "ln -s ../domprof.data r.20190101T000000.000Z");
    assert_true(parse(&limits, "1m", max_files, size, age));
    series_prune("d/r", "d/r.20200105T000000.000Z", &limits);
    assert_string_equal(
        program_output("ls d | sed -n 's/^r.2020010\\(.\\)T.*Z$/\\1/p' | tr -d '\\n'"), kept);
    assert_int_equal(count_lines(program_output("ls d")), strlen(kept) + 4);
}

static void only_the_oldest_of_the_series_go(void **)
{
    assert_kept(nullptr, nullptr, nullptr, "1234");
    assert_kept("3", nullptr, nullptr, "34");
    assert_kept("1", nullptr, nullptr, "");
    assert_kept(nullptr, "80K", nullptr, "234");
    assert_kept(nullptr, "79K", nullptr, "34");
    assert_kept(nullptr, nullptr, "2d", "234");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_and_sizes_are_told_apart_as_perf_does),
        cmocka_unit_test(names_sort_by_time),
        scratch_test(only_the_oldest_of_the_series_go),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
