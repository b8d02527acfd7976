/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/cli/commands.h"
#include "decode/cli/reading.h"
#include "decode/report/print.h"

#define DEFAULT_KEYS "domain,comm,mode,dso,sym"

static bool parse_keys(struct key_list *keys, char *const *lists, GError **error)
{
    if (!lists)
        return key_list_add(keys, DEFAULT_KEYS, error);
    for (; *lists; lists++) {
        if (!key_list_add(keys, *lists, error))
            return false;
    }
    return true;
}

bool run_report(int argc, const char **argv, GError **error)
{
    g_auto(Reading) reading = {0};
    g_auto(GStrv) key_lists = NULL;
    int with_children = 0;
    int row_limit = INT_MAX;
    const struct poptOption options[] = {
        {"sort", 's', POPT_ARG_ARGV, &key_lists, 0,
         "group by these keys, named like the filters (default: " DEFAULT_KEYS ")", "KEYS"},
        {"children", 0, POPT_ARG_VAL, &with_children, 1, "count each sample for its callers too",
         NULL},
        {"no-children", 0, POPT_ARG_VAL | POPT_ARGFLAG_DOC_HIDDEN, &with_children, 0, NULL, NULL},
        {"show-nr-samples", 'n', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, NULL, 0, NULL, NULL},
        {"limit", 0, POPT_ARG_INT, &row_limit, 0, "print only the first rows", "ROWS"},
        POPT_TABLEEND,
    };
    struct query query = {
        .filter = &reading.filter,
        .metrics = basic_metrics,
        .metric_count = BASIC_METRIC_COUNT,
    };

    if (!reading_parse_options(&reading, argc, argv, options, true, error) ||
        !parse_keys(&query.keys, key_lists, error))
        return false;
    if (row_limit < 0)
        return misuse(error, "--limit takes a number of rows, and not %d", row_limit);
    if (!reading_open(&reading, with_children, error))
        return false;
    query.event_index = reading.event_index;
    query.with_children = with_children;

    g_autoptr(Table) table = table_build(reading.recording, &query);

    return print_table(reading.recording, table, reading.format, row_limit, error) &&
           reading_conclude(&reading, error);
}
