/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/cli/command.h"

#include "decode/base/pager.h"
#include "decode/base/text.h"
#include "decode/base/ticker.h"
#include "decode/cli/topics.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static int refuses_pager;

void command_complain(const char *message)
{
    g_auto(GStrv) lines = g_strsplit(message, "\n", -1);

    ticker_hide();
    for (size_t i = 0; lines[i]; i++) {
        g_autofree char *line = text_printable(lines[i]);

        fprintf(stderr, "%s%s\n", i == 0 ? "domprof: " : "", line);
    }
    ticker_show();
}

static void print_commands(FILE *stream, const struct command *commands, size_t count)
{
    fputs("Usage: domprof COMMAND [OPTION...]\n\n"
          "Shows where the CPU time of a Xen host goes.\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "  %-8s %s\n", commands[i].name, commands[i].summary);
    fputs("\n`domprof COMMAND --help` shows a command's options and examples.\n"
          "`domprof --version` prints the version.\n",
          stream);
}

static bool run_named(const struct command *commands, size_t count, int argc, const char **argv,
                      GError **error)
{
    g_autoptr(GString) names = g_string_new(nullptr);

    for (size_t i = 0; i < count; i++) {
        if (g_str_equal(argv[0], commands[i].name))
            return commands[i].run(argc, argv, error);
        g_string_append_printf(names, "%s%s", i ? ", " : "", commands[i].name);
    }
    return misuse(error, "'%s' is not a command; the commands are %s", argv[0], names->str);
}

static bool dispatch(const struct command *commands, size_t count, int argc, const char **argv,
                     GError **error)
{
    static const char *const help[] = {"help", "--help", "-h", nullptr};
    static const char *const version[] = {"version", "--version", "-V", nullptr};

    if (g_strv_contains(version, argv[0])) {
        puts("domprof " DOMPROF_VERSION);
        return true;
    }
    if (!g_strv_contains(help, argv[0]))
        return run_named(commands, count, argc, argv, error);
    if (argc > 1)
        return run_named(commands, count, 2, (const char *[]){argv[1], "--help", nullptr}, error);
    print_commands(stdout, commands, count);
    return true;
}

/* A reader that has seen enough, such as `head`, is no failure. */
static bool flush_stdout(GError **error)
{
    if ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE)
        return true;
    return failure(error, "cannot write the output: %s", g_strerror(errno));
}

int command_main(const struct command *commands, size_t count, int argc, const char **argv)
{
    g_autoptr(GError) error = nullptr;

    /* Before the command is where perf and git have it. */
    if (argc > 1 && g_str_equal(argv[1], "--no-pager")) {
        refuses_pager = true;
        argc--;
        argv++;
    }
    if (argc < 2) {
        print_commands(stderr, commands, count);
        return ERROR_USAGE;
    }

    const bool ok = dispatch(commands, count, argc - 1, argv + 1, &error);

    ticker_stop();
    if (ok && flush_stdout(&error))
        return EXIT_SUCCESS;
    fflush(stdout);
    command_complain(error->message);
    return g_error_matches(error, DOMPROF_ERROR, ERROR_USAGE) ? ERROR_USAGE : ERROR_FAILED;
}

static void adopt_manners(unsigned manners)
{
    if (manners & USES_PAGER && !refuses_pager)
        pager_allow();
    if (manners & SHOWS_PROGRESS)
        ticker_start();
}

bool command_parse_options(int argc, const char **argv, const struct poptOption *options,
                           const char *arguments_help, char ***rest, GError **error)
{
    static const char *no_arguments[] = {nullptr};
    const struct topic *topic = topic_find(argv[0]);
    const unsigned if_paged = topic->manners & USES_PAGER ? 0 : POPT_ARGFLAG_DOC_HIDDEN;
    int wants_help = 0;
    const struct poptOption general[] = {
        {"no-pager", 0, POPT_ARG_NONE | if_paged, &refuses_pager, 0,
         "print straight to the terminal", nullptr},
        {"help", 'h', POPT_ARG_NONE, &wants_help, 0, "show this help", nullptr},
        POPT_TABLEEND,
    };
    const struct poptOption table[] = {
        {nullptr, 0, POPT_ARG_INCLUDE_TABLE, (void *)options, 0, nullptr, nullptr},
        {nullptr, 0, POPT_ARG_INCLUDE_TABLE, (void *)general, 0, "General:", nullptr},
        POPT_TABLEEND,
    };
    g_autofree char *name = g_strconcat("domprof ", argv[0], nullptr);
    g_autofree char *usage = g_strjoin(" ", "[OPTION...]", arguments_help, nullptr);
    g_autofree const char **arguments = g_memdup2(argv, argc * sizeof(*argv));
    bool ok = true;
    int status;

    arguments[0] = name;

    poptContext context = poptGetContext(nullptr, argc, arguments, table, 0);

    poptSetOtherOptionHelp(context, usage);
    while ((status = poptGetNextOpt(context)) >= 0)
        continue;

    const char **left = poptGetArgs(context);

    if (wants_help)
        poptPrintHelp(context, stdout, 0);
    else if (status < -1)
        ok = misuse(error, "%s: %s; see `%s --help`", poptBadOption(context, 0),
                    poptStrerror(status), name);
    else if (rest)
        *rest = g_strdupv((char **)(left ? left : no_arguments));
    else if (left && left[0])
        ok = misuse(error, "unexpected argument '%s'; see `%s --help`", left[0], name);
    poptFreeContext(context);
    if (wants_help) {
        topic_print_examples(topic, stdout);
        exit(fflush(stdout) == 0 ? EXIT_SUCCESS : ERROR_FAILED);
    }
    adopt_manners(topic->manners);
    return ok;
}
