/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An address space: which placement each address belongs to. A zeroed one is empty. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct mapping {
    uint64_t start, end;
    struct placement *placement;
};

struct space {
    GArray *mappings; /* Ascending and apart. */
    bool is_shared;   /* With a fork, so copied before a change. */
};

/* Replaces whatever was in the range. A NULL placement unmaps it. */
void space_map(struct space *space, uint64_t start, uint64_t size, struct placement *placement);
void space_fork(struct space *child, struct space *parent);
void space_clear(struct space *space);

/* The index of the first mapping that ends after `address`. */
static inline guint space_search(const GArray *mappings, uint64_t address)
{
    guint low = 0;

    for (guint high = mappings->len; low < high;) {
        const guint middle = low + (high - low) / 2;

        if (g_array_index(mappings, struct mapping, middle).end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Or NULL. */
static inline struct placement *space_find(const struct space *space, uint64_t address)
{
    if (!space->mappings)
        return NULL;

    const guint index = space_search(space->mappings, address);

    if (index == space->mappings->len)
        return NULL;

    const struct mapping *mapping = &g_array_index(space->mappings, struct mapping, index);

    return mapping->start <= address ? mapping->placement : NULL;
}
