/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/diff/survey.h"

#include "decode/base/pages.h"
#include "decode/base/u64map.h"
#include "decode/ibs/meaning.h"

#include <math.h>

/* The stretches are cut by the times of at most this many samples. */
#define MAX_NOTED_TIMES 8192U
/* Most rows are rarer than this. Their samples count as independent, which saves memory. */
#define MIN_STRETCHED_SAMPLES 5U

const char *const measure_names[] = {
    [MEASURE_SHARE] = "share", [MEASURE_RATE] = "rate", [MEASURE_TOTAL] = "total", nullptr};

/* This many visits to rows go through each step together, to overlap their cache misses. */
#define BLOCK_VISITS 128U

struct row_state {
    uint32_t stretches; /* Its place in the surveyor's `parts` and `wholes`. Rare rows share 0. */
    float percentile;
    uint64_t last_sample; /* That counted for it, from 1. A row may recur on a stack. */
};

/* What a sample adds to its rows. */
struct term {
    double part, whole;
    double latency_cycles;
    uint64_t sample; /* From 1. */
    uint32_t stretch;
    bool is_busy;
};

struct visit {
    struct term term;
    uint32_t row;   /* TABLE_TOTAL until a caller's is looked up, */
    uint64_t parts; /* which is by these. */
};

struct surveyor {
    struct recording *recording;
    const struct table *table;
    struct survey survey;
    bool is_additive;

    GArray *times; /* Of every `stride`th sample. */
    uint64_t stride, sample_count;
    uint64_t starts_ns[STRETCH_COUNT];

    struct row_state *states;
    double (*parts)[STRETCH_COUNT];
    double (*wholes)[STRETCH_COUNT];      /* NULL if the figure is additive. */
    double stretch_wholes[STRETCH_COUNT]; /* Over all samples. */
    bool spreads;
    struct u64map row_of_parts;

    struct visit visits[BLOCK_VISITS];
    uint32_t visit_count;

    uint32_t indices[FORMAT_MAX_CHUNK_SAMPLES], rows[FORMAT_MAX_CHUNK_SAMPLES];
};

bool survey_is_additive(const struct figure *figure)
{
    return figure->kind != FIGURE_RATIO && figure->kind != FIGURE_PERCENTILE;
}

static void scan(struct surveyor *surveyor, uint32_t columns,
                 void (*visit)(void *surveyor, const struct batch *batch))
{
    const struct query *query = &surveyor->table->query;
    const struct scan plan = filter_scan(query->filter, query->event_index,
                                         columns | COLUMN_BIT(COLUMN_TIME) |
                                             (query->facts ? COLUMN_BIT(COLUMN_FACTS) : 0),
                                         visit, surveyor);

    surveyor->sample_count = 0;
    scan_run(surveyor->recording, &plan);
}

static uint32_t select_samples(struct surveyor *surveyor, const struct batch *batch)
{
    const struct query *query = &surveyor->table->query;

    return filter_select(query->filter, query->facts, batch, surveyor->indices);
}

