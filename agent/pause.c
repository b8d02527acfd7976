/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `domprof pause`: keeps the sampler out of Xen while a command runs. */
#include <unistd.h>

#include "agent/commands.h"
#include "agent/lock.h"
#include "agent/sampler.h"
#include "decode/cli/command.h"

static bool run_command(char **command, GError **error)
{
    g_autoptr(GError) cause = nullptr;
    int status;

    return (g_spawn_sync(nullptr, command, nullptr,
                         G_SPAWN_SEARCH_PATH | G_SPAWN_CHILD_INHERITS_STDIN, nullptr, nullptr,
                         nullptr, nullptr, &status, &cause) &&
            g_spawn_check_wait_status(status, &cause)) ||
           failure(error, "'%s' failed: %s", command[0], cause->message);
}

bool pause_run(int argc, const char **argv, GError **error)
{
    const struct poptOption options[] = {POPT_TABLEEND};
    g_auto(GStrv) command = nullptr;
    g_autoptr(Xen) xen = nullptr;
    g_autoptr(Control) control = nullptr;
    int lock_fd;

    if (!command_parse_options(argc, argv, options, "-- COMMAND...", &command, error))
        return false;
    if (!command[0])
        return misuse(
            error,
            "name the command to run meanwhile, as in `domprof pause -- xen-livepatch load FILE`");
    if (!(xen = xen_open(error)) || !(control = control_open(xen, error)) ||
        (lock_fd = lock_acquire(error)) < 0)
        return false;

    /* If it stays, it lies under another patch, where it is in nobody's way. */
    sampler_clean(xen, control, nullptr);

    const bool ok = run_command(command, error);

    close(lock_fd);
    return ok;
}
