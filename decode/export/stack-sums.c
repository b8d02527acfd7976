/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/export/stack-sums.h"

#define PREFETCH_DISTANCE 16

/* The stacks' indices, in the order of their rows. g_free() it. */
static uint32_t *sort_by_row(const struct table *table)
{
    const struct stack_list *list = table->stacks;
    g_autofree uint32_t *starts = g_new0(uint32_t, (size_t)table->row_count + 2);
    uint32_t *order = g_new0(uint32_t, list->stacks->len);

    for (uint32_t i = 0; i < list->stacks->len; i++)
        starts[stack_list_at(list, i)->row + 1]++;
    for (uint32_t row = 1; row <= table->row_count; row++)
        starts[row] += starts[row - 1];
    for (uint32_t i = 0; i < list->stacks->len; i++)
        order[starts[stack_list_at(list, i)->row]++] = i;
    return order;
}

/* A row at a time, so that a node finds its stack by index. */
static void merge_stacks(struct stack_sums *profile)
{
    const struct table *table = profile->table;
    const uint32_t count = table->stacks->stacks->len;
    g_autofree uint32_t *order = sort_by_row(table);
    g_autofree uint32_t *nodes = g_new(uint32_t, count);

    /* Callers are few and shared. Side by side, they stay in the cache when stacks are walked. */
    for (uint32_t i = 0; i < count; i++)
        nodes[i] = call_tree_add_frame(profile->tree, stack_list_at(table->stacks, i)->caller_id);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t ahead = MIN(i + PREFETCH_DISTANCE, count - 1);

        call_tree_prefetch(profile->tree, stack_list_at(table->stacks, ahead)->location_id,
                           nodes[ahead]);
        nodes[i] = call_tree_add_call(profile->tree, stack_list_at(table->stacks, i)->location_id,
                                      nodes[i]);
    }

    g_autofree uint32_t *latest = g_new0(uint32_t, profile->tree->nodes->len);
    struct stack_sum *stacks = (struct stack_sum *)g_array_set_size(profile->stacks, count)->data;
    uint32_t used = 0;

    for (uint32_t i = 0; i < count; i++) {
        const uint32_t row = stack_list_at(table->stacks, order[i])->row;
        const uint64_t *sums = stack_list_sums(table->stacks, order[i]);
        const uint32_t node = nodes[order[i]];
        const uint32_t ahead = order[MIN(i + PREFETCH_DISTANCE, count - 1)];

        __builtin_prefetch(stack_list_at(table->stacks, ahead));
        __builtin_prefetch(stack_list_sums(table->stacks, ahead));
        __builtin_prefetch(&nodes[ahead]);
        if (!latest[node] || stacks[latest[node] - 1].row != row) {
            stacks[used++] = (struct stack_sum){.row = row, .node = node};
            latest[node] = used;
        }
        stacks[latest[node] - 1].samples += sums[METRIC_SAMPLES];
        stacks[latest[node] - 1].weight += table_weight(table, sums);
    }
    g_array_set_size(profile->stacks, used);
}

struct stack_sums *stack_sums_new(const struct export_source *source, const enum key_index *keys,
                                  enum call_detail detail)
{
    struct query query = query_new(source->event_index, source->filter);
    struct stack_sums *profile = g_new(struct stack_sums, 1);

    query.with_stacks = true;
    for (; *keys != KEY_COUNT; keys++)
        key_list_append(&query.keys, *keys);
    *profile = (struct stack_sums){
        .source = *source,
        .table = table_build(source->recording, &query),
        .tree = call_tree_new(source->recording, detail),
        .stacks = g_array_new(FALSE, FALSE, sizeof(struct stack_sum)),
    };
    merge_stacks(profile);
    g_clear_pointer(&profile->table->stacks, stack_list_free);
    return profile;
}

struct spelling stack_sums_spell(const struct stack_sums *profile, uint32_t row, enum key_index key)
{
    const struct table *table = profile->table;

    return grouping_spell(table->grouping, row, key_list_find(&table->query.keys, key),
                          OUTPUT_TEXT);
}

void stack_sums_free(struct stack_sums *profile)
{
    if (!profile)
        return;
    table_free(profile->table);
    call_tree_free(profile->tree);
    g_array_unref(profile->stacks);
    g_free(profile);
}
