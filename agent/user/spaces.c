/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/user/spaces.h"

#define MAX_SPACES         8192
#define MAX_MAPPINGS       65536
#define MAX_SPACE_MAPPINGS 1024

struct spaces {
    struct allowance *allowance;
    GHashTable *by_id;
    uint32_t mapping_capacity;
};

struct spaces *spaces_new(struct allowance *allowance)
{
    struct spaces *spaces = g_new0(struct spaces, 1);

    spaces->allowance = allowance;
    spaces->by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    return spaces;
}

static void drop_unused(struct spaces *spaces, uint64_t unused_rounds)
{
    GHashTableIter iterator;
    void *value;

    g_hash_table_iter_init(&iterator, spaces->by_id);
    while (g_hash_table_iter_next(&iterator, nullptr, &value)) {
        struct space *space = value;

        if (spaces->allowance->round - space->used_round < unused_rounds)
            continue;
        g_hash_table_iter_remove(&iterator);
        spaces->mapping_capacity -= space->capacity;
        jit_map_clear(&space->jit, spaces->allowance);
        g_array_unref(space->mappings);
        g_free(space);
    }
}

void spaces_free(struct spaces *spaces)
{
    if (!spaces)
        return;
    drop_unused(spaces, 0);
    g_hash_table_unref(spaces->by_id);
    g_free(spaces);
}

/* A space that has ended gets no more samples, and a live one is cheap to learn again. */
void spaces_sweep(struct spaces *spaces)
{
    const bool is_full = allowance_memory_is_full(spaces->allowance) ||
                         g_hash_table_size(spaces->by_id) > MAX_SPACES / 8 ||
                         spaces->mapping_capacity > MAX_MAPPINGS / 2;

    drop_unused(spaces, is_full ? 2 : KEEP_ROUNDS);
}

struct space *spaces_get(struct spaces *spaces, const struct domprof_object *object)
{
    struct space *space = g_hash_table_lookup(spaces->by_id, &object->id);

    if (!space && object->va != 0 && g_hash_table_size(spaces->by_id) < MAX_SPACES) {
        space = g_new0(struct space, 1);
        space->object = *object;
        space->mappings = g_array_new(false, false, sizeof(struct mapping));
        g_hash_table_insert(spaces->by_id, &space->object.id, space);
    }
    if (!space || space->object.va != object->va)
        return nullptr;
    if (space->used_round != spaces->allowance->round) {
        space->used_round = spaces->allowance->round;
        space->look_ups = 0;
    }
    return space;
}

static struct mapping *mapping_at(const struct space *space, guint index)
{
    return &g_array_index(space->mappings, struct mapping, index);
}

static guint first_ending_after(const struct space *space, uint64_t address)
{
    guint low = 0;
    guint high = space->mappings->len;

    while (low < high) {
        const guint middle = low + (high - low) / 2;

        if (mapping_at(space, middle)->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct mapping *space_find(const struct space *space, uint64_t address)
{
    const guint index = first_ending_after(space, address);

    if (index == space->mappings->len || mapping_at(space, index)->start > address)
        return nullptr;
    return mapping_at(space, index);
}

void spaces_insert(struct spaces *spaces, struct space *space, const struct mapping *mapping)
{
    guint first = first_ending_after(space, mapping->start);
    guint end = first;

    while (end < space->mappings->len && mapping_at(space, end)->start < mapping->end)
        end++;
    if (end > first)
        g_array_remove_range(space->mappings, first, end - first);

    if (space->mappings->len == space->capacity) {
        if (space->capacity < MAX_SPACE_MAPPINGS && spaces->mapping_capacity < MAX_MAPPINGS) {
            space->capacity++;
            spaces->mapping_capacity++;
        } else if (space->capacity > 0) {
            /* A full space starts over. */
            g_array_set_size(space->mappings, 0);
            first = 0;
        } else {
            return;
        }
    }
    g_array_insert_vals(space->mappings, first, mapping, 1);
}
