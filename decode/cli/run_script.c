/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/cli/commands.h"
#include "decode/cli/reading.h"
#include "decode/report/script.h"

bool run_script(int argc, const char **argv, GError **error)
{
    g_auto(Reading) reading = {.files_help = "[FILE...]", .names.wants_symbols = true};
    int wants_lines = 0;
    const struct poptOption options[] = {
        {"lines", 0, POPT_ARG_NONE, &wants_lines, 0, "look up each frame's source line", nullptr},
        POPT_TABLEEND,
    };

    if (!reading_parse_options(&reading, argc, argv, options, false, error))
        return false;
    reading.ignores_caller_addresses = reading.format == OUTPUT_JSON;
    if (wants_lines)
        reading_want_key(&reading, KEY_SRCLINE);
    return reading_open(&reading, true, error) &&
           script_print(reading.recording, &reading.filter,
                        reading.event_name ? reading.event_index : SCRIPT_ALL_EVENTS,
                        reading.format, error) &&
           reading_conclude(&reading, error);
}
