/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Samples summed by a row of the report engine, and by their stack. */
#pragma once

#include "decode/export/call-tree.h"
#include "decode/export/export.h"
#include "decode/report/table.h"

struct stack_sum {
    uint32_t row, node;
    uint64_t samples;
    uint64_t weight; /* The sum of their periods. */
};

typedef struct stack_sums {
    struct export_source source;
    struct table *table;
    struct call_tree *tree;
    GArray *stacks; /* struct stack_sum; no two have the same row and node. */
} StackSums;

/* `keys` ends with KEY_COUNT. */
struct stack_sums *stack_sums_new(const struct export_source *source, const enum key_index *keys,
                                  enum call_detail detail);
/* A row's value as `report` prints it. */
struct spelling stack_sums_spell(const struct stack_sums *profile, uint32_t row,
                                 enum key_index key);
/* Accepts NULL. */
void stack_sums_free(struct stack_sums *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StackSums, stack_sums_free)