static void note_times(void *data, const struct batch *batch)
{
    struct surveyor *surveyor = data;
    const uint32_t count = select_samples(surveyor, batch);
    const uint64_t *times = batch->columns[COLUMN_TIME];
    const uint64_t stride = surveyor->stride;

    for (uint64_t i = (stride - surveyor->sample_count % stride) % stride; i < count; i += stride)
        g_array_append_val(surveyor->times, times[surveyor->indices[i]]);
    surveyor->sample_count += count;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* By samples and not by time, so that no stretch falls into a pause or between two files. */
static void cut_stretches(struct surveyor *surveyor)
{
    g_autoptr(GArray) times = surveyor->times = g_array_new(FALSE, FALSE, sizeof(uint64_t));

    surveyor->stride = surveyor->table->totals[METRIC_SAMPLES] / MAX_NOTED_TIMES + 1;
    scan(surveyor, 0, note_times);
    g_array_sort(times, compare_times);
    surveyor->starts_ns[0] = surveyor->table->query.filter->first_ns;
    for (size_t i = 1; i < STRETCH_COUNT && times->len; i++)
        surveyor->starts_ns[i] = g_array_index(times, uint64_t, i * times->len / STRETCH_COUNT);
}

static uint32_t stretch_at(const struct surveyor *surveyor, uint64_t time_ns)
{
    uint32_t stretch = 0;

    for (uint32_t step = STRETCH_COUNT / 2; step > 0; step /= 2)
        stretch += surveyor->starts_ns[stretch + step] <= time_ns ? step : 0;
    return stretch;
}

static double metric_of(struct metric metric, const struct batch *batch, uint32_t index)
{
    if (metric.facts && (batch->columns[COLUMN_FACTS][index] & metric.facts) != metric.facts)
        return 0;
    return metric.addend == ADDEND_ONE ? 1 : (double)batch->columns[metric.addend][index];
}

static struct term term_of(const struct surveyor *surveyor, const struct batch *batch,
                           uint32_t index)
{
    const struct figure *figure = surveyor->survey.figure;
    const double period = (double)MAX(batch->columns[COLUMN_PERIOD][index], 1);
    const uint32_t location_id = batch->columns[COLUMN_LOCATION][index];
    struct term term = {
        .part = metric_of(figure->part, batch, index),
        .whole = period,
        .sample = surveyor->sample_count,
        .stretch = stretch_at(surveyor, batch->columns[COLUMN_TIME][index]),
        .is_busy = recording_location(surveyor->recording, location_id)->mode != MODE_IDLE,
    };

    if (figure->kind == FIGURE_RATIO) {
        term.whole = metric_of(figure->whole, batch, index);
    } else if (figure->kind == FIGURE_PERCENTILE || figure->kind == FIGURE_BUCKET) {
        const bool is_timed = batch->columns[COLUMN_FACTS][index] & FACT(TIMED);

        term.latency_cycles = (double)batch->columns[COLUMN_LATENCY][index];
        if (figure->kind == FIGURE_PERCENTILE)
            term.part = term.whole = is_timed;
        else
            term.part = is_timed && term.latency_cycles >= figure->scale &&
                        term.latency_cycles <= figure->limit;
    }
    if (surveyor->is_additive)
        term.part *= period;
    return term;
}

static void add_term(struct moments *sums, const struct term *term)
{
    sums->part += term->part;
    sums->whole += term->whole;
    sums->part_squares += term->part * term->part;
    sums->products += term->part * term->whole;
    sums->whole_squares += term->whole * term->whole;
}

static void add_to_row(struct surveyor *surveyor, uint32_t number, struct term term)
{
    struct surveyed_row *row = &surveyor->survey.rows[number];
    struct row_state *state = &surveyor->states[number];

    if (number == TABLE_TOTAL || state->last_sample == term.sample)
        return;
    state->last_sample = term.sample;
    if (term.latency_cycles > state->percentile)
        term.part = 0;
    add_term(&row->own, &term);
    row->counted += (surveyor->is_additive ? term.part : term.whole) > 0;
    row->busy_lead += term.is_busy ? 1 : -1;
    surveyor->parts[state->stretches][term.stretch] += term.part;
    if (surveyor->wholes)
        surveyor->wholes[state->stretches][term.stretch] += term.whole;
}

static void pay_visits(struct surveyor *surveyor)
{
    struct visit *const end = surveyor->visits + surveyor->visit_count;

    for (struct visit *visit = surveyor->visits; visit < end; visit++) {
        if (visit->row == TABLE_TOTAL)
            visit->row = u64map_get(&surveyor->row_of_parts, visit->parts);
        __builtin_prefetch(&surveyor->states[visit->row]);
        __builtin_prefetch(&surveyor->survey.rows[visit->row]);
        __builtin_prefetch(&surveyor->survey.rows[visit->row].busy_lead);
    }
    for (const struct visit *visit = surveyor->visits; visit < end; visit++) {
        const uint32_t place = surveyor->states[visit->row].stretches;

        __builtin_prefetch(&surveyor->parts[place][visit->term.stretch]);
    }
    for (const struct visit *visit = surveyor->visits; visit < end; visit++)
        add_to_row(surveyor, visit->row, visit->term);
    surveyor->visit_count = 0;
}

static void plan_visit(struct surveyor *surveyor, struct visit visit)
{
    surveyor->visits[surveyor->visit_count++] = visit;
    if (surveyor->visit_count == BLOCK_VISITS)
        pay_visits(surveyor);
}

static void add_to_callers(struct surveyor *surveyor, uint32_t row, uint32_t frame_id,
                           struct term term)
{
    struct grouping *grouping = surveyor->table->grouping;
    const uint32_t owner = grouping_parts(grouping, row).owner;

    for (uint32_t callers = 0; frame_id != ID_UNKNOWN && callers < RECORDING_MAX_CALLERS;
         callers++) {
        const struct frame *frame = recording_frame(surveyor->recording, frame_id);
        const uint64_t parts =
            u64map_pair(owner, grouping_location_class(grouping, frame->location_id));

        u64map_prefetch(&surveyor->row_of_parts, parts);
        plan_visit(surveyor, (struct visit){term, TABLE_TOTAL, parts});
        frame_id = frame->caller_id;
    }
}

static void add_samples(void *data, const struct batch *batch)
{
    struct surveyor *surveyor = data;
    const uint32_t count = select_samples(surveyor, batch);

    grouping_assign(surveyor->table->grouping, batch, surveyor->indices, count, surveyor->rows);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t index = surveyor->indices[i];
        const uint32_t row = surveyor->rows[i];

        /* A file that changed since the table was built can have rows that the table lacks. */
        if (row > surveyor->table->row_count)
            continue;
        surveyor->sample_count++;

        const struct term term = term_of(surveyor, batch, index);

        add_term(&surveyor->survey.all, &term);
        surveyor->stretch_wholes[term.stretch] += term.whole;
        plan_visit(surveyor, (struct visit){term, row, 0});
        if (surveyor->spreads)
            add_to_callers(surveyor, row, batch->columns[COLUMN_CALLER][index], term);
    }
    pay_visits(surveyor);
}

