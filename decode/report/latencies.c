/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/latencies.h"

#include "decode/base/u64map.h"
#include "decode/ibs/meaning.h"
#include "decode/report/rank.h"

#include <math.h>

#define PREFETCH_DISTANCE 16

struct latencies {
    struct u64map counts; /* By row and cycles. */
    uint64_t pairs[FORMAT_MAX_CHUNK_SAMPLES];

    /* Once sealed: each pair as a weight, with its count as the item. Row 0 comes last. */
    GArray *bins;
    uint32_t *row_ends; /* Row r has the bins from row_ends[r + 1] up to row_ends[r]. */
};

struct latencies *latencies_new(void)
{
    return g_new0(struct latencies, 1);
}

void latencies_add(struct latencies *latencies, const struct batch *batch, const uint32_t *indices,
                   uint32_t count, const uint32_t *rows)
{
    uint64_t *pairs = latencies->pairs;
    uint32_t timed = 0;

    for (uint32_t i = 0; i < count; i++) {
        pairs[timed] = u64map_pair(rows[i], batch->columns[COLUMN_LATENCY][indices[i]]);
        timed += batch->columns[COLUMN_FACTS][indices[i]] >> FACT_TIMED & 1;
    }
    for (uint32_t i = 0; i < timed; i++) {
        if (i + PREFETCH_DISTANCE < timed)
            u64map_prefetch(&latencies->counts, pairs[i + PREFETCH_DISTANCE]);
        ++*u64map_slot(&latencies->counts, pairs[i]);
    }
}

void latencies_seal(struct latencies *latencies, uint32_t row_count)
{
    const struct u64map *counts = &latencies->counts;
    g_autofree uint32_t *totals = g_new0(uint32_t, LATENCY_MAX_CYCLES + 1);
    GArray *bins = g_array_sized_new(FALSE, FALSE, sizeof(struct rank), counts->count);

    g_array_set_size(bins, counts->count);
    for (size_t i = 0, filled = 0; filled < counts->count; i++) {
        const struct u64map_entry *entry = &counts->entries[i];

        g_array_index(bins, struct rank, filled) = (struct rank){entry->key, entry->value};
        totals[(uint16_t)entry->key] += entry->value;
        filled += entry->used;
    }
    u64map_clear(&latencies->counts);
    for (uint32_t cycles = 0; cycles <= LATENCY_MAX_CYCLES; cycles++) {
        if (totals[cycles])
            g_array_append_vals(bins, &(struct rank){cycles, totals[cycles]}, 1);
    }
    ranks_sort(&bins);

    latencies->bins = bins;
    latencies->row_ends = g_new(uint32_t, (size_t)row_count + 2);
    for (uint32_t row = 0, end = bins->len; row <= row_count + 1; row++) {
        latencies->row_ends[row] = end;
        while (end > 0 && g_array_index(bins, struct rank, end - 1).weight >> 32 == row)
            end--;
    }
}

void latencies_prefetch(const struct latencies *latencies, uint32_t row)
{
    __builtin_prefetch(&g_array_index(latencies->bins, struct rank, latencies->row_ends[row + 1]));
}

uint64_t latencies_count(const struct latencies *latencies, uint32_t row, uint32_t low_cycles,
                         uint32_t high_cycles)
{
    uint64_t count = 0;

    for (uint32_t i = latencies->row_ends[row + 1]; i < latencies->row_ends[row]; i++) {
        const struct rank *bin = &g_array_index(latencies->bins, struct rank, i);
        const uint32_t cycles = (uint32_t)bin->weight;

        count += cycles >= low_cycles && cycles <= high_cycles ? bin->item : 0;
    }
    return count;
}

double latencies_percentile(const struct latencies *latencies, uint32_t row, double percent)
{
    const uint64_t count = latencies_count(latencies, row, 0, LATENCY_MAX_CYCLES);
    uint64_t passed = 0;

    for (uint32_t i = latencies->row_ends[row]; i > latencies->row_ends[row + 1]; i--) {
        const struct rank *bin = &g_array_index(latencies->bins, struct rank, i - 1);

        passed += bin->item;
        if ((double)passed * 100 >= (double)count * percent)
            return (uint32_t)bin->weight;
    }
    return NAN;
}

void latencies_free(struct latencies *latencies)
{
    if (!latencies)
        return;
    u64map_clear(&latencies->counts);
    if (latencies->bins)
        g_array_unref(latencies->bins);
    g_free(latencies->row_ends);
    g_free(latencies);
}
