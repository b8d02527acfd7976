/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/html/axis.h"

#define NARROWEST_NS 100000U

struct axis axis_new(const struct recording *recording, const struct filter *filter,
                     uint32_t most_buckets, uint64_t least_width_ns)
{
    static const uint64_t factors[] = {10, 20, 25, 50};
    const uint64_t start_ns = recording->host.start_ns;
    const uint64_t from_ns = MAX(filter->first_ns, start_ns) - start_ns;
    const uint64_t to_ns = MAX(MIN(filter->last_ns, recording->end_ns) - start_ns, from_ns);

    for (uint64_t unit_ns = NARROWEST_NS / factors[0];; unit_ns *= 10) {
        for (size_t i = 0; i < G_N_ELEMENTS(factors); i++) {
            const uint64_t width_ns = unit_ns * factors[i];
            const uint64_t first = from_ns / width_ns;
            const uint64_t count = to_ns / width_ns - first + 1;

            if (count <= most_buckets && width_ns >= MIN(least_width_ns, (to_ns - from_ns) / 8))
                return (struct axis){start_ns + first * width_ns, width_ns, count};
        }
    }
}
