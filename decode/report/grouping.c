/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/grouping.h"

#include "decode/base/choose.h"
#include "decode/base/u64map.h"

#include <string.h>

/* How many samples ahead the hash table is fetched, to overlap its cache misses. */
#define PREFETCH_DISTANCE 16
#define BLOCK_SAMPLES     128U

struct function_memo {
    uint32_t image_id;
    enum mode mode;
    uint32_t class; /* 0 while empty. */
};

struct last_group {
    uint32_t earlier_group, group;
};

/*
 * One column's step on the way to a row: a group of the step before, and a class
 * of this column, make a group of this step. The last step's groups are the rows.
 */
struct step {
    const struct recording *recording;
    enum column_kind column;
    uint32_t symbol_count;
    size_t key_count;
    struct dictionary *dictionaries[KEY_COUNT];

    uint32_t *class_of_id;  /* 0 until the id is met. NULL for addresses. */
    struct u64map prefixes; /* Numbers the lists of values, a key at a time. */
    struct u64map classes;  /* By whole list. */
    GArray *class_values;   /* key_count values a class */

    /* Many locations share a function, and so their class, unless a key tells them apart. */
    struct function_memo *function_memos; /* By symbol, and then by image; or NULL. */

    struct u64map groups;
    GArray *group_parts; /* struct parts */
    GArray *last_groups; /* By class: struct last_group. Most samples are in that one again. */
};

struct parts {
    uint32_t earlier_group; /* 0 in the first step. */
    uint32_t class;
};

/* The location is last, so that the last step holds the parts of a row. */
static const enum column_kind step_order[] = {
    COLUMN_LEVEL, COLUMN_TLB,     COLUMN_PAGE,  COLUMN_NODE,  COLUMN_WIDTH,
    COLUMN_CPU,   COLUMN_CONTEXT, COLUMN_PADDR, COLUMN_DADDR, COLUMN_LOCATION,
};

struct grouping {
    size_t step_count;
    struct step steps[G_N_ELEMENTS(step_order)];
    struct {
        size_t step, place;
    } homes[KEY_COUNT]; /* Of each key in the list. */
    uint32_t classes[FORMAT_MAX_CHUNK_SAMPLES];
    uint32_t misses[BLOCK_SAMPLES];
};

static bool depends_on_function_only(const struct key *key)
{
    return key == &all_keys[KEY_MODE] || key == &all_keys[KEY_DSO] || key == &all_keys[KEY_SYM];
}

struct grouping *grouping_new(const struct recording *recording, const struct key_list *keys)
{
    struct grouping *grouping = g_new0(struct grouping, 1);

    for (size_t order = 0; order < G_N_ELEMENTS(step_order); order++) {
        struct step *step = &grouping->steps[grouping->step_count];

        bool is_by_function = true;

        step->recording = recording;
        step->column = step_order[order];
        for (size_t i = 0; i < keys->count; i++) {
            if (keys->keys[i]->column != step->column)
                continue;
            is_by_function &= depends_on_function_only(keys->keys[i]);
            grouping->homes[i].step = grouping->step_count;
            grouping->homes[i].place = step->key_count;
            step->dictionaries[step->key_count++] = dictionary_new(recording, keys->keys[i]);
        }
        if (step->key_count == 0)
            continue;
        step->class_of_id = g_new0(uint32_t, recording_id_count(recording, step->column));
        step->class_values = g_array_new(FALSE, FALSE, step->key_count * sizeof(uint32_t));
        step->group_parts = g_array_new(FALSE, FALSE, sizeof(struct parts));
        step->last_groups = g_array_new(FALSE, TRUE, sizeof(struct last_group));
        step->symbol_count = recording->symbols->len;
        if (is_by_function)
            step->function_memos =
                g_new0(struct function_memo, (size_t)step->symbol_count + recording->images->len);
        grouping->step_count++;
    }
    g_assert(grouping->step_count > 0);
    return grouping;
}

static void forget_classes(struct step *step)
{
    g_clear_pointer(&step->class_of_id, g_free);
    g_clear_pointer(&step->function_memos, g_free);
    u64map_clear(&step->prefixes);
    u64map_clear(&step->classes);
}

