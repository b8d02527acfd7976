/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What domprof and domprof-agent share: choosing a command, its options, and its exit status. */
#pragma once

#include "decode/base/error.h"

#include <popt.h>

#define DOMPROF_VERSION "0.3.0"

struct command {
    const char *name;
    const char *summary;
    bool (*run)(int argc, const char **argv, GError **error); /* argv[0] is the name. */
};

/*
 * Runs the command that argv[1] names, or answers `help` and `--version`. Prints
 * a failure once, a failure to write stdout too, and returns the exit status.
 */
int command_main(const struct command *commands, size_t count, int argc, const char **argv);

/*
 * Parses `options`, and --help, which exits. `arguments_help` follows
 * "[OPTION...]" in the usage line and may be NULL. *rest gets the other
 * arguments, those after `--` too, as a vector for g_strfreev() that may be
 * empty. If `rest` is NULL they are refused. From then on the command has the
 * pager and the progress line that its entry in topics.c asks for.
 */
bool command_parse_options(int argc, const char **argv, const struct poptOption *options,
                           const char *arguments_help, char ***rest, GError **error);

/* Prints "domprof: MESSAGE" on stderr. Guests' names may be part of the message. */
void command_complain(const char *message);