static void *new_zeroed(size_t count, size_t element_bytes)
{
    void *block = g_malloc0_n(count, element_bytes);

    pages_prefer_huge(block, count * element_bytes);
    return block;
}

static void prepare_rows(struct surveyor *surveyor)
{
    const struct table *table = surveyor->table;
    const struct figure *figure = surveyor->survey.figure;
    uint32_t stretched = 0;

    surveyor->survey.rows = new_zeroed(table->row_count + 1, sizeof(struct surveyed_row));
    surveyor->states = new_zeroed(table->row_count + 1, sizeof(struct row_state));
    for (uint32_t row = 1; row <= table->row_count; row++) {
        struct row_state *state = &surveyor->states[row];

        if (table_sums(table, row)[METRIC_SAMPLES] >= MIN_STRETCHED_SAMPLES)
            state->stretches = ++stretched;
        state->percentile = figure->kind == FIGURE_PERCENTILE
                                ? (float)latencies_percentile(table->latencies, row, figure->scale)
                                : INFINITY;
        if (surveyor->spreads) {
            const struct row_parts parts = grouping_parts(table->grouping, row);

            *u64map_slot(&surveyor->row_of_parts, u64map_pair(parts.owner, parts.class)) = row;
        }
    }
    surveyor->parts = new_zeroed(stretched + 1, sizeof(*surveyor->parts));
    if (!surveyor->is_additive)
        surveyor->wholes = new_zeroed(stretched + 1, sizeof(*surveyor->wholes));
}

static double time_whole(const struct survey *survey)
{
    return survey->measure == MEASURE_RATE ? MAX(survey->duration_ns, 1) / 1e9 : 1;
}

static void measure_stretches(struct surveyor *surveyor)
{
    const struct filter *filter = surveyor->table->query.filter;
    struct survey *survey = &surveyor->survey;

    survey->duration_ns =
        recording_covered_ns(surveyor->recording, filter->first_ns, filter->last_ns);
    for (uint32_t i = 0; survey->measure != MEASURE_SHARE && i < STRETCH_COUNT; i++) {
        const uint64_t end_ns =
            i + 1 < STRETCH_COUNT ? surveyor->starts_ns[i + 1] : filter->last_ns;

        surveyor->stretch_wholes[i] =
            recording_covered_ns(surveyor->recording, surveyor->starts_ns[i], end_ns) /
            MAX(survey->duration_ns, 1) * time_whole(survey);
    }
    for (uint32_t row = 1; row <= surveyor->table->row_count; row++) {
        const uint32_t place = surveyor->states[row].stretches;

        if (place)
            survey->rows[row].stretch_variance = statistics_stretch_variance(
                surveyor->parts[place],
                surveyor->wholes ? surveyor->wholes[place] : surveyor->stretch_wholes);
    }
}

struct survey survey_take(struct recording *recording, const struct table *table,
                          const struct figure *figure, enum measure measure)
{
    g_autofree struct surveyor *surveyor = g_new0(struct surveyor, 1);
    const bool is_of_latency = figure->kind == FIGURE_PERCENTILE || figure->kind == FIGURE_BUCKET;
    const struct metric_list metrics = {{figure->part, figure->whole}, 2};

    surveyor->recording = recording;
    surveyor->table = table;
    surveyor->survey = (struct survey){.figure = figure, .measure = measure};
    surveyor->is_additive = survey_is_additive(figure);
    surveyor->spreads = table->query.with_children && grouping_has_location(table->grouping) &&
                        !is_of_latency && !figure->is_self;
    cut_stretches(surveyor);
    prepare_rows(surveyor);
    scan(surveyor,
         grouping_columns(table->grouping) | metrics_columns(&metrics) |
             COLUMN_BIT(COLUMN_LOCATION) | (surveyor->spreads ? COLUMN_BIT(COLUMN_CALLER) : 0) |
             (is_of_latency ? COLUMN_BIT(COLUMN_FACTS) | COLUMN_BIT(COLUMN_LATENCY) : 0),
         add_samples);
    measure_stretches(surveyor);
    u64map_clear(&surveyor->row_of_parts);
    g_free(surveyor->states);
    g_free(surveyor->parts);
    g_free(surveyor->wholes);
    return surveyor->survey;
}

struct estimate survey_estimate(const struct survey *survey, uint32_t row)
{
    const bool is_additive = survey_is_additive(survey->figure);
    struct moments sums = survey->rows[row].own;

    if (is_additive) {
        sums.whole = survey->all.whole;
        sums.whole_squares = survey->all.whole_squares;
    }

    const double effective_samples = sums.whole * sums.whole / MAX(sums.whole_squares, 1);

    if (is_additive && survey->measure != MEASURE_SHARE)
        sums = (struct moments){sums.part, time_whole(survey), sums.part_squares, 0, 0};
    return (struct estimate){sums, effective_samples, survey->duration_ns,
                             survey->rows[row].stretch_variance};
}
