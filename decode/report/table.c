/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/table.h"

#include "decode/base/pages.h"
#include "decode/report/rank.h"

struct summing {
    struct table *table;
    uint32_t indices[FORMAT_MAX_CHUNK_SAMPLES]; /* Of the batch's samples that pass. */
    uint32_t rows[FORMAT_MAX_CHUNK_SAMPLES];    /* The row of each of those. */
};

static GArray *new_sums(const struct table *table)
{
    return g_array_new(FALSE, TRUE, table->query.metrics.count * sizeof(uint64_t));
}

/* Rows count from 1. */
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

static uint32_t select_samples(const struct query *query, const struct batch *batch,
                               struct summing *summing)
{
    const uint32_t count = filter_select(query->filter, query->facts, batch, summing->indices);
    uint32_t kept = 0;

    if (!query->wants)
        return count;
    for (uint32_t i = 0; i < count; i++) {
        summing->indices[kept] = summing->indices[i];
        kept += query->wants(query->wants_data, batch, summing->indices[i]);
    }
    return kept;
}

static void sum_batch(void *data, const struct batch *batch)
{
    struct summing *summing = data;
    struct table *table = summing->table;
    const struct query *query = &table->query;

    count_delivered(table, batch);
    if (!filter_overlaps(query->filter, &batch->head))
        return;

    const uint32_t count = select_samples(query, batch, summing);

    grouping_assign(table->grouping, batch, summing->indices, count, summing->rows);
    if (grouping_row_count(table->grouping) > table->self_sums->len)
        (void)pages_extend_array(table->self_sums,
                                 grouping_row_count(table->grouping) - table->self_sums->len);
    if (table->latencies)
        latencies_add(table->latencies, batch, summing->indices, count, summing->rows);
    metrics_sum(&query->metrics, batch, summing->indices, count, summing->rows,
                (uint64_t *)table->self_sums->data);
    if (table->stacks)
        stack_list_add(table->stacks, batch, summing->indices, count, summing->rows);
}

static void sum_chunks(struct table *table, struct recording *recording)
{
    g_autofree struct summing *summing = g_new(struct summing, 1);
    const struct query *query = &table->query;
    uint32_t columns = COLUMN_BIT(COLUMN_CPU) | grouping_columns(table->grouping) |
                       metrics_columns(&query->metrics);

    if (query->facts)
        columns |= COLUMN_BIT(COLUMN_FACTS);
    if (query->with_latencies)
        columns |= COLUMN_BIT(COLUMN_FACTS) | COLUMN_BIT(COLUMN_LATENCY);
    if (table->stacks)
        columns |= COLUMN_BIT(COLUMN_CALLER) | COLUMN_BIT(COLUMN_LOCATION);

    struct scan scan = filter_scan(query->filter, query->event_index, columns, sum_batch, summing);

    scan.columns_outside = COLUMN_BIT(COLUMN_CPU);
    summing->table = table;
    scan_run(recording, &scan);
}

const uint64_t *table_self(const struct table *table, uint32_t row)
{
    return row == TABLE_TOTAL ? table->totals : sums_at(table, table->self_sums, row);
}

const uint64_t *table_sums(const struct table *table, uint32_t row)
{
    return row == TABLE_TOTAL ? table->totals : sums_at(table, table->children_sums, row);
}

uint64_t table_weight(const struct table *table, const uint64_t *sums)
{
    /* Samples that all have a period of 0 count alike. */
    if (table->query.weight == METRIC_PERIOD && !table->totals[METRIC_PERIOD])
        return sums[METRIC_SAMPLES];
    return sums[table->query.weight];
}

double table_share(const struct table *table, const uint64_t *sums)
{
    const double share =
        (double)table_weight(table, sums) / (double)MAX(table_weight(table, table->totals), 1);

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
    return table_weight(table, table_sums(table, row));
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

    table->query = *query;
    table->grouping = grouping_new(recording, &query->keys);
    table->totals = g_new0(uint64_t, query->metrics.count);
    table->delivered_by_cpu = g_new0(uint64_t, recording_id_count(recording, COLUMN_CPU));
    table->self_sums = new_sums(table);
    table->latencies = query->with_latencies ? latencies_new() : nullptr;

    /* Only by location can a caller be in another row than its sample. */
    const bool spreads = query->with_children && grouping_has_location(table->grouping);

    if (spreads || query->with_stacks)
        table->stacks = stack_list_new(&table->query.metrics, query->with_stacks);
    sum_chunks(table, recording);
    if (!query->keeps_grouping)
        grouping_seal(table->grouping);
    table->children_sums = spreads ? new_sums(table) : g_array_ref(table->self_sums);
    if (spreads)
        stack_list_spread(table->stacks, recording, table->grouping, table->children_sums);
    if (!query->with_stacks)
        g_clear_pointer(&table->stacks, stack_list_free);
    g_array_set_size(table->self_sums, grouping_row_count(table->grouping));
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
    stack_list_free(table->stacks);
    latencies_free(table->latencies);
    g_free(table->order);
    g_free(table->totals);
    g_free(table->delivered_by_cpu);
    g_array_unref(table->self_sums);
    g_array_unref(table->children_sums);
    g_free(table);
}
