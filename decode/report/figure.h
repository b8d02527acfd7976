/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A figure is a number that a row shows, worked out from its sums. Users call these metrics. */
#pragma once

#include "decode/report/metric.h"

enum figure_kind {
    FIGURE_SUM,
    FIGURE_SHARE,      /* Percent of the table's weight. */
    FIGURE_RATIO,      /* scale * part / whole */
    FIGURE_PERCENTILE, /* Of latency; `scale` says which. */
    FIGURE_BUCKET,     /* Samples with a latency from `scale` to `limit`. */
};

struct figure {
    const char *name;
    const char *alias; /* OProfile's or uProf's name, if it differs by more than its prefix. */
    const char *help;
    struct metric part, whole;
    enum figure_kind kind;
    uint32_t scale, limit;
    bool is_self; /* Leaves out the callees even with children. */
};

/* Each ends with a figure that has no name. */
extern const struct figure ibs_op_figures[], ibs_fetch_figures[], latency_figures[];
