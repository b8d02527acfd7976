/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A metric is a number that each sample has and that rows sum. */
#pragma once

#include "decode/recording/batch.h"

#define MAX_METRICS 160

/* Nobody sums times, so their column stands for counting samples. */
#define ADDEND_ONE COLUMN_TIME

struct metric {
    uint64_t facts; /* A sample counts only if it has all these IBS facts. */
    enum column_kind addend;
    bool is_by_period; /* Multiplied by it, so that a sample counts for what it stands for. */
};

/* Every query starts with these two. */
enum {
    METRIC_SAMPLES,
    METRIC_PERIOD,
    BASIC_METRIC_COUNT,
};

struct metric_list {
    struct metric items[MAX_METRICS];
    size_t count;
};

/* Returns the metric's place, and adds it only if it is new. */
size_t metrics_add(struct metric_list *list, struct metric metric);
/* The columns that metrics_sum() reads. */
uint32_t metrics_columns(const struct metric_list *list);
/* Adds sample indices[i] to row rows[i]. Rows count from 1, and each has a sum for each metric. */
void metrics_sum(const struct metric_list *list, const struct batch *batch, const uint32_t *indices,
                 uint32_t count, const uint32_t *rows, uint64_t *sums);

/* Starts the cache misses for all the sums of one row. gcc drops a call that is not inlined. */
[[gnu::always_inline]] static inline void metrics_prefetch(const struct metric_list *list,
                                                           const uint64_t *sums)
{
    const size_t sums_a_line = 64 / sizeof(*sums);

    for (size_t place = 0; place < list->count; place += sums_a_line)
        __builtin_prefetch(sums + place);
}
