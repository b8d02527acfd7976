/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tests/support/program.h"

#include <string.h>

static void help_and_version_succeed(void **)
{
    assert_string_equal(program_output("domprof --version"), "domprof 0.3.0\n");
    assert_contains(program_output("domprof --help"), "\n  report ");
    assert_contains(program_output("domprof help report"), "--children");
    assert_contains(program_output("domprof script -h"), "Usage: domprof script");
}

static void misuse_exits_with_2(void **)
{
    const struct outcome *bare = program_run("domprof");

    assert_int_equal(bare->status, 2);
    assert_contains(bare->err, "Usage:");
    program_refuses("domprof reprot", 2, "the commands are doctor, record, ");
    program_refuses("domprof report --colour", 2, "--colour: unknown option");
    program_refuses("domprof report -i", 2, "missing argument");
    program_refuses("domprof export domprof.data", 2, "name a recording with -i");
    program_refuses("domprof report --format xml", 2, "text, json or csv");
    program_refuses("domprof report --limit -1", 2, "--limit");
}

static void each_wrong_file_has_its_message(void **)
{
    program_output("touch empty; mkfifo pipe; echo hello >text; echo PERFILE2hhhhhhhh >perf.data");
    program_refuses("domprof report -i none", 1, "cannot open none: No such file");
    program_refuses("domprof report -i empty", 1, "is empty");
    program_refuses("mkdir bare; domprof report -i bare", 1, "no recording in bare");
    program_refuses("domprof report -i pipe", 1, "is a pipe");
    program_refuses("domprof script -i text", 1, "not a domprof recording");
    program_refuses("domprof report -i perf.data", 1, "is a perf.data file");
    program_refuses("head -c 30 domprof.data >stub; domprof report -i stub", 1, "holds nothing");
}

static void cut_file_warns_once_and_succeeds(void **)
{
    const struct outcome *outcome = program_run("truncate -s -30 domprof.data; domprof report");

    assert_int_equal(outcome->status, 0);
    assert_contains(outcome->out, "(incomplete)");
    assert_contains(outcome->out, "100 delivered");
    assert_contains(outcome->err, "domprof: warning: domprof.data is cut short");
    assert_int_equal(count_lines(outcome->err), 1);
    assert_contains(program_run("domprof report -e ibs_fetch")->out, "2 missing from the file");
}

static void damaged_file_prints_the_rest_and_fails(void **)
{
    const struct outcome *outcome = program_run("echo more >>domprof.data; domprof report");

    assert_int_equal(outcome->status, 1);
    assert_contains(outcome->out, "100 delivered");
    assert_contains(outcome->err, "domprof.data: offset 0x");
    assert_int_equal(count_lines(outcome->err), 1);
}

static void full_disk_fails(void **)
{
    program_refuses("domprof report >/dev/full", 1, "No space left");
    program_refuses("domprof script >/dev/full", 1, "No space left");
    program_refuses("domprof --version >/dev/full", 1, "No space left");
}

static void agent_is_found_beside_the_program_or_in_libexec(void **)
{
    program_output("mkdir -p bin libexec/domprof; cp \"$DOMPROF\" bin/domprof");
    program_refuses("bin/domprof record", 1, "needs the program domprof-agent");
    assert_string_equal(program_output("ln -s /bin/echo libexec/domprof/domprof-agent; "
                                       "bin/domprof record -F 99 -- sleep 1"),
                        "record -F 99 -- sleep 1\n");
    assert_int_equal(program_run("ln -s /bin/false bin/domprof-agent; bin/domprof doctor")->status,
                     1);
}

static void reading_needs_no_xen_library(void **)
{
    const char *libraries = program_output("ldd \"$DOMPROF\"");

    assert_contains(libraries, "libzstd");
    assert_null(strstr(libraries, "libxen"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(help_and_version_succeed),
        scratch_test(misuse_exits_with_2),
        scratch_test(each_wrong_file_has_its_message),
        scratch_test(cut_file_warns_once_and_succeeds),
        scratch_test(damaged_file_prints_the_rest_and_fails),
        scratch_test(full_disk_fails),
        scratch_test(agent_is_found_beside_the_program_or_in_libexec),
        scratch_test(reading_needs_no_xen_library),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
