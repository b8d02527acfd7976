/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/unwind/rule_cache.h"

#include <glib.h>

#define MAX_ANSWERS 16384

struct answer {
    uint64_t address; /* First, so that an answer is its own key. */
    struct unwind_rule rule;
    bool found;
};

struct rule_cache {
    unwind_find_rule *find_rule;
    void *context;
    GHashTable *answers;
};

struct rule_cache *rule_cache_new(unwind_find_rule *find_rule, void *context)
{
    struct rule_cache *cache = g_new(struct rule_cache, 1);

    *cache = (struct rule_cache){
        find_rule, context, g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, nullptr)};
    return cache;
}

void rule_cache_free(struct rule_cache *cache)
{
    if (!cache)
        return;
    g_hash_table_destroy(cache->answers);
    g_free(cache);
}

void rule_cache_clear(struct rule_cache *cache)
{
    g_hash_table_remove_all(cache->answers);
}

bool rule_cache_find(struct rule_cache *cache, uint64_t address, struct unwind_rule *rule)
{
    struct answer *answer = g_hash_table_lookup(cache->answers, &address);

    if (!answer) {
        if (g_hash_table_size(cache->answers) == MAX_ANSWERS)
            rule_cache_clear(cache);
        answer = g_new0(struct answer, 1);
        answer->address = address;
        answer->found = cache->find_rule(cache->context, address, &answer->rule);
        g_hash_table_add(cache->answers, answer);
    }
    *rule = answer->rule;
    return answer->found;
}
