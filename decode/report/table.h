/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The engine behind every report: filter samples, group them by keys, sum metrics. */
#pragma once

#include "decode/report/filter.h"
#include "decode/report/grouping.h"
#include "decode/report/metric.h"

struct query {
    uint32_t event_index;
    const struct filter *filter;
    struct key_list keys;
    const struct metric *metrics; /* Starting with basic_metrics. */
    size_t metric_count;
    bool with_children; /* Needs a recording that was opened with stacks. */
};

/* Sums are arrays with an element for each metric of the query. */
struct table {
    struct query query;
    struct grouping *grouping;
    uint32_t row_count;
    uint32_t *order;            /* The rows, heaviest first; ties as they first appear. */
    uint64_t *totals;           /* Over the samples that passed the filter. */
    uint64_t *delivered_by_cpu; /* Samples of the event, whether or not they passed. */

    /* Private. */
    GArray *self_sums, *children_sums;
};

typedef struct table Table; /* For g_autoptr(). */

struct table *table_build(struct recording *recording, const struct query *query);

/* Over the samples that were taken in the row itself. */
const uint64_t *table_self(const struct table *table, uint32_t row);
/* With children, over the samples that have the row anywhere on their stack; else the same. */
const uint64_t *table_sums(const struct table *table, uint32_t row);
/* A share of the table's total, from 0 to 1, with each sample weighted by its period. */
double table_share(const struct table *table, const uint64_t *sums);

/* Accepts NULL. */
void table_free(struct table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)
