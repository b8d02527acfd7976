/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/metric.h"

/* The rows of this many samples stay in the cache while one metric after another is summed. */
#define BLOCK_SAMPLES 256U

size_t metrics_add(struct metric_list *list, struct metric metric)
{
    for (size_t place = 0; place < list->count; place++) {
        const struct metric *old = &list->items[place];

        if (old->facts == metric.facts && old->addend == metric.addend &&
            old->is_by_period == metric.is_by_period)
            return place;
    }
    g_assert(list->count < MAX_METRICS);
    list->items[list->count] = metric;
    return list->count++;
}

uint32_t metrics_columns(const struct metric_list *list)
{
    uint32_t columns = COLUMN_BIT(COLUMN_PERIOD);

    for (const struct metric *metric = list->items; metric < list->items + list->count; metric++)
        columns |= COLUMN_BIT(metric->addend) | (metric->facts ? COLUMN_BIT(COLUMN_FACTS) : 0);
    return columns & ~COLUMN_BIT(ADDEND_ONE);
}

static void sum_block(struct metric metric, const struct batch *batch, const uint32_t *indices,
                      uint32_t count, const size_t *offsets, uint64_t *restrict sums)
{
    const uint64_t *addends = batch->columns[metric.addend];
    const uint64_t *periods = batch->columns[COLUMN_PERIOD];
    const uint64_t *facts = batch->columns[COLUMN_FACTS];

    for (uint32_t i = 0; i < count; i++) {
        const uint32_t index = indices[i];
        uint64_t value = metric.addend == ADDEND_ONE ? 1 : addends[index];

        if (metric.facts)
            value *= (facts[index] & metric.facts) == metric.facts;
        if (metric.is_by_period)
            value *= MAX(periods[index], 1);
        sums[offsets[i]] += value;
    }
}

static bool starts_with_basics(const struct metric_list *list)
{
    const struct metric *samples = &list->items[METRIC_SAMPLES];
    const struct metric *period = &list->items[METRIC_PERIOD];

    return list->count >= BASIC_METRIC_COUNT && samples->addend == ADDEND_ONE &&
           period->addend == COLUMN_PERIOD && !(samples->facts | period->facts) &&
           !samples->is_by_period && !period->is_by_period;
}

/* Most lists have no more than these two. */
static void sum_basics(const struct batch *batch, const uint32_t *indices, uint32_t count,
                       const size_t *offsets, uint64_t *restrict sums)
{
    const uint64_t *periods = batch->columns[COLUMN_PERIOD];

    for (uint32_t i = 0; i < count; i++) {
        sums[offsets[i] + METRIC_SAMPLES]++;
        sums[offsets[i] + METRIC_PERIOD] += periods[indices[i]];
    }
}

void metrics_sum(const struct metric_list *list, const struct batch *batch, const uint32_t *indices,
                 uint32_t count, const uint32_t *rows, uint64_t *sums)
{
    const size_t basic_count = starts_with_basics(list) ? BASIC_METRIC_COUNT : 0;
    const bool has_facts = metrics_columns(list) & COLUMN_BIT(COLUMN_FACTS);

    for (uint32_t start = 0; start < count; start += BLOCK_SAMPLES) {
        const uint32_t size = MIN(count - start, BLOCK_SAMPLES);
        size_t offsets[BLOCK_SAMPLES];
        uint64_t any_facts = 0;

        for (uint32_t i = 0; i < size; i++) {
            offsets[i] = (rows[start + i] - 1) * list->count;
            metrics_prefetch(list, sums + offsets[i]);
            any_facts |= has_facts ? batch->columns[COLUMN_FACTS][indices[start + i]] : 0;
        }
        if (basic_count)
            sum_basics(batch, indices + start, size, offsets, sums);
        for (size_t place = basic_count; place < list->count; place++) {
            if (!(list->items[place].facts & ~any_facts))
                sum_block(list->items[place], batch, indices + start, size, offsets, sums + place);
        }
    }
}
