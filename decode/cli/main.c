/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/cli/command.h"
#include "decode/cli/commands.h"

int main(int argc, const char **argv)
{
    static const struct command commands[] = {
        {"doctor", "say what this host can do, and how to get what it lacks", run_in_agent},
        {"record", "sample this Xen host into a recording", run_in_agent},
        {"pause", "keep the sampler out of Xen while a command runs", run_in_agent},
        {"top", "browse domains, tasks and functions, live or in a recording", run_top},
        {"report", "sum a recording by domain, task, function or other keys", run_report},
        {"script", "print a recording's samples one by one", run_script},
        {"annotate", "show a function's samples beside its instructions and source", run_annotate},
        {"ibs", "`ibs op` and `ibs fetch`: the instructions that miss or mispredict", run_ibs},
        {"mem", "sum loads and stores by memory level, TLB result, node and address", run_mem},
        {"c2c", "show contended cache lines, with their readers and writers", run_c2c},
        {"diff", "show what changed between two recordings, apart from noise", run_diff},
        {"export", "write a flame graph page, pprof, folded stacks, Firefox or perf.data",
         run_export},
        {"import", "turn a perf.data into a recording", run_import},
        {"push", "send a folder's recordings to Pyroscope, and totals to Prometheus", run_push},
    };

    return command_main(commands, G_N_ELEMENTS(commands), argc, argv);
}
