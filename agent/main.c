/* SPDX-License-Identifier: GPL-2.0-or-later */
/* domprof-agent: `domprof` starts it for the commands that need Xen's libraries. */
#include "agent/commands.h"
#include "decode/cli/command.h"

int main(int argc, const char **argv)
{
    static const struct command commands[] = {
        {"doctor", "say what this host can do and what it lacks", doctor_run},
        {"pause", "keep the sampler out of Xen while a command runs", pause_run},
        {"record", "sample the host into a recording", record_run},
    };

    return command_main(commands, G_N_ELEMENTS(commands), argc, argv);
}
