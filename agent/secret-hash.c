/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/secret-hash.h"

#include <glib.h>
#include <xxhash.h>

#include "decode/base/u64map.h"

uint64_t secret_hash(const void *bytes, size_t size, uint64_t salt)
{
    static gsize seed;

    if (g_once_init_enter(&seed))
        g_once_init_leave(&seed, u64map_new_seed() | 1);
    return XXH3_64bits_withSeed(bytes, size, seed + salt);
}
