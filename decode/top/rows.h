/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The rows of one level of `top`. The report engine sums each part of the feed,
 * and since each has ids of its own, the rows meet here by their values.
 */
#pragma once

#include "decode/top/feed.h"

enum level {
    LEVEL_DOMAINS,
    LEVEL_TASKS,
    LEVEL_FUNCTIONS,
    LEVEL_INSTRUCTIONS,
    LEVEL_COUNT,
};

#define ROW_MAX_KEYS 4

struct row {
    enum level level;
    bool is_total;                         /* Stands for all rows, and has no values. */
    struct key_value values[ROW_MAX_KEYS]; /* See row_value(). The row owns the names. */

    uint64_t samples;
    uint64_t weight, mode_weights[MODE_COUNT]; /* Sums of periods. */
    double waiting_cpus;                       /* Of a domain; NAN if that is not known. */

    /* Of an instruction. */
    struct key_value address; /* Not known if it ran at several. */
    const char *text;         /* Borrowed, or NULL. */
};

/* The code that an instruction level's samples were taken in. */
struct origin {
    struct recording *recording; /* NULL if there were none. */
    uint32_t location_id;        /* Of one of them. */
    bool is_mixed;               /* They are from several builds, or functions with one name. */
};

struct rows {
    GPtrArray *items; /* The total is first. Idle time is in none. */
    struct origin origin;

    /* Private. */
    GHashTable *set;
};

/* The whole host, whatever the filters. */
struct overview {
    uint64_t recorded_ns;
    uint64_t samples, lost, skipped;
    uint64_t weight, mode_weights[MODE_COUNT];
    double throttled_share;
};

struct overview overview_of(const struct feed *feed);

/* Sums the samples of `path`, which has a row for each level above `level`. */
struct rows *rows_build(const struct feed *feed, enum level level, struct row *const *path);
/* The row with the values of `like`, which is added if it is new. */
struct row *rows_add(struct rows *rows, const struct row *like);
/* Accepts NULL. */
void rows_free(struct rows *rows);

/* The key must be one of the row's level. */
struct key_value row_value(const struct row *row, enum key_index key);
/* A row with the same values, and nothing summed. */
struct row *row_new_like(const struct row *like);
/* Accepts NULL. */
void row_free(struct row *row);