void grouping_seal(struct grouping *grouping)
{
    for (size_t i = 0; i < grouping->step_count; i++) {
        struct step *step = &grouping->steps[i];

        if (step->column != COLUMN_LOCATION)
            forget_classes(step);
        u64map_clear(&step->groups);
        g_clear_pointer(&step->last_groups, g_array_unref);
    }
}

void grouping_free(struct grouping *grouping)
{
    if (!grouping)
        return;
    grouping_seal(grouping);
    for (size_t i = 0; i < grouping->step_count; i++) {
        struct step *step = &grouping->steps[i];

        forget_classes(step);
        for (size_t place = 0; place < step->key_count; place++)
            dictionary_free(step->dictionaries[place]);
        g_array_unref(step->class_values);
        g_array_unref(step->group_parts);
    }
    g_free(grouping);
}

uint32_t grouping_columns(const struct grouping *grouping)
{
    uint32_t columns = 0;

    for (size_t i = 0; i < grouping->step_count; i++)
        columns |= COLUMN_BIT(grouping->steps[i].column);
    return columns;
}

static inline uint32_t number_pair(struct u64map *map, uint32_t first, uint32_t second)
{
    uint32_t *slot = u64map_slot(map, u64map_pair(first, second));

    if (!*slot)
        *slot = map->count;
    return *slot;
}

static uint32_t classify(struct step *step, uint64_t id)
{
    uint32_t values[KEY_COUNT];
    uint32_t list = 0;

    for (size_t i = 0; i < step->key_count; i++) {
        values[i] = dictionary_value(step->dictionaries[i], id);
        /* The first key's values are numbered already. */
        list = i == 0 ? values[0]
                      : number_pair(i + 1 < step->key_count ? &step->prefixes : &step->classes,
                                    list, values[i]);
    }
    if (list > step->class_values->len)
        g_array_append_vals(step->class_values, values, 1);
    return list;
}

static uint32_t classify_function(struct step *step, uint64_t id)
{
    const struct location *location = recording_location(step->recording, id);
    struct function_memo *memo =
        &step->function_memos[location->symbol_id
                                  ? location->symbol_id
                                  : (size_t)step->symbol_count + location->image_id];

    if (!memo->class || memo->image_id != location->image_id || memo->mode != location->mode)
        *memo = (struct function_memo){location->image_id, location->mode, classify(step, id)};
    return memo->class;
}

static inline uint32_t class_of(struct step *step, uint64_t id)
{
    if (!step->class_of_id)
        return classify(step, id);
    if (!step->class_of_id[id])
        step->class_of_id[id] =
            step->function_memos ? classify_function(step, id) : classify(step, id);
    return step->class_of_id[id];
}

static inline uint32_t group_of(struct step *step, struct parts parts)
{
    const uint32_t group = number_pair(&step->groups, parts.earlier_group, parts.class);

    if (group > step->group_parts->len)
        g_array_append_val(step->group_parts, parts);
    return group;
}

static struct parts parts_of(const struct step *step, uint32_t group)
{
    return g_array_index(step->group_parts, struct parts, group - 1);
}

static void prefetch_values(const struct step *step, uint64_t id)
{
    for (size_t i = 0; i < step->key_count; i++)
        dictionary_prefetch(step->dictionaries[i], id);
}

static void find_classes(struct step *step, const uint64_t *ids, const uint32_t *indices,
                         uint32_t count, uint32_t *restrict classes)
{
    const uint32_t *class_of_id = step->class_of_id;

    for (uint32_t i = 0; class_of_id && i < count; i++) {
        classes[i] = class_of_id[ids[indices[i]]];
        if (G_LIKELY(classes[i]))
            continue;
        /* New ids come in crowds. */
        if (i + PREFETCH_DISTANCE < count && !class_of_id[ids[indices[i + PREFETCH_DISTANCE]]])
            prefetch_values(step, ids[indices[i + PREFETCH_DISTANCE]]);
        classes[i] = class_of(step, ids[indices[i]]);
    }
    for (uint32_t i = 0; !class_of_id && i < count; i++) {
        if (i + PREFETCH_DISTANCE < count)
            prefetch_values(step, ids[indices[i + PREFETCH_DISTANCE]]);
        classes[i] = classify(step, ids[indices[i]]);
    }
}

