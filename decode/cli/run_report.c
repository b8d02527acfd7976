/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands that sum a recording: report, ibs, mem and c2c. */
#include "decode/cli/commands.h"
#include "decode/cli/reading.h"
#include "decode/report/c2c.h"
#include "decode/report/print.h"
#include "decode/report/tree.h"
#include "decode/report/view.h"

#define NO_LIMIT      INT_MAX
#define IBS_TEXT_ROWS 100

typedef struct summing {
    Reading reading;
    struct key_list keys;
    int row_limit;
    struct tree_request tree;
} Summing;

static void summing_clear(struct summing *summing)
{
    reading_clear(&summing->reading);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Summing, summing_clear)

static bool parse_options(struct summing *summing, int argc, const char **argv,
                          const char *keys_help, const struct poptOption *own_options,
                          GError **error)
{
    g_auto(GStrv) key_lists = nullptr;
    const struct poptOption shared[] = {
        {"sort", 's', POPT_ARG_ARGV, &key_lists, 0, keys_help, "KEYS"},
        {"show-nr-samples", 'n', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, nullptr, 0, nullptr,
         nullptr},
        {"limit", 0, POPT_ARG_INT, &summing->row_limit, 0, "print only the first rows", "ROWS"},
        {nullptr, 0, POPT_ARG_INCLUDE_TABLE, (void *)own_options, 0, nullptr, nullptr},
        POPT_TABLEEND,
    };

    summing->row_limit = NO_LIMIT;
    summing->reading.files_help = "[FILE...]";
    if (!reading_parse_options(&summing->reading, argc, argv, shared, true, error))
        return false;
    for (char **list = key_lists; list && *list; list++) {
        if (!key_list_add(&summing->keys, *list, error))
            return false;
    }
    for (size_t i = 0; i < summing->keys.count; i++)
        reading_want_key(&summing->reading, summing->keys.keys[i] - all_keys);
    return summing->row_limit >= 0 ||
           misuse(error, "--limit takes a number of rows, and not %d", summing->row_limit);
}

static bool list_metrics(enum view_kind kind, GError **error)
{
    struct output *output = output_open(stdout);

    view_list_metrics(output, kind);
    return output_close(output, error);
}

static bool print_view(struct summing *summing, const struct view_request *request, GError **error)
{
    struct recording *recording = summing->reading.recording;
    g_autoptr(View) view = view_build(recording, request, error);

    if (!view)
        return false;

    /* By instruction or data address there can be a row for every few samples. */
    const bool is_cut = request->kind != VIEW_REPORT && request->format == OUTPUT_TEXT &&
                        summing->row_limit == NO_LIMIT && view->table->row_count > IBS_TEXT_ROWS;
    g_autofree char *note =
        is_cut ? g_strdup_printf("these are the first %d of %u rows; --limit shows more",
                                 IBS_TEXT_ROWS, view->table->row_count)
               : nullptr;
    struct sheet rows = view_sheet(view, is_cut ? IBS_TEXT_ROWS : summing->row_limit);

    if (summing->tree.order != TREE_NONE) {
        rows.after_row = forest_print;
        rows.row_data = forest_new(recording, view->table, rows.row_count, summing->tree);
    }

    struct counters *counters =
        request->kind == VIEW_REPORT ? counters_build(recording, request->filter) : nullptr;
    const struct page page = {recording, view->table, &rows,
                              counters,  note,        request->kind == VIEW_REPORT};
    const bool ok = print_page(&page, request->format, error);

    counters_free(counters);
    forest_free(rows.row_data);
    return ok && reading_conclude(&summing->reading, error);
}

