/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A map from any uint64_t to a uint32_t, for paths that run once a sample. A
 * value of 0 means absent, and a zeroed struct u64map is an empty map. Guests
 * choose some of the keys, so the hash has a random seed.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct u64map_entry {
    uint64_t key;
    uint32_t value;
    bool used;
    bool is_recent; /* Inserted or recalled since u64map_drop_stale(). */
};

struct u64map {
    struct u64map_entry *entries;
    size_t mask; /* The capacity, a power of two, less one. */
    size_t count;
    uint64_t seed;
};

/* Random. */
uint64_t u64map_new_seed(void);

/* Every bit of the result depends on every bit of both, unless one is nearly all zeros. */
static inline uint64_t u64map_mix(uint64_t a, uint64_t b)
{
    const unsigned __int128 product = (unsigned __int128)a * b;

    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static inline size_t u64map_home(const struct u64map *map, uint64_t key)
{
    const uint64_t folded = u64map_mix(key ^ map->seed, 0x9e3779b97f4a7c15U);

    return ((folded * 0xd6e8feb86659fd93U) >> 32) & map->mask;
}

/* Starts the cache miss of a look-up that is soon to come. gcc drops a call that is not inlined. */
[[gnu::always_inline]] static inline void u64map_prefetch(const struct u64map *map, uint64_t key)
{
    __builtin_prefetch((const void *)((uintptr_t)map->entries +
                                      u64map_home(map, key) * sizeof(struct u64map_entry)));
}

/* The entry that holds `key`, or the free one where it belongs. The map must have entries. */
static inline struct u64map_entry *u64map_probe(const struct u64map *map, uint64_t key)
{
    size_t index = u64map_home(map, key);

    while (map->entries[index].used && map->entries[index].key != key)
        index = (index + 1) & map->mask;
    return &map->entries[index];
}

/* The slow path of u64map_slot(), for a key that is not in the map. */
uint32_t *u64map_insert(struct u64map *map, uint64_t key);

/* Where the value of `key` lives until the next insertion. A new key starts with 0. */
static inline uint32_t *u64map_slot(struct u64map *map, uint64_t key)
{
    if (map->entries) {
        struct u64map_entry *entry = u64map_probe(map, key);

        if (entry->used)
            return &entry->value;
    }
    return u64map_insert(map, key);
}

/* Looks without inserting. */
static inline uint32_t u64map_get(const struct u64map *map, uint64_t key)
{
    return map->entries ? u64map_probe(map, key)->value : 0;
}

/* As u64map_get(), for a cache: this keeps the entry from going stale. */
static inline uint32_t u64map_recall(struct u64map *map, uint64_t key)
{
    if (!map->entries)
        return 0;

    struct u64map_entry *entry = u64map_probe(map, key);

    if (!entry->is_recent)
        entry->is_recent = entry->used;
    return entry->value;
}

/* Keeps only what was inserted or recalled since the last call, unless the map is small anyway. */
void u64map_drop_stale(struct u64map *map);

/* One key for two ids. */
static inline uint64_t u64map_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* Frees the entries and leaves an empty map. */
void u64map_clear(struct u64map *map);

/* As u64map_slot(), for a cache: one that has reached `limit` keys starts over. */
static inline uint32_t *u64map_cache_slot(struct u64map *map, uint64_t key, size_t limit)
{
    if (map->count >= limit)
        u64map_clear(map);
    return u64map_slot(map, key);
}