/* Turns each of `rows` from a group of the step before into one of this step. */
static void find_groups(struct grouping *grouping, struct step *step, uint32_t count,
                        uint32_t *restrict rows)
{
    const uint32_t *classes = grouping->classes;
    uint32_t *restrict misses = grouping->misses;
    struct last_group *last =
        (struct last_group *)g_array_set_size(step->last_groups, step->class_values->len + 1)->data;

    for (uint32_t start = 0; start < count; start += BLOCK_SAMPLES) {
        const uint32_t end = MIN(start + BLOCK_SAMPLES, count);
        uint32_t miss_count = 0;

        for (uint32_t i = start; i < end; i++) {
            const bool is_miss = last[classes[i]].earlier_group != rows[i];

            misses[miss_count] = i;
            miss_count += is_miss;
            rows[i] = choose(is_miss, rows[i], last[classes[i]].group);
        }
        for (uint32_t n = 0; n < miss_count; n++)
            u64map_prefetch(&step->groups, u64map_pair(rows[misses[n]], classes[misses[n]]));
        for (uint32_t n = 0; n < miss_count; n++) {
            const struct parts parts = {rows[misses[n]], classes[misses[n]]};

            rows[misses[n]] = group_of(step, parts);
            last[parts.class] = (struct last_group){parts.earlier_group, rows[misses[n]]};
        }
    }
}

void grouping_assign(struct grouping *grouping, const struct batch *batch, const uint32_t *indices,
                     uint32_t count, uint32_t *rows)
{
    struct step *first = grouping->steps;
    const uint32_t old_classes = first->class_values->len;

    /* In the first step, the groups are the classes. */
    find_classes(first, batch->columns[first->column], indices, count, rows);
    for (uint32_t class = old_classes + 1; class <= first->class_values->len; class++)
        g_array_append_vals(first->group_parts, &(struct parts){.class = class}, 1);

    for (struct step *step = first + 1; step < first + grouping->step_count; step++) {
        find_classes(step, batch->columns[step->column], indices, count, grouping->classes);
        find_groups(grouping, step, count, rows);
    }
}

bool grouping_has_location(const struct grouping *grouping)
{
    return grouping->steps[grouping->step_count - 1].column == COLUMN_LOCATION;
}

struct row_parts grouping_parts(const struct grouping *grouping, uint32_t row)
{
    const struct parts parts = parts_of(&grouping->steps[grouping->step_count - 1], row);

    return (struct row_parts){parts.earlier_group, parts.class};
}

uint32_t grouping_location_class(struct grouping *grouping, uint32_t location_id)
{
    return class_of(&grouping->steps[grouping->step_count - 1], location_id);
}

uint32_t grouping_add_row(struct grouping *grouping, struct row_parts parts)
{
    GArray *rows = grouping->steps[grouping->step_count - 1].group_parts;

    return g_array_append_vals(rows, &(struct parts){parts.owner, parts.class}, 1)->len;
}

uint32_t grouping_row_count(const struct grouping *grouping)
{
    return grouping->steps[grouping->step_count - 1].group_parts->len;
}

void grouping_prefetch(const struct grouping *grouping, uint32_t row)
{
    const GArray *rows = grouping->steps[grouping->step_count - 1].group_parts;

    __builtin_prefetch(&g_array_index(rows, struct parts, row - 1));
}

struct dictionary *grouping_dictionary(const struct grouping *grouping, size_t key_place)
{
    return grouping->steps[grouping->homes[key_place].step]
        .dictionaries[grouping->homes[key_place].place];
}

uint32_t grouping_value_number(const struct grouping *grouping, uint32_t row, size_t key_place)
{
    const struct step *home = &grouping->steps[grouping->homes[key_place].step];
    const size_t place = grouping->homes[key_place].place;
    uint32_t group = row;

    for (const struct step *step = &grouping->steps[grouping->step_count - 1]; step > home; step--)
        group = parts_of(step, group).earlier_group;

    const uint32_t *values = (const uint32_t *)home->class_values->data;

    return values[(parts_of(home, group).class - 1) * home->key_count + place];
}

struct key_value grouping_value(const struct grouping *grouping, uint32_t row, size_t key_place)
{
    return dictionary_meaning(grouping_dictionary(grouping, key_place),
                              grouping_value_number(grouping, row, key_place));
}

struct spelling grouping_spell(struct grouping *grouping, uint32_t row, size_t key_place,
                               enum output_format format)
{
    return dictionary_spell(grouping_dictionary(grouping, key_place),
                            grouping_value_number(grouping, row, key_place), format);
}
