/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/cli/commands.h"
#include "decode/cli/reading.h"
#include "decode/diff/print.h"
#include "decode/export/destination.h"
#include "decode/html/html.h"

#include <math.h>

#define NO_LIMIT  INT_MAX
#define TEXT_ROWS 100
/* Of the total. A gate that lets such a rise pass as noise says so. */
#define DOUBTFUL_PERCENT 2

typedef struct diff_options {
    char **key_lists;
    char *view, *by, *metrics, *measure, *threshold, *fail_above, *output_path;
    char *spans[SIDE_COUNT];
    int with_children, row_limit;
} DiffOptions;

static void diff_options_clear(struct diff_options *options)
{
    char *const texts[] = {options->view,           options->by,
                           options->metrics,        options->measure,
                           options->threshold,      options->fail_above,
                           options->output_path,    options->spans[SIDE_OLD],
                           options->spans[SIDE_NEW]};

    g_strfreev(options->key_lists);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DiffOptions, diff_options_clear)

/* Each side parses the whole command line, and keeps its own recording and span. */
static bool parse_side(struct reading *reading, enum side_index side, struct diff_options *options,
                       int argc, const char **argv, GError **error)
{
    const struct poptOption table[] = {
        {"sort", 's', POPT_ARG_ARGV, &options->key_lists, 0,
         "match rows by these keys, named like the filters (default: domain,comm,mode,dso,sym)",
         "KEYS"},
        {"children", 0, POPT_ARG_VAL, &options->with_children, 1,
         "count each sample for its callers too", nullptr},
        {"no-children", 0, POPT_ARG_VAL | POPT_ARGFLAG_DOC_HIDDEN, &options->with_children, 0,
         nullptr, nullptr},
        {"measure", 0, POPT_ARG_STRING, &options->measure, 0,
         "compare each row's share (default), its rate a second, or its total", "WHAT"},
        {"threshold", 0, POPT_ARG_STRING, &options->threshold, 0,
         "leave out changes under this percent of all rows together", "PERCENT"},
        {"fail-above", 0, POPT_ARG_STRING, &options->fail_above, 0,
         "exit with 1 if a row rose significantly, by more than this percent of its old value",
         "PERCENT"},
        {"limit", 0, POPT_ARG_INT, &options->row_limit, 0, "print only the first rows", "ROWS"},
        {"old-time", 0, POPT_ARG_STRING, &options->spans[SIDE_OLD], 0, "--time for OLD only",
         "FROM,TO"},
        {"new-time", 0, POPT_ARG_STRING, &options->spans[SIDE_NEW], 0, "--time for NEW only",
         "FROM,TO"},
        {"ibs", 0, POPT_ARG_STRING, &options->view, 0,
         "compare what `ibs op`, `ibs fetch` or `mem` shows", "op|fetch|mem"},
        {"by", 0, POPT_ARG_STRING, &options->by, 0, "IBS: the metric to compare", "METRIC"},
        {"metrics", 0, POPT_ARG_STRING, &options->metrics, 0,
         "IBS: more metrics to show for both sides", "LIST"},
        {"output", 'o', POPT_ARG_STRING, &options->output_path, 0,
         "the file for --format html, a differential flame graph", "FILE"},
        POPT_TABLEEND,
    };

    options->row_limit = NO_LIMIT;
    reading->files_help = "OLD NEW";
    reading->offers_html = true;
    if (!reading_parse_options(reading, argc, argv, table, true, error))
        return false;

    const unsigned count = reading->paths ? g_strv_length(reading->paths) : 0;

    if (count != SIDE_COUNT && (count != 1 || !options->spans[side]))
        return misuse(error, "name two recordings or folders, OLD and NEW; or one, with "
                             "--old-time and --new-time");
    g_free(reading->path);
    reading->path = g_strdup(reading->paths[MIN(side, count - 1)]);
    g_clear_pointer(&reading->paths, g_strfreev);
    return !options->spans[side] ||
           filter_parse_time(&reading->request, options->spans[side], error);
}

/* Without a text, *percent stays. */
static bool parse_percent(const char *option, const char *text, double *percent, GError **error)
{
    char *end;

    if (!text)
        return true;
    *percent = g_ascii_strtod(text, &end);
    return (end != text && (!*end || g_str_equal(end, "%")) && isfinite(*percent) &&
            *percent >= 0) ||
           misuse(error, "%s takes a percent, such as 0.5 or 10, and not '%s'", option, text);
}

