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

/* Or NULL. */
static inline const struct mapping *space_search(const struct space *space, uint64_t address)
{
    const struct mapping *mapping = space->root;

    while (mapping && address - mapping->start >= mapping->end - mapping->start)
        mapping = address < mapping->start ? mapping->lower : mapping->higher;
    return mapping;
}

/* Or NULL. */
static inline struct placement *space_find(const struct space *space, uint64_t address)
{
    const struct mapping *mapping = space_search(space, address);

    return mapping ? mapping->placement : NULL;
}
