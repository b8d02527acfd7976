/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Goes over a table's samples again, for what sums do not tell: how much a row's
 * samples differ in weight, and how they bunch in time.
 */
#pragma once

#include "decode/diff/statistics.h"
#include "decode/report/figure.h"
#include "decode/report/table.h"

/* What a count or a sum is divided by. Other figures have a whole of their own. */
enum measure {
    MEASURE_SHARE, /* The periods of all samples. */
    MEASURE_RATE,  /* The seconds that were recorded. */
    MEASURE_TOTAL, /* Nothing. */
};

extern const char *const measure_names[]; /* Ends with NULL. */

struct surveyed_row {
    struct moments own; /* Over the row's samples only. */
    double stretch_variance;
    uint64_t counted;  /* Samples that add to a sum, or to the whole of another figure. */
    int64_t busy_lead; /* Its samples outside the idle loop, less those inside. */
};

struct survey {
    const struct figure *figure;
    enum measure measure;
    struct surveyed_row *rows; /* By the table's row. In place of TABLE_TOTAL, an empty one. */
    struct moments all;        /* Over all samples. */
    double duration_ns;
};

/* Whether the rows' values add up, as those of counts and sums do. */
bool survey_is_additive(const struct figure *figure);

/*
 * The table's query must keep its grouping. For a percentile, the part counts
 * the latencies up to it. g_free() the survey's rows.
 */
struct survey survey_take(struct recording *recording, const struct table *table,
                          const struct figure *figure, enum measure measure);

struct estimate survey_estimate(const struct survey *survey, uint32_t row);