/* Without a text, *place stays. */
static bool parse_word(const char *option, const char *text, const char *const *words,
                       unsigned *place, GError **error)
{
    for (unsigned i = 0; text && words[i]; i++) {
        if (g_ascii_strcasecmp(text, words[i]) == 0) {
            *place = i;
            return true;
        }
    }
    return !text || misuse(error, "%s takes %s, %s or %s, and not '%s'", option, words[0], words[1],
                           words[2], text);
}

static bool parse_request(struct diff_request *request, const struct diff_options *options,
                          const struct reading *reading, GError **error)
{
    static const char *const views[] = {"op", "fetch", "mem", nullptr};
    const bool is_fetch =
        reading->event_name && g_ascii_strncasecmp(reading->event_name, "ibs_fetch", 9) == 0;
    unsigned view = is_fetch;
    unsigned measure = MEASURE_SHARE;

    for (char **list = options->key_lists; list && *list; list++) {
        if (!key_list_add(&request->view.keys, *list, error))
            return false;
    }
    if (!parse_word("--ibs", options->view, views, &view, error) ||
        !parse_word("--measure", options->measure, measure_names, &measure, error) ||
        !parse_percent("--threshold", options->threshold, &request->threshold_percent, error))
        return false;
    request->measure = measure;
    request->view.kind =
        options->view || options->by || options->metrics ? VIEW_IBS_OP + view : VIEW_REPORT;
    request->view.by = options->by;
    request->view.metrics = options->metrics;
    request->view.with_children = options->with_children;
    request->view.format = reading->format;
    if (options->row_limit < 0)
        return misuse(error, "--limit takes a number of rows, and not %d", options->row_limit);
    if (reading->wants_html && request->view.kind != VIEW_REPORT)
        return misuse(
            error, "the flame graph compares samples and no IBS metric; choose its event with -e");
    if (reading->wants_html != (options->output_path != nullptr))
        return misuse(error, reading->wants_html
                                 ? "name the page's file with -o"
                                 : "-o is for --format html; the other formats go to stdout");
    return true;
}

static bool open_side(struct reading *reading, const struct view_request *view, GError **error)
{
    const bool with_stacks = view->with_children || reading->wants_html;

    for (size_t i = 0; i < view->keys.count; i++)
        reading_want_key(reading, view->keys.keys[i] - all_keys);
    if (view->keys.count == 0 || reading->wants_html ||
        key_list_find(&view->keys, KEY_IP) < view->keys.count)
        reading_want_key(reading, KEY_SYM);
    reading->request.allows_absent = true;
    reading->ignores_caller_addresses = view->kind == VIEW_REPORT;
    if (view->kind == VIEW_REPORT)
        return reading_open(reading, with_stacks, error);
    return reading_open_ibs(reading, view->kind == VIEW_IBS_FETCH ? EVENT_IBS_FETCH : EVENT_IBS_OP,
                            with_stacks, error);
}

/* A value that only one side has is a finding. One that both lack is a slip. */
static bool check_filters(const struct reading *old, const struct reading *new, GError **error)
{
    struct filter_request request = new->request;
    struct filter filter;

    request.allows_absent = false;
    request.peer = old->recording;

    const bool ok = filter_init(&filter, new->recording, &request, error);

    filter_clear(&filter);
    return ok;
}

/* Without -e, NEW follows OLD. Any timer measures the same, whatever its name. */
static bool match_events(const struct reading *old, struct reading *new, GError **error)
{
    const struct event *event = recording_event(old->recording, old->event_index);
    g_autofree char *label = recording_event_label(old->recording, old->event_index);

    if (new->event_name || recording_find_event(new->recording, label, &new->event_index, nullptr))
        return true;
    for (uint32_t i = 0; event->kind == EVENT_TIMER && i < new->recording->events->len; i++) {
        new->event_index = i;
        if (recording_event(new->recording, i)->kind == EVENT_TIMER)
            return true;
    }
    return failure(error, "%s has no event %s, as %s has; choose one that both have with -e",
                   new->recording->path, label, old->recording->path);
}

static bool write_page(struct reading *old, struct reading *new, const char *path, GError **error)
{
    g_auto(Destination) destination = {};

    return destination_open(&destination, path, 0, error) &&
           html_export_diff(old, new, destination.stream, error) &&
           destination_commit(&destination, error);
}

