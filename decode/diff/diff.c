/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/diff/diff.h"

#include "decode/report/rank.h"

#include <math.h>

/* Impacts are ranked to this many steps a percent, so that rounding breaks no ties. */
#define IMPACT_STEPS 1e7
#define IMPACT_BITS  48

static const struct figure period_figure = {.name = "period", .part.addend = ADDEND_ONE};

/* Addresses move with every boot and every start, and so do not name an instruction or data. */
static struct key_list lasting_keys(const struct view_request *request)
{
    static const char *const defaults[] = {
        [VIEW_REPORT] = "domain,comm,mode,dso,sym",
        [VIEW_IBS_OP] = "domain,comm,dso,sym",
        [VIEW_IBS_FETCH] = "domain,comm,dso,sym",
        [VIEW_MEM] = "mem,domain,comm,dso,sym",
    };
    struct key_list keys = {};

    for (size_t i = 0; i < request->keys.count; i++) {
        const enum key_index key = request->keys.keys[i] - all_keys;

        if (key == KEY_IP)
            key_list_append(&keys, KEY_DSO);
        key_list_append(&keys, key == KEY_IP ? KEY_SYMOFF : key);
    }
    if (keys.count == 0)
        key_list_add(&keys, defaults[request->kind], nullptr);
    return keys;
}

static bool build_side(struct diff *diff, const struct diff_request *request, enum side_index index,
                       GError **error)
{
    struct diff_side *side = &diff->sides[index];
    struct view_request view = request->view;

    side->input = request->inputs[index];
    view.event_index = side->input.event_index;
    view.filter = side->input.filter;
    view.keys = lasting_keys(&request->view);
    view.metrics = view.metrics ? view.metrics : "";
    view.is_for_comparing = true;
    side->view = view_build(side->input.recording, &view, error);
    if (!side->view)
        return false;
    if (side->view->table->totals[METRIC_SAMPLES] == 0)
        return failure(error, "%s has no samples%s, so there is nothing to compare; %s",
                       side->input.recording->path,
                       view.filter->columns ? " that pass the filters" : "",
                       view.filter->columns ? "widen the filters" : "record for longer");
    diff->figure =
        side->view->by && side->view->by->kind != FIGURE_SHARE ? side->view->by : &period_figure;
    if (!survey_is_additive(diff->figure) && request->measure != MEASURE_SHARE)
        return misuse(error, "--measure is for counts and sums, and %s is neither; leave it out",
                      diff->figure->name);
    side->survey =
        survey_take(side->input.recording, side->view->table, diff->figure, request->measure);
    return true;
}

static void choose_unit(struct diff *diff, enum view_kind kind)
{
    static const char *const sampled[] = {
        [VIEW_IBS_OP] = "ops", [VIEW_IBS_FETCH] = "fetches", [VIEW_MEM] = "loads and stores"};
    const struct diff_input *input = &diff->sides[SIDE_OLD].input;
    const struct figure *figure = diff->figure;
    const bool is_period = figure == &period_figure;
    const bool is_time =
        is_period && recording_event(input->recording, input->event_index)->kind == EVENT_TIMER;

    if (!survey_is_additive(figure)) {
        diff->scale = figure->kind == FIGURE_RATIO ? figure->scale : 1;
        diff->is_percent = diff->scale == 100;
        diff->unit = g_strdup_printf("%s: %s", figure->name, figure->help);
    } else if (diff->measure == MEASURE_SHARE) {
        diff->scale = 100;
        diff->is_percent = is_period;
        diff->unit = is_period ? g_strdup("percent of all samples, weighted by period")
                               : g_strdup_printf("%s in 100 %s", figure->name, sampled[kind]);
    } else {
        diff->scale = is_time ? 1e-6 : 1;
        diff->unit = g_strconcat(is_time     ? "ms of CPU time"
                                 : is_period ? "events"
                                             : figure->name,
                                 diff->measure == MEASURE_RATE ? " a second" : " in all", nullptr);
    }
}

static bool is_compared(const struct diff *diff, struct row_pair pair)
{
    const uint64_t old = diff->sides[SIDE_OLD].survey.rows[pair.rows[SIDE_OLD]].counted;
    const uint64_t new = diff->sides[SIDE_NEW].survey.rows[pair.rows[SIDE_NEW]].counted;

    return (survey_is_additive(diff->figure) ? old + new : MIN(old, new)) >= MIN_COMPARED_SAMPLES;
}

static double percentile_at(const struct diff_side *side, uint32_t row, double percent)
{
    return row == NO_ROW || percent <= 0 || percent > 100
               ? NAN
               : latencies_percentile(side->view->table->latencies, row, percent);
}

/* Woodruff's way: the interval of the share of latencies below a percentile, turned to cycles. */
static double percentile_margin(const struct diff *diff, const struct diff_side *side, uint32_t row,
                                double critical)
{
    const struct surveyed_row *surveyed = &side->survey.rows[row];
    const double percent = diff->figure->scale;
    const double variance =
        MAX(percent * (100 - percent) / surveyed->own.whole, 1e4 * surveyed->stretch_variance);
    const double reach = critical * sqrt(variance);
    const double middle = percentile_at(side, row, percent);
    const double below = middle - percentile_at(side, row, percent - reach);
    const double above = percentile_at(side, row, percent + reach) - middle;

    return percent == 100 || isnan(below + above) ? NAN : MAX(below, above);
}

