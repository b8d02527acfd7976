/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A metric is a number that each sample has and that rows sum. */
#pragma once

#include "decode/recording/batch.h"

struct metric {
    uint32_t columns; /* Those that measure() reads. */
    /* A value for each sample of the batch, which may be left in `scratch`. */
    const uint64_t *(*measure)(const struct batch *batch, uint64_t *scratch);
};

/* Every query starts with these two. */
enum {
    METRIC_SAMPLES,
    METRIC_PERIOD,
    BASIC_METRIC_COUNT,
};

extern const struct metric basic_metrics[BASIC_METRIC_COUNT];
