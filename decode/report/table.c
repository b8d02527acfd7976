/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/table.h"

#include "decode/base/u64map.h"
#include "decode/report/rank.h"

/* With children, samples are first summed by stack, so that each stack is walked once. */
struct stack {
    uint32_t row;
    uint32_t caller_id;
};

struct scan {
    struct batch batch;
    struct u64map stack_numbers;
    GArray *stacks, *stack_sums;

    uint32_t indices[FORMAT_MAX_CHUNK_SAMPLES]; /* Of the batch's samples that pass. */
    uint32_t targets[FORMAT_MAX_CHUNK_SAMPLES]; /* The row or the stack of each of those. */
};

static GArray *new_sums(const struct table *table)
{
    return g_array_new(FALSE, TRUE, table->query.metrics.count * sizeof(uint64_t));
}

/* Rows and stacks count from 1. */
static uint64_t *sums_at(const struct table *table, const GArray *sums, uint32_t number)
{
    return (uint64_t *)sums->data + (number - 1) * table->query.metrics.count;
}

static void add_sums(const struct table *table, uint64_t *sums, const uint64_t *more)
{
    for (size_t metric = 0; metric < table->query.metrics.count; metric++)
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

static uint32_t select_samples(const struct query *query, struct scan *scan)
{
    const uint32_t count = filter_select(query->filter, query->facts, &scan->batch, scan->indices);
    uint32_t kept = 0;

    if (!query->wants)
        return count;
    for (uint32_t i = 0; i < count; i++) {
        scan->indices[kept] = scan->indices[i];
        kept += query->wants(query->wants_data, &scan->batch, scan->indices[i]);
    }
    return kept;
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
    const uint32_t count = select_samples(query, scan);
    GArray *sums = query->with_children ? scan->stack_sums : table->self_sums;

    grouping_assign(table->grouping, &scan->batch, scan->indices, count, scan->targets);
    g_array_set_size(table->self_sums, grouping_row_count(table->grouping));
    if (table->latencies)
        latencies_add(table->latencies, &scan->batch, scan->indices, count, scan->targets);
    if (query->with_children) {
        turn_rows_into_stacks(scan, count);
        g_array_set_size(scan->stack_sums, scan->stacks->len);
    }
    metrics_sum(&query->metrics, &scan->batch, scan->indices, count, scan->targets,
                (uint64_t *)sums->data);
}

static void sum_chunks(struct table *table, struct recording *recording, struct scan *scan)
{
    const struct query *query = &table->query;
    uint32_t columns = query->filter->columns | grouping_columns(table->grouping) |
                       metrics_columns(&query->metrics);

    if (query->facts)
        columns |= COLUMN_BIT(COLUMN_FACTS);
    if (query->with_latencies)
        columns |= COLUMN_BIT(COLUMN_FACTS) | COLUMN_BIT(COLUMN_LATENCY);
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
    return row == TABLE_TOTAL ? table->totals : sums_at(table, table->self_sums, row);
}

const uint64_t *table_sums(const struct table *table, uint32_t row)
{
    return table->query.with_children && row != TABLE_TOTAL
               ? sums_at(table, table->children_sums, row)
               : table_self(table, row);
}

static uint64_t weight(const struct table *table, const uint64_t *sums)
{
    /* Samples that all have a period of 0 count alike. */
    if (table->query.weight == METRIC_PERIOD && !table->totals[METRIC_PERIOD])
        return sums[METRIC_SAMPLES];
    return sums[table->query.weight];
}

double table_share(const struct table *table, const uint64_t *sums)
{
    const double share = (double)weight(table, sums) / (double)MAX(weight(table, table->totals), 1);

    /* Absurd periods can overflow the total. */
    return MIN(share, 1.0);
}

void table_reorder(struct table *table, uint64_t (*weigh)(const void *data, uint32_t row),
                   const void *data)
{
    g_autoptr(GArray) ranks =
        g_array_sized_new(FALSE, FALSE, sizeof(struct rank), table->row_count);

    g_array_set_size(ranks, table->row_count);
    for (uint32_t i = 0; i < table->row_count; i++)
        g_array_index(ranks, struct rank, i) =
            (struct rank){weigh(data, table->order[i]), table->order[i]};
    ranks_sort(&ranks);
    for (uint32_t i = 0; i < table->row_count; i++)
        table->order[i] = g_array_index(ranks, struct rank, i).item;
}

static uint64_t row_weight(const void *table, uint32_t row)
{
    return weight(table, table_sums(table, row));
}

static uint64_t row_samples(const void *table, uint32_t row)
{
    return table_sums(table, row)[METRIC_SAMPLES];
}

static void rank_rows(struct table *table)
{
    table->row_count = grouping_row_count(table->grouping);
    table->order = g_new(uint32_t, table->row_count);
    for (uint32_t row = 1; row <= table->row_count; row++) {
        add_sums(table, table->totals, table_self(table, row));
        table->order[row - 1] = row;
    }
    /* Many rows have none of a rare metric. */
    if (table->query.weight != METRIC_PERIOD)
        table_reorder(table, row_samples, table);
    table_reorder(table, row_weight, table);
}

struct table *table_build(struct recording *recording, const struct query *query)
{
    struct table *table = g_new0(struct table, 1);
    g_autofree struct scan *scan = g_new0(struct scan, 1);

    table->query = *query;
    table->grouping = grouping_new(recording, &query->keys);
    table->totals = g_new0(uint64_t, query->metrics.count);
    table->delivered_by_cpu = g_new0(uint64_t, recording->host.cpu_count);
    table->self_sums = new_sums(table);
    table->children_sums = new_sums(table);
    table->latencies = query->with_latencies ? latencies_new() : NULL;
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
    if (table->latencies)
        latencies_seal(table->latencies, table->row_count);
    return table;
}

struct key_value table_value(const struct table *table, uint32_t row, enum key_index key)
{
    const size_t place = key_list_find(&table->query.keys, key);

    g_assert(place < table->query.keys.count);
    return grouping_value(table->grouping, row, place);
}

struct query query_new(uint32_t event_index, const struct filter *filter)
{
    return (struct query){
        .event_index = event_index,
        .filter = filter ? filter : &filter_none,
        .metrics = {{[METRIC_SAMPLES] = {.addend = ADDEND_ONE},
                     [METRIC_PERIOD] = {.addend = COLUMN_PERIOD}},
                    BASIC_METRIC_COUNT},
        .weight = METRIC_PERIOD,
    };
}

void table_free(struct table *table)
{
    if (!table)
        return;
    grouping_free(table->grouping);
    latencies_free(table->latencies);
    g_free(table->order);
    g_free(table->totals);
    g_free(table->delivered_by_cpu);
    g_array_unref(table->self_sums);
    g_array_unref(table->children_sums);
    g_free(table);
}
