/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/view.h"

#include "decode/ibs/columns.h"
#include "decode/ibs/meaning.h"

#include <math.h>

#define INSTRUCTION_KEYS {"domain,comm,symoff", "domain,comm,mode,dso,sym,ip,symoff"}
#define REPORT_KEYS      "domain,comm,mode,dso,sym"
#define MEM_KEYS         "mem,tlb,node,daddr,domain,comm"

static const struct preset {
    const char *command;
    const struct figure *figures; /* NULL for any event. */
    const char *keys[2];          /* For text, and for the other formats. */
    const char *text_metrics;
    const char *weight;
    uint64_t facts;
} presets[] = {
    [VIEW_REPORT] = {"report", nullptr, {REPORT_KEYS, REPORT_KEYS}, "", nullptr, 0},
    [VIEW_IBS_OP] = {"ibs op", ibs_op_figures, INSTRUCTION_KEYS, "dc_miss,lat_p50,lat_p99,br_misp",
                     "lost_cycles", 0},
    [VIEW_IBS_FETCH] = {"ibs fetch", ibs_fetch_figures, INSTRUCTION_KEYS,
                        "ic_miss,itlb_miss,lat_p50,lat_p99", "latency", 0},
    [VIEW_MEM] =
        {"mem", ibs_op_figures, {MEM_KEYS, MEM_KEYS}, "lat_p50", "ld_l1_dc_miss_lat", FACT(MEMORY)},
};

#define SAMPLES(word, self) {.name = (word), .part.addend = ADDEND_ONE, .is_self = (self)}
#define SHARE(word, self)   {.name = (word), .kind = FIGURE_SHARE, .is_self = (self)}

/* By whether the format is other than text, and whether the table has children. */
static const struct figure basic_figures[2][2][5] = {
    {{SHARE("percent", false), SAMPLES("samples", false)},
     {SHARE("children", false), SHARE("self", true), SAMPLES("samples", false)}},
    {{SAMPLES("samples", false), SHARE("percent", false)},
     {SAMPLES("samples", false), SHARE("percent", false), SAMPLES("self_samples", true),
      SHARE("self_percent", true)}},
};

/* A figure, with the places of its metrics in the query. */
struct bound_figure {
    const struct figure *figure;
    size_t part, whole;
};

struct plan {
    const struct preset *preset;
    const struct figure *basics;
    uint64_t possible_facts;
    struct query query;
    GArray *figures;
    const struct figure *by;
    size_t first_metric;
};

bool view_find_event(const struct recording *recording, enum event_kind unit, uint32_t *event_index,
                     GError **error)
{
    const char *name = unit == EVENT_IBS_OP ? "ibs_op" : "ibs_fetch";

    for (*event_index = 0; *event_index < recording->events->len; ++*event_index) {
        if (recording_event(recording, *event_index)->kind == unit)
            return true;
    }
    return failure(error,
                   "%s has no %s event; record one on an AMD host with `domprof record -e %s`",
                   recording->path, name, name);
}

const char *view_default_keys(enum view_kind kind, enum output_format format)
{
    return presets[kind].keys[format != OUTPUT_TEXT];
}

void view_list_metrics(struct output *output, enum view_kind kind)
{
    const struct figure *const lists[] = {presets[kind].figures, latency_figures};

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        for (const struct figure *figure = lists[i]; figure->name; figure++) {
            output_printf(output, "%-32s %s", figure->name, figure->help);
            if (figure->alias)
                output_printf(output, " (%s)", figure->alias);
            output_text(output, "\n");
        }
    }
}

/* OProfile's and uProf's spellings pass too. */
static const struct figure *find_figure(const struct plan *plan, const char *typed)
{
    static const char *const prefixes[] = {"ibs_op_", "ibs_fetch_", "ibs_", ""};
    const struct figure *const lists[] = {plan->basics, plan->preset->figures, latency_figures};
    g_autofree char *word = g_strstrip(g_ascii_strdown(typed, -1));
    size_t prefix = 0;

    if (g_str_has_suffix(word, "_%"))
        word[strlen(word) - 2] = '\0';
    while (!g_str_has_prefix(word, prefixes[prefix]))
        prefix++;

    const char *name = word + strlen(prefixes[prefix]);

    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        for (const struct figure *figure = lists[i]; figure->name; figure++) {
            if (g_str_equal(name, figure->name) || g_strcmp0(name, figure->alias) == 0)
                return figure;
        }
    }
    return nullptr;
}

static bool is_possible(const struct plan *plan, const struct figure *figure)
{
    return !(figure->part.facts & ~plan->possible_facts);
}