static void warn_of_doubt(const struct diff *diff, double limit_percent)
{
    for (uint32_t n = 0; n < diff->rows->len; n++) {
        const struct diff_row *row = diff_row(diff, n);

        if (row->is_significant || row->is_idle || row->impact_percent < DOUBTFUL_PERCENT ||
            !(diff_relative_percent(row) > limit_percent))
            continue;

        g_autofree char *name = diff_row_name(diff, row);
        g_autofree char *warning =
            g_strdup_printf("warning: %s rose from %.2f to %.2f, but that may be noise; to tell, "
                            "record for longer and repeat the work many times",
                            name, row->values[SIDE_OLD], row->values[SIDE_NEW]);

        command_complain(warning);
        return;
    }
}

/* A gate must not open for want of evidence. */
static bool check_gate(const struct diff *diff, double limit_percent, GError **error)
{
    const struct diff_row *first = nullptr;
    uint32_t count = 0;

    for (enum side_index side = 0; side < SIDE_COUNT; side++) {
        if (diff->sides[side].input.recording->cut)
            return failure(error, "--fail-above needs whole recordings; record %s anew",
                           diff->sides[side].input.recording->path);
        if (diff->compared_count == 0 ||
            diff->sides[side].view->table->totals[METRIC_SAMPLES] < STRETCH_COUNT)
            return failure(error, "there are too few samples for --fail-above to see a change; "
                                  "record for longer, or at a higher rate");
    }
    for (uint32_t n = 0; n < diff->rows->len; n++) {
        const struct diff_row *row = diff_row(diff, n);

        if (diff_is_regression(row) && diff_relative_percent(row) > limit_percent && count++ == 0)
            first = row;
    }
    if (!first) {
        warn_of_doubt(diff, limit_percent);
        return true;
    }

    g_autofree char *name = diff_row_name(diff, first);

    return failure(error,
                   "%u row%s rose by more than %g%%, first of all %s: from %.2f to %.2f (%s)",
                   count, count == 1 ? "" : "s", limit_percent, name, first->values[SIDE_OLD],
                   first->values[SIDE_NEW], diff->unit);
}

static bool conclude(const struct reading *old, const struct reading *new, GError **error)
{
    g_autoptr(GError) old_error = nullptr;

    if (g_strcmp0(old->recording->cut, new->recording->cut) == 0 &&
        g_strcmp0(old->recording->damage, new->recording->damage) == 0)
        return reading_conclude(new, error);
    if (reading_conclude(old, &old_error))
        return reading_conclude(new, error);
    if (!reading_conclude(new, error))
        g_prefix_error(error, "%s\n", old_error->message);
    else
        g_propagate_error(error, g_steal_pointer(&old_error));
    return false;
}

bool run_diff(int argc, const char **argv, GError **error)
{
    g_auto(Reading) old = {};
    g_auto(Reading) new = {};
    g_auto(DiffOptions) options = {};
    g_auto(DiffOptions) same_options = {};
    struct diff_request request = {};
    double limit_percent = 0;

    if (!parse_side(&old, SIDE_OLD, &options, argc, argv, error) ||
        !parse_side(&new, SIDE_NEW, &same_options, argc, argv, error) ||
        !parse_request(&request, &options, &old, error) ||
        !parse_percent("--fail-above", options.fail_above, &limit_percent, error) ||
        !open_side(&old, &request.view, error) || !open_side(&new, &request.view, error) ||
        !check_filters(&old, &new, error) || !match_events(&old, &new, error))
        return false;
    request.inputs[SIDE_OLD] = (struct diff_input){old.recording, old.event_index, &old.filter};
    request.inputs[SIDE_NEW] = (struct diff_input){new.recording, new.event_index, &new.filter};
    if (options.row_limit == NO_LIMIT && old.format == OUTPUT_TEXT)
        options.row_limit = TEXT_ROWS;

    g_autoptr(Diff) diff = diff_build(&request, error);

    if (!diff && (old.recording->damage || new.recording->damage))
        g_prefix_error(error, "%s\n",
                       old.recording->damage ? old.recording->damage : new.recording->damage);
    return diff &&
           (old.wants_html ? write_page(&old, &new, options.output_path, error)
                           : diff_print(diff, old.format, options.row_limit, error)) &&
           conclude(&old, &new, error) &&
           (!options.fail_above || check_gate(diff, limit_percent, error));
}
