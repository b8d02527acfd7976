/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The engine behind every report: filter samples, group them by keys, sum metrics. */
#pragma once

#include "decode/report/filter.h"
#include "decode/report/grouping.h"
#include "decode/report/latencies.h"
#include "decode/report/stacks.h"

/* In the place of a row: all samples that passed. */
#define TABLE_TOTAL 0U

struct query {
    uint32_t event_index;
    const struct filter *filter;
    struct key_list keys;
    struct metric_list metrics;
    size_t weight;           /* The metric that shares and the order are by. */
    const char *weight_name; /* For the summary. NULL for the period. */
    bool with_latencies;
    bool with_children;  /* Needs a recording that was opened with stacks. */
    bool with_stacks;    /* Keeps them in the table, and needs the same. */
    bool keeps_grouping; /* Unsealed, so that the same samples can be assigned again. */

    /* What a sample needs besides passing the filter. `wants` may read the keys' columns. */
    uint64_t facts;
    bool (*wants)(void *data, const struct batch *batch, uint32_t index);
    void *wants_data;
};

/* With the basic metrics and no keys yet. `filter` may be NULL. */
struct query query_new(uint32_t event_index, const struct filter *filter);

/* Sums are arrays with an element for each metric of the query. */
struct table {
    struct query query;
    struct grouping *grouping;
    uint32_t row_count;
    uint32_t *order;             /* The rows, heaviest first; ties as they first appear. */
    uint64_t *totals;            /* Over the samples that passed the filter. */
    uint64_t *delivered_by_cpu;  /* Samples of the event, whether or not they passed. */
    struct latencies *latencies; /* NULL unless the query is with them. */
    struct stack_list *stacks;   /* The same. */

    /* Private. */
    GArray *self_sums, *children_sums;
};

typedef struct table Table; /* For g_autoptr(). */

struct table *table_build(struct recording *recording, const struct query *query);

/* Over the samples that were taken in the row itself. */
const uint64_t *table_self(const struct table *table, uint32_t row);
/* With children, over the samples that have the row anywhere on their stack; else the same. */
const uint64_t *table_sums(const struct table *table, uint32_t row);
/* The one of the sums that shares and the order are by. */
uint64_t table_weight(const struct table *table, const uint64_t *sums);
/* A share of the table's total, from 0 to 1, by the query's weight. */
double table_share(const struct table *table, const uint64_t *sums);

/* The key must be one of the query's. */
struct key_value table_value(const struct table *table, uint32_t row, enum key_index key);

/* Orders the rows by another weight. Ties keep the order that they had. */
void table_reorder(struct table *table, uint64_t (*weigh)(const void *data, uint32_t row),
                   const void *data);

/* Accepts NULL. */
void table_free(struct table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)
