/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/table.h"

#include "decode/base/u64map.h"

/* With children, samples are first summed by stack, so that each stack is walked once. */
struct stack {
    uint32_t row;
    uint32_t caller_id;
};

struct rank {
    uint64_t weight;
    uint32_t row;
};

struct scan {
    struct batch batch;
    struct u64map stack_numbers;
    GArray *stacks, *stack_sums;

    uint32_t indices[FORMAT_MAX_CHUNK_SAMPLES]; /* Of the batch's samples that pass. */
    uint32_t targets[FORMAT_MAX_CHUNK_SAMPLES]; /* The row or the stack of each of those. */
    uint64_t scratch[FORMAT_MAX_CHUNK_SAMPLES];
};

static GArray *new_sums(const struct table *table)
{
    return g_array_new(FALSE, TRUE, table->query.metric_count * sizeof(uint64_t));
}

/* Rows and stacks count from 1. */
static uint64_t *sums_at(const struct table *table, const GArray *sums, uint32_t number)
{
    return (uint64_t *)sums->data + (number - 1) * table->query.metric_count;
}

static void add_sums(const struct table *table, uint64_t *sums, const uint64_t *more)
{
    for (size_t metric = 0; metric < table->query.metric_count; metric++)
        sums[metric] += more[metric];
}

static void count_delivered(struct table *table, const struct batch *batch)
{
    const uint64_t *cpus = batch->columns[COLUMN_CPU];

    for (uint32_t start = 0, end = 0; start < batch->head.count; start = end) {
        while (end < batch->head.count && cpus[end] == cpus[start])
            end++;
        table->delivered_by_cpu[cpus[start]] += end - start;
    }
}

static uint32_t select_samples(const struct filter *filter, struct scan *scan)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < scan->batch.head.count; i++) {
        scan->indices[count] = i;
        count += filter_passes(filter, &scan->batch, i);
    }
    return count;
}

static void turn_rows_into_stacks(struct scan *scan, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct stack stack = {scan->targets[i],
                                    scan->batch.columns[COLUMN_CALLER][scan->indices[i]]};
        uint32_t *number =
            u64map_slot(&scan->stack_numbers, u64map_pair(stack.row, stack.caller_id));

        if (!*number)
            *number = g_array_append_val(scan->stacks, stack)->len;
        scan->targets[i] = *number;
    }
}

static void sum_batch(struct table *table, struct scan *scan)
{
    const struct query *query = &table->query;
    const uint32_t count = select_samples(query->filter, scan);
    GArray *sums = query->with_children ? scan->stack_sums : table->self_sums;

    grouping_assign(table->grouping, &scan->batch, scan->indices, count, scan->targets);
    g_array_set_size(table->self_sums, grouping_row_count(table->grouping));
    if (query->with_children) {
        turn_rows_into_stacks(scan, count);
        g_array_set_size(scan->stack_sums, scan->stacks->len);
    }
    for (size_t metric = 0; metric < query->metric_count; metric++) {
        const uint64_t *values = query->metrics[metric].measure(&scan->batch, scan->scratch);

        for (uint32_t i = 0; i < count; i++)
            sums_at(table, sums, scan->targets[i])[metric] += values[scan->indices[i]];
    }
}

static void sum_chunks(struct table *table, struct recording *recording, struct scan *scan)
{
    const struct query *query = &table->query;
    uint32_t columns = query->filter->columns | grouping_columns(table->grouping);

    for (size_t metric = 0; metric < query->metric_count; metric++)
        columns |= query->metrics[metric].columns;
    if (query->with_children)
        columns |= COLUMN_BIT(COLUMN_CALLER);

    for (uint32_t i = 0; i < recording->chunks->len; i++) {
        const struct sample_chunk *chunk = recording_chunk(recording, i);
        const bool is_wanted = filter_overlaps(query->filter, &chunk->head);

        if (chunk->head.event_index != query->event_index ||
            !recording_read(recording, chunk, COLUMN_BIT(COLUMN_CPU) | (is_wanted ? columns : 0),
                            &scan->batch))
            continue;
        count_delivered(table, &scan->batch);
        if (is_wanted)
            sum_batch(table, scan);
    }
}

