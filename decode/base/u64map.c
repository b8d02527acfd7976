/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/base/u64map.h"

#include <glib.h>

#define FIRST_CAPACITY 16

static void grow(struct u64map *map)
{
    const size_t old_capacity = map->entries ? map->mask + 1 : 0;
    const size_t capacity = MAX(old_capacity * 2, FIRST_CAPACITY);
    g_autofree struct u64map_entry *old = map->entries;

    if (!old)
        map->seed = u64map_pair(g_random_int(), g_random_int());
    map->entries = g_new0(struct u64map_entry, capacity);
    map->mask = capacity - 1;
    for (size_t i = 0; i < old_capacity; i++) {
        if (old[i].used)
            *u64map_probe(map, old[i].key) = old[i];
    }
}

uint32_t *u64map_insert(struct u64map *map, uint64_t key)
{
    if (!map->entries || map->count >= (map->mask + 1) / 8 * 5)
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
