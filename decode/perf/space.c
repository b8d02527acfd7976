/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/perf/space.h"

void space_clear(struct space *space)
{
    g_clear_pointer(&space->mappings, g_array_unref);
    space->is_shared = false;
}

void space_fork(struct space *child, struct space *parent)
{
    space_clear(child);
    if (!parent->mappings)
        return;
    child->mappings = g_array_ref(parent->mappings);
    child->is_shared = parent->is_shared = true;
}

static GArray *own_mappings(struct space *space)
{
    if (!space->mappings) {
        space->mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping));
    } else if (space->is_shared) {
        GArray *copy = g_array_copy(space->mappings);

        space_clear(space);
        space->mappings = copy;
    }
    return space->mappings;
}

void space_map(struct space *space, uint64_t start, uint64_t size, struct placement *placement)
{
    const uint64_t end = start + MIN(size, UINT64_MAX - start);

    if (start == end)
        return;

    GArray *mappings = own_mappings(space);
    const struct mapping *old = (const struct mapping *)mappings->data;
    const guint first = space_search(mappings, start);
    guint past = first;
    struct mapping pieces[3];
    guint count = 0;

    while (past < mappings->len && old[past].start < end)
        past++;
    if (past > first && old[first].start < start)
        pieces[count++] = (struct mapping){old[first].start, start, old[first].placement};
    if (placement)
        pieces[count++] = (struct mapping){start, end, placement};
    if (past > first && old[past - 1].end > end)
        pieces[count++] = (struct mapping){end, old[past - 1].end, old[past - 1].placement};
    if (past > first)
        g_array_remove_range(mappings, first, past - first);
    g_array_insert_vals(mappings, first, pieces, count);
}
