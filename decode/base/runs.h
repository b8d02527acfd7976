/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Merges runs that are each in time order. They are kept in a binary heap, earliest first. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The next item of a run. Those of equal time go by rank, and then by position. */
struct run {
    uint64_t time_ns;
    uint64_t rank;
    uint32_t position;
    void *owner;
};

static inline GArray *runs_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct run));
}

/* There must be one. */
static inline const struct run *runs_first(const GArray *runs)
{
    return (const struct run *)runs->data;
}

static inline bool run_is_before(const struct run *a, const struct run *b)
{
    if (G_LIKELY(a->time_ns != b->time_ns))
        return a->time_ns < b->time_ns;
    return a->rank != b->rank ? a->rank < b->rank : a->position < b->position;
}

static inline void runs_add(GArray *runs, struct run run)
{
    size_t place = runs->len;
    struct run *heap = (struct run *)g_array_set_size(runs, runs->len + 1)->data;

    for (; place > 0 && run_is_before(&run, &heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = run;
}

static inline void runs_replace_first(GArray *runs, struct run run)
{
    struct run *heap = (struct run *)runs->data;
    const size_t count = runs->len;
    size_t place = 0;

    for (size_t child = 1; child < count; child = 2 * place + 1) {
        child += child + 1 < count && run_is_before(&heap[child + 1], &heap[child]);
        if (!run_is_before(&heap[child], &run))
            break;
        heap[place] = heap[child];
        place = child;
    }
    heap[place] = run;
}

static inline void runs_drop_first(GArray *runs)
{
    const struct run last = g_array_index(runs, struct run, runs->len - 1);

    runs_replace_first(g_array_set_size(runs, runs->len - 1), last);
}
