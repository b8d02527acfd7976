/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds contended cache lines. One pass keeps a few bits for every line; a second
 * has the engine group the accesses to the contended ones.
 */
#pragma once

#include "decode/report/table.h"

enum sharing {
    SHARING_UNKNOWN, /* No store was sampled, or only one task. */
    SHARING_FALSE,   /* No task touches a byte that another writes. */
    SHARING_TRUE,    /* Every task that writes, writes a byte that another touches. */
    SHARING_BOTH,
};

/* The places of the table's metrics. */
enum {
    CONTENTION_TRANSFERS = BASIC_METRIC_COUNT,
    CONTENTION_HITM,
    CONTENTION_LOADS,
    CONTENTION_STORES,
    CONTENTION_WEIGHT,
    CONTENTION_METRICS,
};

struct contended_line {
    uint64_t address;     /* A machine address, unless the contention is linear. */
    uint64_t first_bytes; /* A bit for each offset at which an access starts. */
    enum sharing sharing;
    uint32_t domain_count, task_count;
    uint32_t first_access, access_count;
    uint64_t sums[CONTENTION_METRICS];
};

struct contention {
    bool is_linear;      /* No sample has a machine address, so lines are those of one process. */
    struct table *table; /* A row is an access: an instruction of a task, at a data address. */
    GArray *lines;       /* struct contended_line, most contended first. */
    GArray *accesses;    /* Rows of the table, line by line, the most contended of each first. */
};

typedef struct contention Contention; /* For g_autoptr(). */

/* `filter` may be NULL, and so may `more_keys`, which tell accesses further apart. */
struct contention *contention_build(struct recording *recording, uint32_t event_index,
                                    const struct filter *filter, const struct key_list *more_keys);

/* Where in its line an access starts. */
uint32_t contention_offset(const struct contention *contention, uint32_t row);

/* Accepts NULL. */
void contention_free(struct contention *contention);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Contention, contention_free)
