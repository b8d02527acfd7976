/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/base/u64map.h"

#include "decode/base/pages.h"

#include <glib.h>

#define FIRST_CAPACITY 16
#define SMALL_CAPACITY 4096
#define FEW_ENTRIES    256

uint64_t u64map_new_seed(void)
{
    return u64map_pair(g_random_int(), g_random_int());
}

/* A collision costs a mispredicted branch, so a map stays sparse while that is cheap. */
static size_t most_entries(size_t capacity)
{
    return capacity / 8 * (capacity < SMALL_CAPACITY ? 1 : 5);
}

static void resize(struct u64map *map, size_t capacity)
{
    const size_t old_capacity = map->entries ? map->mask + 1 : 0;
    g_autofree struct u64map_entry *old = map->entries;

    if (!old)
        map->seed = u64map_new_seed();
    map->entries = g_new0(struct u64map_entry, capacity);
    pages_prefer_huge(map->entries, capacity * sizeof(struct u64map_entry));
    map->mask = capacity - 1;
    for (size_t i = 0; i < old_capacity; i++) {
        if (old[i].used)
            *u64map_probe(map, old[i].key) = old[i];
    }
}

void u64map_drop_stale(struct u64map *map)
{
    size_t capacity = FIRST_CAPACITY;

    if (map->count < FEW_ENTRIES)
        return;
    map->count = 0;
    for (struct u64map_entry *entry = map->entries; entry <= &map->entries[map->mask]; entry++) {
        map->count += entry->used = entry->is_recent;
        entry->is_recent = false;
    }
    while (most_entries(capacity) <= map->count)
        capacity *= 2;
    resize(map, capacity);
}

uint32_t *u64map_insert(struct u64map *map, uint64_t key)
{
    if (!map->entries || map->count >= most_entries(map->mask + 1))
        resize(map, MAX(2 * (map->mask + 1), FIRST_CAPACITY));

    struct u64map_entry *entry = u64map_probe(map, key);

    *entry = (struct u64map_entry){.key = key, .used = true, .is_recent = true};
    map->count++;
    return &entry->value;
}

void u64map_clear(struct u64map *map)
{
    g_free(map->entries);
    *map = (struct u64map){};
}
