/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands of the program domprof, as struct command runs them. */
#pragma once

#include "decode/base/error.h"

bool run_import(int argc, const char **argv, GError **error);
bool run_report(int argc, const char **argv, GError **error);
bool run_ibs(int argc, const char **argv, GError **error);
bool run_mem(int argc, const char **argv, GError **error);
bool run_c2c(int argc, const char **argv, GError **error);
bool run_annotate(int argc, const char **argv, GError **error);
bool run_script(int argc, const char **argv, GError **error);
bool run_top(int argc, const char **argv, GError **error);
bool run_diff(int argc, const char **argv, GError **error);
bool run_export(int argc, const char **argv, GError **error);
/* Hands over to domprof-push. Returns only on failure. */
bool run_push(int argc, const char **argv, GError **error);
/* Hands a command that needs Xen's libraries to domprof-agent. Returns only on failure. */
bool run_in_agent(int argc, const char **argv, GError **error);
/* The path of domprof-agent, for g_free(). `command` is the one that needs it. */
char *find_agent(const char *command, GError **error);
