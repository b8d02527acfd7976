/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/rank.h"

/* A radix sort, a byte at a time. With qsort(), sorting is a quarter of a long report. */
void ranks_sort(GArray **ranks)
{
    const uint32_t count = (*ranks)->len;
    g_autoptr(GArray) spare = g_array_copy(*ranks);
    uint64_t all_bits = 0;

    for (uint32_t i = 0; i < count; i++)
        all_bits |= g_array_index(spare, struct rank, i).weight;
    for (unsigned shift = 0; shift < 64 && all_bits >> shift; shift += 8) {
        GArray *unsorted = *ranks;
        const struct rank *from = (const struct rank *)unsorted->data;
        uint32_t places[256] = {};
        uint32_t end = count;

        if (!(uint8_t)(all_bits >> shift))
            continue;
        for (uint32_t i = 0; i < count; i++)
            places[(uint8_t)(from[i].weight >> shift)]++;
        for (size_t byte = 0; byte < G_N_ELEMENTS(places); byte++) {
            end -= places[byte];
            places[byte] = end;
        }
        for (uint32_t i = 0; i < count; i++)
            g_array_index(spare, struct rank, places[(uint8_t)(from[i].weight >> shift)]++) =
                from[i];
        *ranks = spare;
        spare = unsorted;
    }
}
