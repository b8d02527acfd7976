/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/cli/commands.h"
#include "decode/cli/reading.h"
#include "decode/report/script.h"

bool run_script(int argc, const char **argv, GError **error)
{
    g_auto(Reading) reading = {0};
    const struct poptOption no_options[] = {POPT_TABLEEND};

    return reading_parse_options(&reading, argc, argv, no_options, false, error) &&
           reading_open(&reading, true, error) &&
           script_print(reading.recording, &reading.filter,
                        reading.event_name ? reading.event_index : SCRIPT_ALL_EVENTS,
                        reading.format, error) &&
           reading_conclude(&reading, error);
}
