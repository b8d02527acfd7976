/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/base/names.h"

#include <string.h>
#include <xxhash.h>

guint name_hash(const void *name)
{
    static gsize seed;

    if (g_once_init_enter(&seed))
        g_once_init_leave(&seed, g_random_int() | 1);
    return XXH3_64bits_withSeed(name, strlen(name), seed);
}

GHashTable *name_set_new(void)
{
    return g_hash_table_new_full(name_hash, g_str_equal, g_free, nullptr);
}

char *name_set_keep(GHashTable *set, const char *name)
{
    char *kept = name ? g_hash_table_lookup(set, name) : nullptr;

    if (name && !kept) {
        kept = g_strdup(name);
        g_hash_table_add(set, kept);
    }
    return kept;
}
