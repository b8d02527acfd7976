/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/base/u64map.h"

#include "decode/base/pages.h"

#include <glib.h>

#define FIRST_CAPACITY 16
#define SMALL_CAPACITY 4096

static void grow(struct u64map *map)
{
    const size_t old_capacity = map->entries ? map->mask + 1 : 0;
    const size_t capacity = MAX(old_capacity * 2, FIRST_CAPACITY);
    g_autofree struct u64map_entry *old = map->entries;

    if (!old)
        map->seed = u64map_pair(g_random_int(), g_random_int());
    map->entries = g_new0(struct u64map_entry, capacity);
    pages_prefer_huge(map->entries, capacity * sizeof(struct u64map_entry));
    map->mask = capacity - 1;
    for (size_t i = 0; i < old_capacity; i++) {
        if (old[i].used)
            *u64map_probe(map, old[i].key) = old[i];
    }
}

/* A collision costs a mispredicted branch, so a map stays sparse while that is cheap. */
static bool is_full(const struct u64map *map)
{
    const size_t capacity = map->mask + 1;

    return map->count >= capacity / 8 * (capacity < SMALL_CAPACITY ? 1 : 5);
}

uint32_t *u64map_insert(struct u64map *map, uint64_t key)
{
    if (!map->entries || is_full(map))
        grow(map);

    struct u64map_entry *entry = u64map_probe(map, key);

    *entry = (struct u64map_entry){.key = key, .used = true};
    map->count++;
    return &entry->value;
}

void u64map_clear(struct u64map *map)
{
    g_free(map->entries);
    *map = (struct u64map){0};
}