/* What a change of `1` in a row's value amounts to, in percent of all rows together. */
static double impact_of_one(const struct diff *diff, const struct estimate estimates[SIDE_COUNT])
{
    double total = 0;
    double share = 0;

    for (enum side_index index = 0; index < SIDE_COUNT; index++) {
        const struct diff_side *side = &diff->sides[index];
        const struct moments *all = &side->survey.all;
        const bool is_additive = survey_is_additive(diff->figure);

        total = fmax(total, diff->figure->kind == FIGURE_PERCENTILE
                                ? side->overall_percentile
                                : diff->scale * all->part /
                                      (is_additive ? estimates[index].sums.whole : all->whole));
        share = fmax(share, is_additive ? 1 : estimates[index].sums.whole / all->whole);
    }
    return total > 0 ? 100 * share / total : 0;
}

static struct diff_row compare_row(const struct diff *diff, struct row_pair pair, double critical)
{
    const bool is_percentile = diff->figure->kind == FIGURE_PERCENTILE;
    struct diff_row row = {.pair = pair, .margin = NAN, .is_idle = true};
    struct estimate estimates[SIDE_COUNT];

    for (enum side_index index = 0; index < SIDE_COUNT; index++) {
        const struct diff_side *side = &diff->sides[index];
        const struct moments *sums = &estimates[index].sums;

        estimates[index] = survey_estimate(&side->survey, pair.rows[index]);
        row.values[index] = is_percentile
                                ? percentile_at(side, pair.rows[index], diff->figure->scale)
                            : sums->whole > 0 ? diff->scale * sums->part / sums->whole
                                              : NAN;
        row.is_idle &= side->survey.rows[pair.rows[index]].busy_lead <= 0;
    }
    if (!isnan(diff_change(&row)))
        row.impact_percent = fabs(diff_change(&row)) * impact_of_one(diff, estimates);
    if (!is_compared(diff, pair))
        return row;
    if (is_percentile)
        row.margin =
            hypot(percentile_margin(diff, &diff->sides[SIDE_OLD], pair.rows[SIDE_OLD], critical),
                  percentile_margin(diff, &diff->sides[SIDE_NEW], pair.rows[SIDE_NEW], critical));
    else
        row.margin = critical * diff->scale *
                     sqrt(statistics_change_variance(&estimates[SIDE_OLD], &estimates[SIDE_NEW]));
    /* A row that is everything on both sides has no margin, and only rounding for a change. */
    row.is_significant =
        fabs(diff_change(&row)) > row.margin && row.impact_percent * IMPACT_STEPS >= 1;
    return row;
}

static void compare_rows(struct diff *diff, double threshold_percent)
{
    g_autoptr(GArray) pairs = match_rows((const struct table *const[]){
        diff->sides[SIDE_OLD].view->table, diff->sides[SIDE_NEW].view->table});

    for (uint32_t i = 0; i < pairs->len; i++)
        diff->compared_count += is_compared(diff, g_array_index(pairs, struct row_pair, i));
    for (struct diff_side *side = diff->sides;
         diff->figure->kind == FIGURE_PERCENTILE && side < diff->sides + SIDE_COUNT; side++)
        side->overall_percentile =
            latencies_percentile(side->view->table->latencies, TABLE_TOTAL, diff->figure->scale);

    const double critical = statistics_critical_value(diff->compared_count);

    diff->rows = g_array_sized_new(FALSE, FALSE, sizeof(struct diff_row), pairs->len);
    for (uint32_t i = 0; i < pairs->len; i++) {
        const struct diff_row row =
            compare_row(diff, g_array_index(pairs, struct row_pair, i), critical);

        if (row.impact_percent < threshold_percent) {
            diff->hidden_count++;
            continue;
        }
        diff->significant_count += row.is_significant;
        g_array_append_val(diff->rows, row);
    }
}

static bool has_own_samples(const struct diff *diff, const struct diff_row *row)
{
    const uint32_t new_row = row->pair.rows[SIDE_NEW];

    return new_row != NO_ROW &&
           table_self(diff->sides[SIDE_NEW].view->table, new_row)[METRIC_SAMPLES] > 0;
}

/*
 * When one share rises the others fall by as much, so rises come first. A function comes before
 * a caller that only passes its change on.
 */
static uint64_t rank_of(const struct diff *diff, const struct diff_row *row)
{
    const uint64_t group = (uint64_t)row->is_significant + diff_is_regression(row);
    const uint64_t impact = llrint(fmin(row->impact_percent, 1e6) * IMPACT_STEPS);

    return group << (IMPACT_BITS + 2) | impact << 2 | (uint64_t)(diff_change(row) > 0) << 1 |
           has_own_samples(diff, row);
}

static void order_rows(struct diff *diff)
{
    const uint32_t count = diff->rows->len;
    g_autoptr(GArray) ranks =
        g_array_set_size(g_array_new(FALSE, FALSE, sizeof(struct rank)), count);

    for (uint32_t i = 0; i < count; i++)
        g_array_index(ranks, struct rank, i) =
            (struct rank){rank_of(diff, &g_array_index(diff->rows, struct diff_row, i)), i};
    ranks_sort(&ranks);
    diff->order = g_new(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        diff->order[i] = g_array_index(ranks, struct rank, i).item;
}

struct diff *diff_build(const struct diff_request *request, GError **error)
{
    g_autoptr(Diff) diff = g_new0(struct diff, 1);

    diff->measure = request->measure;
    if (!build_side(diff, request, SIDE_OLD, error) || !build_side(diff, request, SIDE_NEW, error))
        return nullptr;
    choose_unit(diff, request->view.kind);
    compare_rows(diff, request->threshold_percent);
    order_rows(diff);
    return g_steal_pointer(&diff);
}

void diff_free(struct diff *diff)
{
    if (!diff)
        return;
    for (enum side_index index = 0; index < SIDE_COUNT; index++) {
        view_free(diff->sides[index].view);
        g_free(diff->sides[index].survey.rows);
    }
    g_clear_pointer(&diff->rows, g_array_unref);
    g_free(diff->order);
    g_free(diff->unit);
    g_free(diff);
}
