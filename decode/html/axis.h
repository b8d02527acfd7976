/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The buckets of time that a page sums samples in. */
#pragma once

#include "decode/recording/recording.h"
#include "decode/report/filter.h"

struct axis {
    uint64_t first_ns; /* On the clock of the samples. */
    uint64_t width_ns;
    uint32_t count;
};

/*
 * Covers the time that the filter lets pass. Buckets have a round width, and start at round
 * times of the recording, so that `--time` can name their edges.
 */
struct axis axis_new(const struct recording *recording, const struct filter *filter,
                     uint32_t most_buckets, uint64_t least_width_ns);

/* Times outside go to the nearest bucket. */
static inline uint32_t axis_bucket(const struct axis *axis, uint64_t time_ns)
{
    return time_ns < axis->first_ns
               ? 0
               : MIN((time_ns - axis->first_ns) / axis->width_ns, axis->count - 1);
}
