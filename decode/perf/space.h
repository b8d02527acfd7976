/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An address space: which placement each address belongs to. A zeroed one is empty. It is a
 * treap whose nodes are shared with forks, so a change costs the logarithm of the number of
 * mappings, in time and in memory.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct mapping {
    uint64_t start, end;
    struct mapping *lower, *higher;
    struct placement *placement;
    uint32_t priority; /* Random, and no less than that of those below. */
    uint32_t references;
    struct mapping *next_unused;
};

struct space {
    struct mapping *root;
};

/* Replaces whatever was in the range. A NULL placement unmaps it. */
void space_map(struct space *space, uint64_t start, uint64_t size, struct placement *placement);
void space_fork(struct space *child, const struct space *parent);
void space_clear(struct space *space);

/* The stretch of addresses around one that is all mapped alike, or all not mapped. */
struct stretch {
    uint64_t first, last;
    struct placement *placement; /* Or NULL. */
};

static inline struct stretch space_stretch(const struct space *space, uint64_t address)
{
    struct stretch gap = {.last = UINT64_MAX};

    for (const struct mapping *mapping = space->root; mapping;) {
        if (address - mapping->start < mapping->end - mapping->start)
            return (struct stretch){mapping->start, mapping->end - 1, mapping->placement};
        if (address < mapping->start) {
            gap.last = mapping->start - 1;
            mapping = mapping->lower;
        } else {
            gap.first = mapping->end;
            mapping = mapping->higher;
        }
    }
    return gap;
}