static const struct figure *need_figure(const struct plan *plan, const char *name, GError **error)
{
    const struct figure *figure = find_figure(plan, name);

    if (!figure)
        (void)misuse(error, "'%s' is not a metric; `domprof %s --metrics list` lists them", name,
                     plan->preset->command);
    else if (!is_possible(plan, figure))
        (void)failure(error,
                      "the recording's processor does not report %s, or an erratum voids it; "
                      "`--metrics all` shows what it has%s",
                      figure->name,
                      plan->preset->figures == ibs_fetch_figures
                          ? ", and `latency` stands in for misses"
                          : "");
    else
        return figure;
    return nullptr;
}

/* Shows a figure, once. */
static struct bound_figure show(struct plan *plan, const struct figure *figure)
{
    const struct bound_figure bound = {figure, metrics_add(&plan->query.metrics, figure->part),
                                       metrics_add(&plan->query.metrics, figure->whole)};

    for (uint32_t i = 0; i < plan->figures->len; i++) {
        if (g_array_index(plan->figures, struct bound_figure, i).figure == figure)
            return bound;
    }
    g_array_append_val(plan->figures, bound);
    return bound;
}

static void show_all(struct plan *plan, const struct figure *figures)
{
    for (; figures->name; figures++) {
        if (is_possible(plan, figures))
            show(plan, figures);
    }
}

static bool show_metrics(struct plan *plan, const struct view_request *request, GError **error)
{
    if (request->metrics ? g_ascii_strcasecmp(request->metrics, VIEW_ALL_METRICS) == 0
                         : request->format != OUTPUT_TEXT) {
        show_all(plan, plan->preset->figures);
        show_all(plan, latency_figures);
        return true;
    }

    g_auto(GStrv) names =
        g_strsplit(request->metrics ? request->metrics : plan->preset->text_metrics, ",", -1);

    for (char **name = names; *name; name++) {
        const struct figure *figure = need_figure(plan, *name, request->metrics ? error : nullptr);

        if (figure)
            show(plan, figure);
        else if (request->metrics)
            return false;
    }
    return true;
}

static double evaluate(const struct table *table, const struct bound_figure *bound, uint32_t row)
{
    const struct figure *figure = bound->figure;
    const uint64_t *sums = (figure->is_self ? table_self : table_sums)(table, row);

    switch (figure->kind) {
    case FIGURE_SHARE:
        return 100 * table_share(table, sums);
    case FIGURE_RATIO:
        return sums[bound->whole]
                   ? figure->scale * (double)sums[bound->part] / (double)sums[bound->whole]
                   : NAN;
    case FIGURE_PERCENTILE:
        return latencies_percentile(table->latencies, row, figure->scale);
    case FIGURE_BUCKET:
        return (double)latencies_count(table->latencies, row, figure->scale, figure->limit);
    default:
        return (double)sums[bound->part];
    }
}

struct ordering {
    const struct table *table;
    struct bound_figure bound;
};

/* No figure is negative, so a double's bits rise with it. Rows without a value come last. */
static uint64_t weigh_figure(const void *data, uint32_t row)
{
    const struct ordering *ordering = data;
    const double value = evaluate(ordering->table, &ordering->bound, row);
    uint64_t bits;

    memcpy(&bits, &value, sizeof(bits));
    return isnan(value) ? 0 : bits + 1;
}

/* A sum becomes the weight behind `percent`. Any other figure is left in `ordering`. */
static bool plan_ibs(struct plan *plan, const struct recording *recording,
                     const struct view_request *request, struct ordering *ordering, GError **error)
{
    const enum event_kind unit = request->kind == VIEW_IBS_FETCH ? EVENT_IBS_FETCH : EVENT_IBS_OP;
    const struct figure *weight = find_figure(plan, plan->preset->weight);

    for (uint32_t i = 0; i < recording_host_count(recording); i++)
        plan->possible_facts |=
            ibs_possible_facts(ibs_host_traits(recording_host(recording, i)), unit);
    plan->by = weight;
    plan->query.with_latencies = true;
    plan->query.facts = plan->preset->facts;
    if (request->format == OUTPUT_TEXT &&
        key_list_find(&plan->query.keys, KEY_IP) < plan->query.keys.count)
        key_list_append(&plan->query.keys, KEY_SYMOFF);
    if (request->by) {
        const struct figure *by = need_figure(plan, request->by, error);

        if (!by)
            return false;

        const struct bound_figure bound = show(plan, by);

        plan->by = by;
        if (by->kind == FIGURE_SUM)
            weight = by;
        else
            ordering->bound = bound;
    }
    plan->query.weight = metrics_add(
        &plan->query.metrics, (struct metric){weight->part.facts, weight->part.addend, true});
    plan->query.weight_name = weight->name;
    plan->first_metric = plan->figures->len;
    return show_metrics(plan, request, error);
}

static struct number_column column_of(const struct table *table, const struct bound_figure *bound)
{
    const struct figure *figure = bound->figure;