/* Gives each stack's sums to every row on it: once, however often the row recurs. */
static void spread_stacks(struct table *table, const struct recording *recording,
                          const struct scan *scan)
{
    g_autoptr(GArray) last_stack_of_row = g_array_new(FALSE, TRUE, sizeof(uint32_t));

    for (uint32_t number = 1; number <= scan->stacks->len; number++) {
        const struct stack stack = g_array_index(scan->stacks, struct stack, number - 1);
        const uint64_t *sums = sums_at(table, scan->stack_sums, number);
        uint32_t row = stack.row;
        uint32_t frame_id = stack.caller_id;

        add_sums(table, sums_at(table, table->self_sums, row), sums);
        for (uint32_t callers = 0;; callers++) {
            if (row > last_stack_of_row->len) {
                g_array_set_size(last_stack_of_row, row);
                g_array_set_size(table->children_sums, row);
            }

            uint32_t *last_stack = &g_array_index(last_stack_of_row, uint32_t, row - 1);

            if (*last_stack != number)
                add_sums(table, sums_at(table, table->children_sums, row), sums);
            *last_stack = number;
            if (frame_id == ID_UNKNOWN || callers == RECORDING_MAX_CALLERS)
                break;

            const struct frame *frame = recording_frame(recording, frame_id);

            row = grouping_move(table->grouping, stack.row, frame->location_id);
            frame_id = frame->caller_id;
        }
    }
    g_array_set_size(table->self_sums, grouping_row_count(table->grouping));
}

const uint64_t *table_self(const struct table *table, uint32_t row)
{
    return sums_at(table, table->self_sums, row);
}

const uint64_t *table_sums(const struct table *table, uint32_t row)
{
    return sums_at(table, table->query.with_children ? table->children_sums : table->self_sums,
                   row);
}

/* Samples that all have a period of 0 count alike. */
static uint64_t weight(const struct table *table, const uint64_t *sums)
{
    return sums[table->totals[METRIC_PERIOD] ? METRIC_PERIOD : METRIC_SAMPLES];
}

double table_share(const struct table *table, const uint64_t *sums)
{
    const double share = (double)weight(table, sums) / (double)weight(table, table->totals);

    /* Absurd periods can overflow the total. */
    return MIN(share, 1.0);
}

/* A stable radix sort, a byte at a time. With qsort(), sorting is a quarter of a long report. */
static void sort_heaviest_first(GArray **ranks)
{
    const uint32_t count = (*ranks)->len;
    g_autoptr(GArray) spare = g_array_copy(*ranks);
    uint64_t all_bits = 0;

    for (uint32_t i = 0; i < count; i++)
        all_bits |= g_array_index(spare, struct rank, i).weight;
    for (unsigned shift = 0; shift < 64 && all_bits >> shift; shift += 8) {
        GArray *unsorted = *ranks;
        const struct rank *from = (const struct rank *)unsorted->data;
        uint32_t places[256] = {0};
        uint32_t end = count;

        for (uint32_t i = 0; i < count; i++)
            places[(uint8_t)(from[i].weight >> shift)]++;
        for (size_t byte = 0; byte < G_N_ELEMENTS(places); byte++) {
            end -= places[byte];
            places[byte] = end;
        }
        for (uint32_t i = 0; i < count; i++)
            g_array_index(spare, struct rank, places[(uint8_t)(from[i].weight >> shift)]++) =
                from[i];
        *ranks = spare;
        spare = unsorted;
    }
}

static void rank_rows(struct table *table)
{
    const uint32_t count = grouping_row_count(table->grouping);
    g_autoptr(GArray) ranks = g_array_sized_new(FALSE, FALSE, sizeof(struct rank), count);

    for (uint32_t row = 1; row <= count; row++)
        add_sums(table, table->totals, table_self(table, row));
    g_array_set_size(ranks, count);
    for (uint32_t row = 1; row <= count; row++)
        g_array_index(ranks, struct rank, row - 1) =
            (struct rank){weight(table, table_sums(table, row)), row};
    sort_heaviest_first(&ranks);

    table->row_count = count;
    table->order = g_new(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        table->order[i] = g_array_index(ranks, struct rank, i).row;
}

struct table *table_build(struct recording *recording, const struct query *query)
{
    struct table *table = g_new0(struct table, 1);
    g_autofree struct scan *scan = g_new0(struct scan, 1);

    table->query = *query;
    table->grouping = grouping_new(recording, &query->keys);
    table->totals = g_new0(uint64_t, query->metric_count);
    table->delivered_by_cpu = g_new0(uint64_t, recording->host.cpu_count);
    table->self_sums = new_sums(table);
    table->children_sums = new_sums(table);
    scan->stacks = g_array_new(FALSE, FALSE, sizeof(struct stack));
    scan->stack_sums = new_sums(table);

    sum_chunks(table, recording, scan);
    batch_clear(&scan->batch);
    u64map_clear(&scan->stack_numbers);
    spread_stacks(table, recording, scan);
    g_array_unref(scan->stacks);
    g_array_unref(scan->stack_sums);
    grouping_seal(table->grouping);
    rank_rows(table);
    return table;
}

void table_free(struct table *table)
{
    if (!table)
        return;
    grouping_free(table->grouping);
    g_free(table->order);
    g_free(table->totals);
    g_free(table->delivered_by_cpu);
    g_array_unref(table->self_sums);
    g_array_unref(table->children_sums);
    g_free(table);
}
