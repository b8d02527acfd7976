/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/annotate/annotate.h"
#include "decode/cli/commands.h"
#include "decode/cli/reading.h"

bool run_annotate(int argc, const char **argv, GError **error)
{
    g_auto(Reading) reading = {.takes_symbol = true, .names.wants_symbols = true};
    g_autofree char *metrics = nullptr;
    const struct poptOption options[] = {
        {"metrics", 0, POPT_ARG_STRING, &metrics, 0,
         "IBS: the metrics to show, as for `domprof ibs`", "LIST"},
        POPT_TABLEEND,
    };

    if (!reading_parse_options(&reading, argc, argv, options, false, error) ||
        !reading_open(&reading, false, error))
        return false;

    const struct view_request request = {
        .event_index = reading.event_index,
        .filter = &reading.filter,
        .metrics = metrics,
        .format = reading.format,
    };

    return annotate_print(reading.lookup, request, error) && reading_conclude(&reading, error);
}
