/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The examples in --help. Those that need a host, a server or a user are only parsed. */
#include "tests/support/program.h"

#include <string.h>

#include "agent/options.h"
#include "decode/cli/topics.h"

static void parse_record(const char *command_line)
{
    g_auto(GStrv) words = nullptr;
    struct record_options options = {};
    int count;

    assert_true(g_shell_parse_argv(command_line, &count, &words, nullptr));
    assert_true(record_options_parse(&options, count - 1, (const char **)words + 1, nullptr));
    record_options_clear(&options);
}

/* popt stops at a wrong option, and so never comes to a --help after it. */
static void parse_up_to_help(const char *command_line)
{
    g_auto(GStrv) parts = g_strsplit(command_line, " -- ", 2);
    g_autofree char *command = g_strconcat(parts[0], " --help", nullptr);

    assert_contains(program_output(command), command_line);
}

static void run(const char *command_line)
{
    const struct outcome *outcome = program_run(command_line);

    if (outcome->status != 0)
        fail_msg("%s: %s", command_line, outcome->err);
}

static void each_example_works(void **)
{
    program_output("cp domprof.data domprof.data.old");
    for (const struct topic *topic = all_topics; topic < all_topics + topic_count; topic++) {
        for (const struct example *example = topic->examples; example->purpose; example++) {
            parse_up_to_help(example->command_line);
            if (g_str_equal(topic->command, "record"))
                parse_record(example->command_line);
            else if (topic->manners && !g_str_equal(topic->command, "import"))
                run(example->command_line);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {scratch_test(each_example_works)};

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
