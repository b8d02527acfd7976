/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/metric.h"

static const uint64_t *measure_samples(const struct batch *batch, uint64_t *scratch)
{
    for (uint32_t i = 0; i < batch->head.count; i++)
        scratch[i] = 1;
    return scratch;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the signature is struct metric's. */
static const uint64_t *measure_period(const struct batch *batch, G_GNUC_UNUSED uint64_t *scratch)
{
    return batch->columns[COLUMN_PERIOD];
}

const struct metric basic_metrics[BASIC_METRIC_COUNT] = {
    [METRIC_SAMPLES] = {0, measure_samples},
    [METRIC_PERIOD] = {COLUMN_BIT(COLUMN_PERIOD), measure_period},
};
