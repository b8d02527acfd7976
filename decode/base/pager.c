/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/base/pager.h"

#include "decode/base/terminal.h"

#include <signal.h>
#include <sys/wait.h>

/* The shell's statuses for a command that it cannot run, and for one that it cannot find. */
#define NOT_RUNNABLE 126
#define NOT_FOUND    127

static const int keyboard_signals[] = {SIGINT, SIGQUIT};

static bool is_allowed;
static GPid pager_pid;
static int pager_fd;
static sighandler_t earlier_handlers[G_N_ELEMENTS(keyboard_signals)];

void pager_allow(void)
{
    is_allowed = true;
}

/* A shell command, or NULL. */
static const char *choose_pager(void)
{
    const char *chosen = g_getenv("DOMPROF_PAGER");

    if (!chosen)
        chosen = g_getenv("PAGER");
    if (chosen)
        return *chosen && !g_str_equal(chosen, "cat") ? chosen : nullptr;

    g_autofree char *less = g_find_program_in_path("less");

    return less ? "exec less" : nullptr;
}

/* Ctrl-C reaches the pager too, which lives on. The shell must not prompt until it has gone. */
static void die_after_pager(int number)
{
    close(pager_fd);
    waitpid(pager_pid, nullptr, 0);
    signal(number, SIG_DFL);
    raise(number);
}

FILE *pager_open(void)
{
    const char *command =
        is_allowed && terminal_is_capable(STDOUT_FILENO) ? choose_pager() : nullptr;

    if (!command)
        return nullptr;

    /* As with perf: no paging of one screenful, no wrapping. Colour passes in any case. */
    const char *habits = g_getenv("LESS");
    g_autofree char *less_options = g_strconcat("-R ", habits ? habits : "-FSX", nullptr);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LESS", less_options, TRUE);
    /* A shell that dies of Ctrl-C would leave the pager behind. */
    g_autofree char *script = g_strconcat("trap : INT QUIT; ", command, nullptr);
    const char *const shell[] = {"/bin/sh", "-c", script, nullptr};

    if (!g_spawn_async_with_pipes(nullptr, (char **)shell, environment, G_SPAWN_DO_NOT_REAP_CHILD,
                                  nullptr, nullptr, &pager_pid, &pager_fd, nullptr, nullptr,
                                  nullptr))
        return nullptr;
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < G_N_ELEMENTS(keyboard_signals); i++)
        earlier_handlers[i] = signal(keyboard_signals[i], die_after_pager);
    return fdopen(pager_fd, "w");
}

bool pager_close(FILE *stream, GError **error)
{
    int status = 0;

    fclose(stream);
    waitpid(pager_pid, &status, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(keyboard_signals); i++)
        signal(keyboard_signals[i], earlier_handlers[i]);
    if (WIFEXITED(status) &&
        (WEXITSTATUS(status) == NOT_RUNNABLE || WEXITSTATUS(status) == NOT_FOUND))
        return failure(error, "cannot run the pager '%s'; set DOMPROF_PAGER, or use --no-pager",
                       choose_pager());
    return true;
}
