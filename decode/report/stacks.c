/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/stacks.h"

#include "decode/base/pages.h"
#include "decode/base/u64map.h"

#include <string.h>

#define RESERVED_BYTES    (32U << 20)
#define FIRST_RECENT_BITS 18
#define GROWTH_BITS       3
#define PREFETCH_DISTANCE 16

struct recent_stack {
    struct summed_stack stack;
    uint32_t number; /* Its index plus 1. */
};

/* A frame, with its location's class in place of the location. */
struct link {
    uint32_t class;
    uint32_t caller_id;
};

/* A class among the stacks of one owner. */
struct slot {
    uint32_t row;
    uint32_t last_stack; /* The position, plus 1, of the last stack that counted. 0 if none has. */
    uint64_t sums[];
};

/* Stacks are taken an owner at a time, so that a frame finds its row by index and in the cache. */
struct spreading {
    const struct stack_list *list;
    struct grouping *grouping;
    struct link *links;
    char *slots;
    size_t slot_bytes;
    uint32_t *met; /* The classes whose slots are in use. */
    uint32_t met_count;
};

/* Only what is used of it takes memory. */
static GArray *new_large_array(size_t element_bytes)
{
    const size_t count = RESERVED_BYTES / element_bytes - 1;
    GArray *array = g_array_sized_new(FALSE, TRUE, element_bytes, count);

    pages_prefer_huge(array->data, count * element_bytes);
    return array;
}

struct stack_list *stack_list_new(const struct metric_list *metrics, bool with_leaves)
{
    struct stack_list *list = g_new(struct stack_list, 1);

    *list = (struct stack_list){
        .stacks = new_large_array(sizeof(struct summed_stack)),
        .sums = new_large_array(metrics->count * sizeof(uint64_t)),
        .metrics = metrics,
        .with_leaves = with_leaves,
    };
    return list;
}

static inline struct summed_stack stack_of(const struct stack_list *list, const struct batch *batch,
                                           uint32_t index, uint32_t row)
{
    return (struct summed_stack){
        .row = row,
        .location_id = list->with_leaves ? batch->columns[COLUMN_LOCATION][index] : ID_UNKNOWN,
        .caller_id = batch->columns[COLUMN_CALLER][index],
    };
}

static inline struct recent_stack *recent_for(const struct stack_list *list,
                                              struct summed_stack stack)
{
    const uint64_t key = u64map_pair(stack.row + stack.location_id, stack.caller_id);

    return &list->recent[key * 0x9e3779b97f4a7c15U >> (64 - list->recent_bits)];
}

/* The cache grows with the list, so that the stacks which it misses stay a modest part. */
static void grow_cache(struct stack_list *list)
{
    list->recent_bits = MAX(list->recent_bits + GROWTH_BITS, FIRST_RECENT_BITS);

    const size_t bytes = sizeof(struct recent_stack) << list->recent_bits;

    g_free(list->recent);
    list->recent = g_malloc0(bytes);
    pages_prefer_huge(list->recent, bytes);
    for (uint32_t index = 0; index < list->stacks->len; index++) {
        const struct summed_stack stack = *stack_list_at(list, index);

        *recent_for(list, stack) = (struct recent_stack){stack, index + 1};
    }
}

void stack_list_add(struct stack_list *list, const struct batch *batch, const uint32_t *indices,
                    uint32_t count, uint32_t *rows)
{
    uint32_t used = list->stacks->len;

    if (!list->recent || (uint64_t)used >> (list->recent_bits + GROWTH_BITS))
        grow_cache(list);
    g_array_set_size(list->stacks, used + count);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t ahead = MIN(i + PREFETCH_DISTANCE, count - 1);
        const struct summed_stack stack = stack_of(list, batch, indices[i], rows[i]);
        struct recent_stack *recent = recent_for(list, stack);

        __builtin_prefetch(recent_for(list, stack_of(list, batch, indices[ahead], rows[ahead])));
        if (recent->stack.row != stack.row || recent->stack.caller_id != stack.caller_id ||
            recent->stack.location_id != stack.location_id) {
            g_array_index(list->stacks, struct summed_stack, used++) = stack;
            *recent = (struct recent_stack){stack, used};
        }
        rows[i] = recent->number;
    }
    g_array_set_size(list->stacks, used);
    g_array_set_size(list->sums, used);
    metrics_sum(list->metrics, batch, indices, count, rows, (uint64_t *)list->sums->data);
}

/* The stacks' indices by owner, for g_free(). Those of owner n end at ends[n]. */
static uint32_t *sort_by_owner(const struct spreading *spreading, GArray *ends)
{
    const struct stack_list *list = spreading->list;
    const uint32_t count = list->stacks->len;
    g_autofree uint32_t *owners = g_new(uint32_t, count);
    uint32_t *order = g_new(uint32_t, count);
    uint32_t start = 0;

    pages_prefer_huge(owners, count * sizeof(*owners));
    pages_prefer_huge(order, count * sizeof(*order));
    for (uint32_t i = 0; i < count; i++) {
        grouping_prefetch(spreading->grouping,
                          stack_list_at(list, MIN(i + PREFETCH_DISTANCE, count - 1))->row);
        owners[i] = grouping_parts(spreading->grouping, stack_list_at(list, i)->row).owner;
        if (owners[i] >= ends->len)
            g_array_set_size(ends, owners[i] + 1);
        g_array_index(ends, uint32_t, owners[i])++;
    }
    for (uint32_t owner = 0; owner < ends->len; owner++) {
        const uint32_t size = g_array_index(ends, uint32_t, owner);

        g_array_index(ends, uint32_t, owner) = start;
        start += size;
    }
    for (uint32_t i = 0; i < count; i++)
        order[g_array_index(ends, uint32_t, owners[i])++] = i;
    return order;
}

