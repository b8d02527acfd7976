/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Samples summed by stack, so that a common stack is walked few times. Equal
 * stacks meet in a cache only, since a map of all costs more than it saves.
 */
#pragma once

#include "decode/report/grouping.h"
#include "decode/report/metric.h"

struct summed_stack {
    uint32_t row;
    uint32_t location_id; /* ID_UNKNOWN unless the list is with leaves. */
    uint32_t caller_id;
};

struct stack_list {
    GArray *stacks; /* struct summed_stack */
    GArray *sums;   /* For each stack, one for each metric. */

    /* Private. */
    const struct metric_list *metrics;
    bool with_leaves;
    struct recent_stack *recent;
    unsigned recent_bits;
};

/* Borrows the metrics. */
struct stack_list *stack_list_new(const struct metric_list *metrics, bool with_leaves);
/* Adds sample indices[i], whose row is rows[i]. Overwrites `rows`. */
void stack_list_add(struct stack_list *list, const struct batch *batch, const uint32_t *indices,
                    uint32_t count, uint32_t *rows);

/*
 * Gives each stack's sums to every row on it: once, however often the row recurs.
 * The grouping must have met every sample, and have the location. It and `row_sums` gain the
 * rows that are only callers.
 */
void stack_list_spread(const struct stack_list *list, const struct recording *recording,
                       struct grouping *grouping, GArray *row_sums);

/* Accepts NULL. */
void stack_list_free(struct stack_list *list);

static inline const struct summed_stack *stack_list_at(const struct stack_list *list,
                                                       uint32_t index)
{
    return &g_array_index(list->stacks, struct summed_stack, index);
}

static inline const uint64_t *stack_list_sums(const struct stack_list *list, uint32_t index)
{
    return (const uint64_t *)list->sums->data + (size_t)index * list->metrics->count;
}
