/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Remembers the answers of a slow unwind_find_rule, in about 1 MiB at most. */
#pragma once

#include "decode/unwind/unwind.h"

struct rule_cache;

struct rule_cache *rule_cache_new(unwind_find_rule *find_rule, void *context);

/* Accepts NULL. */
void rule_cache_free(struct rule_cache *cache);

void rule_cache_clear(struct rule_cache *cache);

bool rule_cache_find(struct rule_cache *cache, uint64_t address, struct unwind_rule *rule);