static bool run_view(enum view_kind kind, int argc, const char **argv, GError **error)
{
    g_auto(Summing) summing = {};
    g_autofree char *metrics = nullptr;
    g_autofree char *by = nullptr;
    g_autofree char *keys_help =
        g_strdup_printf("group by these keys, named like the filters (default: %s)",
                        view_default_keys(kind, OUTPUT_TEXT));
    static char no_tree[] = "none"; /* popt stores NULL for a -g without a value. */
    char *tree_words = no_tree;
    int with_children = 0;
    const struct poptOption options[] = {
        {"metrics", 0, POPT_ARG_STRING, &metrics, 0,
         "the metrics to show, or 'all'; 'list' lists them", "LIST"},
        {"by", 0, POPT_ARG_STRING, &by, 0, "order by this metric", "METRIC"},
        {"children", 0, POPT_ARG_VAL, &with_children, 1, "count each sample for its callers too",
         nullptr},
        {"no-children", 0, POPT_ARG_VAL | POPT_ARGFLAG_DOC_HIDDEN, &with_children, 0, nullptr,
         nullptr},
        {"call-graph", 'g', POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL, &tree_words, 0,
         "show each row's call tree, from the caller (default) or the callee, down to a percent "
         "(default: 0.5)",
         "ORDER,PERCENT"},
        POPT_TABLEEND,
    };
    struct reading *reading = &summing.reading;
    /* The first two options are for IBS. */
    const bool is_parsed = parse_options(&summing, argc, argv, keys_help,
                                         &options[kind == VIEW_REPORT ? 2 : 0], error) &&
                           tree_parse_request(&summing.tree, tree_words, error);
    const bool with_tree = summing.tree.order != TREE_NONE;

    if (tree_words != no_tree)
        g_free(tree_words);
    if (!is_parsed)
        return false;
    if (with_tree && reading->format == OUTPUT_CSV)
        return misuse(error, "CSV has no room for call trees; use -g with text or json");
    /* Trees name functions, and so do the default keys and, in IBS reports, addresses. */
    if (with_tree || summing.keys.count == 0 ||
        key_list_find(&summing.keys, KEY_IP) < summing.keys.count)
        reading_want_key(reading, KEY_SYM);
    reading->ignores_caller_addresses = kind == VIEW_REPORT && !with_tree;
    if (metrics && g_ascii_strcasecmp(metrics, "list") == 0)
        return list_metrics(kind, error);
    if (kind == VIEW_REPORT
            ? !reading_open(reading, with_children || with_tree, error)
            : !reading_open_ibs(reading, kind == VIEW_IBS_FETCH ? EVENT_IBS_FETCH : EVENT_IBS_OP,
                                with_children || with_tree, error))
        return false;

    const struct view_request request = {
        .kind = kind,
        .event_index = reading->event_index,
        .filter = &reading->filter,
        .keys = summing.keys,
        .metrics = metrics,
        .by = by,
        .with_children = with_children,
        .format = reading->format,
        .with_stacks = with_tree,
    };

    return print_view(&summing, &request, error);
}

bool run_report(int argc, const char **argv, GError **error)
{
    return run_view(VIEW_REPORT, argc, argv, error);
}

bool run_mem(int argc, const char **argv, GError **error)
{
    return run_view(VIEW_MEM, argc, argv, error);
}

bool run_ibs(int argc, const char **argv, GError **error)
{
    const char *unit = argc > 1 ? argv[1] : "";
    const bool is_fetch = g_ascii_strcasecmp(unit, "fetch") == 0;

    if (g_str_equal(unit, "--help") || g_str_equal(unit, "-h"))
        return run_view(VIEW_IBS_OP, 2, (const char *[]){"ibs op|fetch", unit, nullptr}, error);
    if (!is_fetch && g_ascii_strcasecmp(unit, "op") != 0)
        return misuse(error, "name the unit first: `domprof ibs op` or `domprof ibs fetch`");

    g_autofree const char **arguments = g_memdup2(argv + 1, (argc - 1) * sizeof(*argv));

    arguments[0] = is_fetch ? "ibs fetch" : "ibs op";
    return run_view(is_fetch ? VIEW_IBS_FETCH : VIEW_IBS_OP, argc - 1, arguments, error);
}

static bool passes_many_hosts(const struct reading *reading)
{
    const bool *rejects = reading->filter.rejects[COLUMN_CONTEXT];
    const GPtrArray *hosts = reading->recording->context_hosts;
    const char *host = nullptr;

    for (uint32_t id = 1; hosts && id < hosts->len; id++) {
        if (rejects && rejects[id])
            continue;
        if (host && host != hosts->pdata[id])
            return true;
        host = hosts->pdata[id];
    }
    return false;
}

bool run_c2c(int argc, const char **argv, GError **error)
{
    g_auto(Summing) summing = {};
    const struct poptOption no_options[] = {POPT_TABLEEND};
    struct reading *reading = &summing.reading;

    reading_want_key(reading, KEY_SYM);
    if (!parse_options(&summing, argc, argv, "tell accesses apart by these keys too", no_options,
                       error) ||
        !reading_open_ibs(reading, EVENT_IBS_OP, false, error))
        return false;
    if (passes_many_hosts(reading))
        return failure(error, "hosts share no cache lines; choose one with --host");

    g_autoptr(Contention) contention =
        contention_build(reading->recording, reading->event_index, &reading->filter, &summing.keys);

    return c2c_print(reading->recording, contention, &summing.keys, reading->format,
                     summing.row_limit, error) &&
           reading_conclude(reading, error);
}
