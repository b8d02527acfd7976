/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Compares one metric of two recordings row by row, and tells change from noise. */
#pragma once

#include "decode/diff/match.h"
#include "decode/diff/survey.h"
#include "decode/report/view.h"

struct diff_input {
    struct recording *recording;
    uint32_t event_index;
    const struct filter *filter;
};

struct diff_request {
    struct diff_input inputs[SIDE_COUNT];
    struct view_request view; /* Without the event and the filter. `by` is what is compared. */
    enum measure measure;
    double threshold_percent; /* Of the total. Smaller changes are left out. */
};

struct diff_row {
    struct row_pair pair;
    double values[SIDE_COUNT]; /* NAN for a rate, mean or percentile of no samples. */
    double margin;             /* Half the width of the change's interval, or NAN. */
    double impact_percent;     /* What the change amounts to, of the total. */
    bool is_significant;
    bool is_idle; /* Most of its samples are the idle loop's. */
};

struct diff_side {
    struct diff_input input;
    struct view *view;
    struct survey survey;
    double overall_percentile; /* Of all rows, if a percentile is compared. */
};

struct diff {
    struct diff_side sides[SIDE_COUNT];
    const struct figure *figure;
    enum measure measure;
    double scale; /* From a ratio of sums to a value. */
    char *unit;   /* Of the values, in words. */
    bool is_percent;

    GArray *rows;    /* struct diff_row, those that reach the threshold. */
    uint32_t *order; /* Places in `rows`: significant rises, significant falls, the rest. */
    uint32_t compared_count, significant_count, hidden_count;
};

typedef struct diff Diff; /* For g_autoptr(). */

/* Refuses a side without samples. Borrows the inputs. */
struct diff *diff_build(const struct diff_request *request, GError **error);

/* The nth in order. */
static inline const struct diff_row *diff_row(const struct diff *diff, uint32_t n)
{
    return &g_array_index(diff->rows, struct diff_row, diff->order[n]);
}

static inline double diff_change(const struct diff_row *row)
{
    return row->values[SIDE_NEW] - row->values[SIDE_OLD];
}

/* The change in percent of the old value; infinite if that is 0. */
static inline double diff_relative_percent(const struct diff_row *row)
{
    return 100 * diff_change(row) / row->values[SIDE_OLD];
}

/* Whether it rose by more than noise. More idle time is no regression. */
static inline bool diff_is_regression(const struct diff_row *row)
{
    return row->is_significant && diff_change(row) > 0 && !row->is_idle;
}

/* Accepts NULL. */
void diff_free(struct diff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diff, diff_free)