    if (figure->kind == FIGURE_SHARE || (figure->kind == FIGURE_RATIO && figure->scale == 100))
        return (struct number_column){figure->name, NUMBER_PERCENT, 100};
    if (figure->kind == FIGURE_RATIO)
        return (struct number_column){figure->name, NUMBER_FRACTION, LATENCY_MAX_CYCLES};
    return (struct number_column){figure->name, NUMBER_WHOLE,
                                  figure->kind == FIGURE_PERCENTILE
                                      ? LATENCY_MAX_CYCLES
                                      : evaluate(table, bound, TABLE_TOTAL)};
}

/* CPUs, nodes and machine addresses mean nothing apart from their host. */
static struct key_list choose_keys(const struct recording *recording,
                                   const struct view_request *request)
{
    static const enum key_index of_one_host[] = {KEY_CPU, KEY_NODE, KEY_PADDR, KEY_LINE};
    const struct key_list *asked = &request->keys;
    struct key_list keys = {};
    bool needs_host = asked->count == 0;

    for (size_t i = 0; i < G_N_ELEMENTS(of_one_host); i++)
        needs_host |= key_list_find(asked, of_one_host[i]) < asked->count;
    if (needs_host && recording->has_many_hosts && !request->is_for_comparing &&
        key_list_find(asked, KEY_HOST) == asked->count)
        key_list_append(&keys, KEY_HOST);
    /* Not by index: annotate has a key of its own. */
    for (size_t i = 0; i < asked->count; i++)
        keys.keys[keys.count++] = asked->keys[i];
    if (asked->count == 0)
        key_list_add(&keys, view_default_keys(request->kind, request->format), nullptr);
    return keys;
}

struct view *view_build(struct recording *recording, const struct view_request *request,
                        GError **error)
{
    g_autoptr(View) view = g_new0(struct view, 1);
    struct ordering ordering = {};

    view->figures = g_array_new(FALSE, FALSE, sizeof(struct bound_figure));
    view->columns = g_array_new(FALSE, FALSE, sizeof(struct number_column));

    struct plan plan = {
        .preset = &presets[request->kind],
        .basics = basic_figures[request->format != OUTPUT_TEXT][request->with_children],
        .query = query_new(request->event_index, request->filter),
        .figures = view->figures,
    };

    plan.query.keys = choose_keys(recording, request);
    plan.query.with_children = request->with_children;
    plan.query.with_stacks = request->with_stacks;
    plan.query.keeps_grouping = request->is_for_comparing;
    show_all(&plan, plan.basics);
    plan.first_metric = plan.figures->len;
    if (plan.preset->figures && !plan_ibs(&plan, recording, request, &ordering, error))
        return nullptr;
    view->by = plan.by;
    view->first_metric = plan.first_metric;
    ordering.table = view->table = table_build(recording, &plan.query);
    if (ordering.bound.figure)
        table_reorder(view->table, weigh_figure, &ordering);
    for (uint32_t i = 0; i < view->figures->len; i++) {
        const struct number_column column =
            column_of(view->table, &g_array_index(view->figures, struct bound_figure, i));

        g_array_append_val(view->columns, column);
    }
    return g_steal_pointer(&view);
}

static double number_of(const void *data, uint32_t row, size_t place)
{
    const struct view *view = data;

    return evaluate(view->table, &g_array_index(view->figures, struct bound_figure, place), row);
}

static struct spelling label_of(const void *data, uint32_t row, size_t place,
                                enum output_format format)
{
    return grouping_spell(((const struct view *)data)->table->grouping, row, place, format);
}

static void prefetch_row(const void *data, uint32_t row)
{
    const struct table *table = ((const struct view *)data)->table;

    __builtin_prefetch(table_self(table, row));
    metrics_prefetch(&table->query.metrics, table_sums(table, row));
    if (table->latencies)
        latencies_prefetch(table->latencies, row);
    grouping_prefetch(table->grouping, row);
}

double view_metric(const struct view *view, uint32_t row, const char *name)
{
    for (uint32_t i = 0; i < view->columns->len; i++) {
        if (g_str_equal(g_array_index(view->columns, struct number_column, i).name, name))
            return number_of(view, row, i);
    }
    return NAN;
}

struct sheet view_sheet(const struct view *view, uint32_t row_limit)
{
    const struct key_list *keys = &view->table->query.keys;
    struct sheet sheet = {
        .data = view,
        .row_count = MIN(row_limit, view->table->row_count),
        .rows = view->table->order,
        .label_count = keys->count,
        .label = label_of,
        .number_count = view->columns->len,
        .numbers = (const struct number_column *)view->columns->data,
        .number = number_of,
        .prefetch = prefetch_row,
    };

    for (size_t i = 0; i < keys->count; i++)
        sheet.labels[i] = keys->keys[i]->name;
    return sheet;
}

void view_free(struct view *view)
{
    if (!view)
        return;
    table_free(view->table);
    g_array_unref(view->figures);
    g_array_unref(view->columns);
    g_free(view);
}
