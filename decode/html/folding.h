/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Chooses the nodes of a cube. The tree of all owners times all tails can be far larger than
 * the recording, so it is never built: each owner's tails are weighed in turn, in one scratch
 * copy of the tails.
 */
#pragma once

#include "decode/html/paths.h"

struct folding {
    /* Set by folding_fit(). */
    struct paths nodes;
    uint32_t *node_of_entry; /* Entries count from 1. */
    uint64_t cost_cells;     /* Of the budget. */
    uint64_t least_weight;   /* Lighter branches are folded. */

    /* Private. */
    const struct labels *labels;
    const struct paths *owners, *tails;
    struct entry *entries; /* In order of their owners. */
    uint32_t entry_count;
    uint64_t *path_weights;  /* Over all owners. */
    uint32_t *heavy_paths;   /* By path: its longest start that might stay. */
    struct branch *branches; /* By path. */
    uint32_t *met, met_count;
    GArray *node_cells;
    uint32_t bucket_count;
};

/* An entry is a place, and two sums: its samples and its weight. Borrows labels and paths. */
struct folding *folding_new(const struct labels *labels, const struct paths *owners,
                            const struct paths *tails, const uint64_t *places, const uint64_t *sums,
                            uint32_t entry_count);
/* Exceeds the budget only if the owners' first labels alone do. */
void folding_fit(struct folding *folding, uint32_t bucket_count, uint64_t budget_cells);
/* Accepts NULL. */
void folding_free(struct folding *folding);