/* Returns the highest class of any frame or row. */
static uint32_t link_frames(struct spreading *spreading, const struct recording *recording)
{
    uint32_t highest = 0;

    spreading->links = g_new0(struct link, recording->frames->len);
    for (uint32_t id = 1; id < recording->frames->len; id++) {
        const struct frame *frame = recording_frame(recording, id);
        const uint32_t class = grouping_location_class(spreading->grouping, frame->location_id);

        spreading->links[id] = (struct link){class, frame->caller_id};
        highest = MAX(highest, class);
    }
    for (uint32_t row = grouping_row_count(spreading->grouping); row > 0; row--)
        highest = MAX(highest, grouping_parts(spreading->grouping, row).class);
    return highest;
}

static struct slot *slot_of(const struct spreading *spreading, uint32_t class)
{
    return (struct slot *)(spreading->slots + class * spreading->slot_bytes);
}

/* Takes a copy, whose members the compiler can keep in registers. Returns the new met_count. */
static inline uint32_t walk_stack(struct spreading spreading, uint32_t index, uint32_t position,
                                  size_t metric_count)
{
    const struct summed_stack *stack = stack_list_at(spreading.list, index);
    const uint64_t *restrict sums = stack_list_sums(spreading.list, index);
    struct link link = {grouping_parts(spreading.grouping, stack->row).class, stack->caller_id};

    slot_of(&spreading, link.class)->row = stack->row;
    for (uint32_t callers = 0;; callers++) {
        struct slot *slot = slot_of(&spreading, link.class);
        const uint32_t last_stack = slot->last_stack;
        /* Without branches, which would be mispredicted on most stacks. */
        const uint64_t mask = last_stack == position + 1 ? 0 : UINT64_MAX;

        spreading.met[spreading.met_count] = link.class;
        spreading.met_count += last_stack == 0;
        slot->last_stack = position + 1;
        for (size_t metric = 0; metric < metric_count; metric++)
            slot->sums[metric] += sums[metric] & mask;
        if (link.caller_id == ID_UNKNOWN || callers == RECORDING_MAX_CALLERS)
            return spreading.met_count;
        link = spreading.links[link.caller_id];
    }
}

static void empty_slots(struct spreading *spreading, uint32_t owner, GArray *row_sums)
{
    const size_t sums_bytes = spreading->slot_bytes - sizeof(struct slot);

    for (uint32_t i = 0; i < spreading->met_count; i++) {
        struct slot *slot = slot_of(spreading, spreading->met[i]);

        if (slot->row) {
            memcpy(row_sums->data + (slot->row - 1) * sums_bytes, slot->sums, sums_bytes);
        } else {
            grouping_add_row(spreading->grouping, (struct row_parts){owner, spreading->met[i]});
            g_array_append_vals(row_sums, slot->sums, 1);
        }
        memset(slot, 0, spreading->slot_bytes);
    }
    spreading->met_count = 0;
}

void stack_list_spread(const struct stack_list *list, const struct recording *recording,
                       struct grouping *grouping, GArray *row_sums)
{
    struct spreading spreading = {
        .list = list,
        .grouping = grouping,
        .slot_bytes = sizeof(struct slot) + list->metrics->count * sizeof(uint64_t),
    };
    g_autoptr(GArray) ends = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    g_autofree uint32_t *order = sort_by_owner(&spreading, ends);
    const size_t class_count = (size_t)link_frames(&spreading, recording) + 1;
    uint32_t position = 0;

    spreading.slots = g_malloc0_n(class_count, spreading.slot_bytes);
    spreading.met = g_new0(uint32_t, class_count);
    g_array_set_size(row_sums, grouping_row_count(grouping));
    for (uint32_t owner = 0; owner < ends->len; owner++) {
        for (; position < g_array_index(ends, uint32_t, owner); position++) {
            const uint32_t last = list->stacks->len - 1;
            const uint32_t far = order[MIN(position + PREFETCH_DISTANCE, last)];
            const uint32_t near = order[MIN(position + PREFETCH_DISTANCE / 2, last)];

            __builtin_prefetch(stack_list_at(list, far));
            __builtin_prefetch(stack_list_sums(list, far));
            grouping_prefetch(grouping, stack_list_at(list, near)->row);
            /* The common count as a constant lets the compiler unroll the sums. */
            if (list->metrics->count == BASIC_METRIC_COUNT)
                spreading.met_count =
                    walk_stack(spreading, order[position], position, BASIC_METRIC_COUNT);
            else
                spreading.met_count =
                    walk_stack(spreading, order[position], position, list->metrics->count);
        }
        empty_slots(&spreading, owner, row_sums);
    }
    g_free(spreading.links);
    g_free(spreading.slots);
    g_free(spreading.met);
}

void stack_list_free(struct stack_list *list)
{
    if (!list)
        return;
    g_array_unref(list->stacks);
    g_array_unref(list->sums);
    g_free(list->recent);
    g_free(list);
}
