/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/cli/topics.h"

#include <glib.h>
#include <string.h>

#define PRINTS_TEXT (SHOWS_PROGRESS | USES_PAGER)

const struct topic all_topics[] = {
    {"doctor",
     0,
     {{"See whether this host can record", "domprof doctor"},
      {"Try IBS and the counters on this processor", "domprof doctor --self-test"}}},
    {"record",
     0,
     {{"Record the whole host for ten seconds", "domprof record --duration 10"},
      {"Record two guests with call stacks, until Ctrl-C", "domprof record -g --domain web,db"},
      {"Record while a guest is created", "domprof record -o boot.data -- xl create web.cfg"},
      {"Sample with AMD's IBS", "domprof record -e ibs_op -e ibs_fetch --duration 10"},
      {"Begin a new file each minute, and keep a day's worth",
       "domprof record -F 49 --switch-output 1m --keep-age 1d"}}},
    {"pause",
     0,
     {{"Load a live patch that builds on an earlier one",
       "domprof pause -- xen-livepatch load fix.livepatch"}}},
    {"top",
     0,
     {{"Watch this host", "domprof top"}, {"Browse a recording", "domprof top -i domprof.data"}}},
    {"report",
     PRINTS_TEXT,
     {{"Find the hottest functions of the whole host", "domprof report"},
      {"See how much Xen spends for each guest", "domprof report -s mode,domain"},
      {"See which tasks keep Xen busy, and how", "domprof report -s domain,comm,reason --mode xen"},
      {"Count callees too, in one guest; needs `record -g`",
       "domprof report --children --domain web"},
      {"Make a table for a spreadsheet", "domprof report -s domain,comm --format csv"}}},
    {"script",
     PRINTS_TEXT,
     {{"Print one guest's samples of the first two seconds",
       "domprof script --domain web --time 0,2"},
      {"Print one JSON object for each sample", "domprof script --format json"}}},
    {"annotate",
     PRINTS_TEXT,
     {{"Show where the function parse spends its time", "domprof annotate parse"},
      {"The same in one guest, whose files are under the current folder",
       "domprof annotate --domain web --symfs . parse"}}},
    {"ibs",
     PRINTS_TEXT,
     {{"Find the instructions that wait for data or mispredict", "domprof ibs op"},
      {"Find the functions that are slow to fetch", "domprof ibs fetch -s domain,sym"},
      {"List the metrics", "domprof ibs op --metrics list"}}},
    {"mem",
     PRINTS_TEXT,
     {{"See where loads get their data", "domprof mem"},
      {"See which guests read from which NUMA node", "domprof mem -s domain,node"}}},
    {"c2c",
     PRINTS_TEXT,
     {{"Find the cache lines that CPUs fight over", "domprof c2c"},
      {"Show a guest's worst five", "domprof c2c --domain web --limit 5"}}},
    {"diff",
     PRINTS_TEXT,
     {{"See which functions changed between the last two recordings",
       "domprof diff domprof.data.old domprof.data"},
      {"Compare by guest and mode", "domprof diff -s domain,mode domprof.data.old domprof.data"},
      {"Fail if a row grew by over a tenth",
       "domprof diff --fail-above 10 domprof.data.old domprof.data"},
      {"Draw a differential flame graph",
       "domprof diff --format html -o diff.html domprof.data.old domprof.data"}}},
    {"export",
     SHOWS_PROGRESS,
     {{"Write a page with a flame graph and a timeline",
       "domprof export --format html -o profile.html"},
      {"Write one guest's profile for pprof",
       "domprof export --format pprof --domain web -o web.pb.gz"}}},
    {"push",
     0,
     {{"Send the service's recordings to Pyroscope",
       "domprof push --pyroscope http://localhost:4040 /var/lib/domprof/recordings"},
      {"Keep a file of metrics for Prometheus",
       "domprof push --prometheus domprof.prom /var/lib/domprof/recordings"}}},
    {"import",
     SHOWS_PROGRESS,
     {{"Turn perf's file into domprof.data", "domprof import perf.data"},
      {"Name the kernel's functions of another machine",
       "domprof import perf.data --kallsyms kallsyms.txt -o other.data"}}},
};

const size_t topic_count = G_N_ELEMENTS(all_topics);

const struct topic *topic_find(const char *command)
{
    static const struct topic empty;
    g_autofree char *word = g_strndup(command, strcspn(command, " "));

    for (size_t i = 0; i < topic_count; i++) {
        if (g_str_equal(all_topics[i].command, word))
            return &all_topics[i];
    }
    return &empty;
}

void topic_print_examples(const struct topic *topic, FILE *stream)
{
    for (const struct example *example = topic->examples; example->purpose; example++)
        fprintf(stream, "%s  # %s\n  %s\n", example == topic->examples ? "\nExamples:\n" : "",
                example->purpose, example->command_line);
}
