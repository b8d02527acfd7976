/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A tree grows a level at a time, from the paths whose node is still heavy enough.
 * So it takes memory for what is printed, and not for every distinct stack.
 */
#include "decode/report/tree.h"

#include "decode/base/u64map.h"

#include <math.h>

#define DEFAULT_MIN_PERCENT 0.5
#define PERCENT_WIDTH       16
#define MODE_WIDTH          10
#define ROOT                0U /* Stands for the row. As a link, it is no node. */

/* Of each stack, held at a time: a frame of a few bytes can make a stack of thousands. */
#define POOLED_LEVELS 256U

/* What frames are merged by. */
enum {
    LABEL_MODE,
    LABEL_DSO,
    LABEL_SYM,
    LABEL_PLACE,
    LABEL_PARTS
};

static const enum key_index label_keys[LABEL_PARTS] = {KEY_MODE, KEY_DSO, KEY_SYM, KEY_SYMOFF};

struct label {
    uint32_t values[LABEL_PARTS]; /* The place is 0 if the function has a name. */
};

struct node {
    uint32_t label, parent, first_child, next_sibling;
    uint32_t indent;
    uint64_t samples, weight;
    uint64_t end_samples; /* Of the paths that end here. */
};

struct path {
    size_t next, end; /* In the pool of labels, if that held all. */
    uint32_t stack, node;
};

struct forest {
    const struct recording *recording;
    const struct table *table;
    struct tree_request request;
    bool starts_at_row; /* Not at an end of the stack. */

    struct dictionary *dictionaries[LABEL_PARTS];
    uint32_t *label_of_location; /* 0 until it is met. */
    struct u64map label_prefixes;
    GArray *labels; /* By the number of a whole list in label_prefixes. */

    struct u64map tree_of_row; /* By row_key(); an index into `members`, plus 1. */
    GPtrArray *members;        /* For each tree, the indices of its stacks. */
    GArray *nodes;             /* Of the tree that is being printed. */
    uint32_t locations[RECORDING_MAX_CALLERS + 1];
};

bool tree_parse_request(struct tree_request *request, const char *text, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(text ? text : "", -1);
    g_auto(GStrv) words = g_strsplit(lower, ",", -1);

    *request = (struct tree_request){TREE_CALLER, DEFAULT_MIN_PERCENT};
    for (char **word = words; *word; word++) {
        char *end;
        const double number = g_ascii_strtod(g_strstrip(*word), &end);

        if (g_str_equal(*word, "caller"))
            request->order = TREE_CALLER;
        else if (g_str_equal(*word, "callee"))
            request->order = TREE_CALLEE;
        else if (g_str_equal(*word, "none"))
            request->order = TREE_NONE;
        else if (end != *word && (!*end || g_str_equal(end, "%")) && number >= 0 && number <= 100)
            request->min_percent = number;
        else if (!g_str_equal(*word, "graph") && !g_str_equal(*word, "function"))
            return misuse(error,
                          "-g takes caller or callee, and the least percent to show, such as "
                          "'callee,2'; and not '%s'",
                          *word);
    }
    return true;
}

static double percent_of(const struct forest *forest, uint64_t weight)
{
    const uint64_t total = table_weight(forest->table, forest->table->totals);

    return MIN(100.0 * (double)weight / (double)MAX(total, 1), 100.0);
}

static bool is_heavy(const struct forest *forest, uint64_t weight)
{
    return percent_of(forest, weight) >= forest->request.min_percent;
}

/* Fills forest.locations, leaf first, and returns how many they are. */
static uint32_t list_locations(struct forest *forest, const struct summed_stack *stack)
{
    uint32_t count = 0;

    forest->locations[count++] = stack->location_id;
    for (uint32_t id = stack->caller_id; id != ID_UNKNOWN && count <= RECORDING_MAX_CALLERS;
         id = recording_frame(forest->recording, id)->caller_id)
        forest->locations[count++] = recording_frame(forest->recording, id)->location_id;
    return count;
}

static uint64_t row_key(const struct forest *forest, uint32_t row)
{
    if (!forest->starts_at_row)
        return row;

    const struct row_parts parts = grouping_parts(forest->table->grouping, row);

    return u64map_pair(parts.owner, parts.class);
}

static void join(struct forest *forest, uint64_t key, uint32_t stack)
{
    const uint32_t tree = u64map_get(&forest->tree_of_row, key);
    GArray *members = tree ? forest->members->pdata[tree - 1] : nullptr;

    /* A row that recurs meets its stack again. */
    if (members && (!members->len || g_array_index(members, uint32_t, members->len - 1) != stack))
        g_array_append_val(members, stack);
}

static void find_members(struct forest *forest)
{
    struct grouping *grouping = forest->table->grouping;

    for (uint32_t index = 0; index < forest->table->stacks->stacks->len; index++) {
        const struct summed_stack *stack = stack_list_at(forest->table->stacks, index);

        join(forest, row_key(forest, stack->row), index);
        if (!forest->starts_at_row)
            continue;

        const uint32_t owner = grouping_parts(grouping, stack->row).owner;
        const uint32_t count = list_locations(forest, stack);

        for (uint32_t i = 1; i < count; i++)
            join(forest,
                 u64map_pair(owner, grouping_location_class(grouping, forest->locations[i])),
                 index);
    }
}

struct forest *forest_new(const struct recording *recording, const struct table *table,
                          uint32_t row_count, struct tree_request request)
{
    struct forest *forest = g_new0(struct forest, 1);

    forest->recording = recording;
    forest->table = table;
    forest->request = request;
    forest->starts_at_row = table->query.with_children && grouping_has_location(table->grouping);
    for (size_t i = 0; i < LABEL_PARTS; i++)
        forest->dictionaries[i] = dictionary_new(recording, &all_keys[label_keys[i]]);
    forest->label_of_location = g_new0(uint32_t, recording->locations->len);
    forest->labels = g_array_new(FALSE, FALSE, sizeof(struct label));
    forest->members = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    forest->nodes = g_array_new(FALSE, TRUE, sizeof(struct node));
    for (uint32_t n = 0; n < row_count; n++) {
        const uint32_t row = table->order[n];

        if (!is_heavy(forest, table_weight(table, table_sums(table, row))))
            continue;
        g_ptr_array_add(forest->members, g_array_new(FALSE, FALSE, sizeof(uint32_t)));
        *u64map_slot(&forest->tree_of_row, row_key(forest, row)) = forest->members->len;
    }
    find_members(forest);
    return forest;
}

static uint32_t label_of(struct forest *forest, uint32_t location_id)
{
    uint32_t *number = &forest->label_of_location[location_id];
    struct label label = {};

    if (*number)
        return *number;

    const bool has_name = all_keys[KEY_SYM].value(forest->recording, location_id).known;

    for (size_t i = 0; i < (has_name ? LABEL_PLACE : LABEL_PARTS); i++) {
        label.values[i] = dictionary_value(forest->dictionaries[i], location_id);

        uint32_t *slot =
            u64map_slot(&forest->label_prefixes, u64map_pair(*number, label.values[i]));

        if (!*slot)
            *slot = forest->label_prefixes.count;
        *number = *slot;
    }
    g_array_set_size(forest->labels, forest->label_prefixes.count + 1);
    g_array_index(forest->labels, struct label, *number) = label;
    return *number;
}

/* In the tree's order, of the `count` that are listed. */
static uint32_t location_at(const struct forest *forest, uint32_t count, uint32_t level)
{
    return forest->locations[forest->request.order == TREE_CALLEE ? level : count - 1 - level];
}

/*
 * Appends some of the stack's labels in the tree's order, from `level` on, and returns how many it
 * has from there. A row that recurs starts at its first.
 */
static uint32_t add_labels(struct forest *forest, uint32_t row, uint32_t stack, uint32_t level,
                           GArray *pool)
{
    struct grouping *grouping = forest->table->grouping;
    const uint32_t count = list_locations(forest, stack_list_at(forest->table->stacks, stack));
    uint32_t start = 0;

    while (forest->starts_at_row && start < count &&
           grouping_location_class(grouping, location_at(forest, count, start)) !=
               grouping_parts(grouping, row).class)
        start++;
    start += level;

    const uint32_t used = pool->len;

    g_array_set_size(pool, used + MIN(count - start, POOLED_LEVELS));
    for (uint32_t i = used; i < pool->len; i++)
        g_array_index(pool, uint32_t, i) =
            label_of(forest, location_at(forest, count, start + i - used));
    return count - start;
}

static struct node *node_at(const struct forest *forest, uint32_t index)
{
    return &g_array_index(forest->nodes, struct node, index);
}

static int compare_nodes(const void *left, const void *right, void *forest)
{
    const struct node *a = node_at(forest, *(const uint32_t *)left);
    const struct node *b = node_at(forest, *(const uint32_t *)right);

    return (a->weight < b->weight) - (a->weight > b->weight);
}

/* Hangs the heavy nodes from `first` on under their parents, heaviest first. */
static void link_level(struct forest *forest, uint32_t first)
{
    g_autoptr(GArray) heavy = g_array_new(FALSE, FALSE, sizeof(uint32_t));

    for (uint32_t index = first; index < forest->nodes->len; index++) {
        if (is_heavy(forest, node_at(forest, index)->weight))
            g_array_append_val(heavy, index);
    }
    g_array_sort_with_data(heavy, compare_nodes, forest);
    for (uint32_t i = heavy->len; i-- > 0;) {
        const uint32_t index = g_array_index(heavy, uint32_t, i);
        struct node *parent = node_at(forest, node_at(forest, index)->parent);

        node_at(forest, index)->next_sibling = parent->first_child;
        parent->first_child = index;
    }
}

/* Moves each path one node down, and returns how many of them go on. */
static uint32_t grow_level(struct forest *forest, struct path *paths, uint32_t count,
                           const GArray *pool)
{
    const uint32_t first = forest->nodes->len;
    struct u64map children = {};
    uint32_t kept = 0;

    for (struct path *path = paths; path < paths + count; path++) {
        const uint32_t label = g_array_index(pool, uint32_t, path->next++);
        const uint64_t *sums = stack_list_sums(forest->table->stacks, path->stack);
        uint32_t *child = u64map_slot(&children, u64map_pair(path->node, label));

        if (!*child) {
            *child = forest->nodes->len;
            g_array_append_vals(forest->nodes, &(struct node){.label = label, .parent = path->node},
                                1);
        }
        path->node = *child;

        struct node *node = node_at(forest, path->node);

        node->samples += sums[METRIC_SAMPLES];
        node->weight += table_weight(forest->table, sums);
        node->end_samples += path->next == path->end ? sums[METRIC_SAMPLES] : 0;
    }
    u64map_clear(&children);
    link_level(forest, first);
    for (uint32_t i = 0; i < count; i++) {
        if (paths[i].next < paths[i].end &&
            is_heavy(forest, node_at(forest, paths[i].node)->weight))
            paths[kept++] = paths[i];
    }
    return kept;
}

static void grow_tree(struct forest *forest, uint32_t row, const GArray *members)
{
    g_autoptr(GArray) pool = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autofree struct path *paths = g_new(struct path, members->len);

    g_array_set_size(forest->nodes, 0);
    g_array_set_size(forest->nodes, 1);
    for (uint32_t i = 0; i < members->len; i++)
        paths[i] = (struct path){.stack = g_array_index(members, uint32_t, i)};
    for (uint32_t level = 0, count = members->len; count > 0; level++) {
        if (level % POOLED_LEVELS == 0) {
            g_array_set_size(pool, 0);
            for (struct path *path = paths; path < paths + count; path++) {
                path->next = pool->len;
                path->end = path->next + add_labels(forest, row, path->stack, level, pool);
            }
        }
        count = grow_level(forest, paths, count, pool);
    }
}

/* Returns the width. */
static size_t print_part(struct forest *forest, struct output *output, const char *before,
                         const struct label *label, size_t part, enum output_format format)
{
    const struct spelling value =
        dictionary_spell(forest->dictionaries[part], label->values[part], format);

    output_text(output, before);
    output_bytes(output, value.text, value.bytes);
    return value.width;
}

static void print_text_node(struct forest *forest, struct output *output, struct node *node)
{
    const struct label *label = &g_array_index(forest->labels, struct label, node->label);
    const struct node *parent = node_at(forest, node->parent);
    /* Only a fork is indented, so that deep stacks fit the page. */
    const bool is_branch = node->samples != parent->samples;

    node->indent = parent->indent + (is_branch ? 2 : 0);
    output_fixed(output, llrint(percent_of(forest, node->weight) * 100), 2, PERCENT_WIDTH);

    const size_t width = print_part(forest, output, "%  ", label, LABEL_MODE, OUTPUT_TEXT);

    output_spaces(output, MODE_WIDTH - width + node->indent - 2);
    print_part(forest, output, is_branch ? "- " : "  ", label,
               label->values[LABEL_PLACE] ? LABEL_PLACE : LABEL_SYM, OUTPUT_TEXT);
    if (!label->values[LABEL_PLACE] &&
        dictionary_meaning(forest->dictionaries[LABEL_DSO], label->values[LABEL_DSO]).known) {
        print_part(forest, output, " (", label, LABEL_DSO, OUTPUT_TEXT);
        output_text(output, ")");
    }
    output_text(output, "\n");
}

static void open_json_node(struct forest *forest, struct output *output, const struct node *node)
{
    const struct label *label = &g_array_index(forest->labels, struct label, node->label);

    print_part(forest, output, "\n{\"mode\":", label, LABEL_MODE, OUTPUT_JSON);
    print_part(forest, output, ",\"dso\":", label, LABEL_DSO, OUTPUT_JSON);
    print_part(forest, output, ",\"sym\":", label, LABEL_SYM, OUTPUT_JSON);
    if (label->values[LABEL_PLACE])
        print_part(forest, output, ",\"symoff\":", label, LABEL_PLACE, OUTPUT_JSON);
    output_text(output, ",\"samples\":");
    output_number(output, node->samples);
    output_text(output, ",\"percent\":");
    output_fixed(output, llrint(percent_of(forest, node->weight) * 1e6), 6, 0);
    output_text(output, ",\"end_samples\":");
    output_number(output, node->end_samples);
    output_text(output, ",\"children\":[");
}

static void print_nodes(struct forest *forest, struct output *output, enum output_format format)
{
    const bool is_json = format == OUTPUT_JSON;

    for (uint32_t index = node_at(forest, ROOT)->first_child; index != ROOT;) {
        struct node *node = node_at(forest, index);

        if (is_json)
            open_json_node(forest, output, node);
        else
            print_text_node(forest, output, node);
        index = node->first_child;
        /* Closes nodes on the way up, until one has a sibling. */
        for (; index == ROOT && node != node_at(forest, ROOT);
             node = node_at(forest, node->parent)) {
            index = node->next_sibling;
            if (is_json)
                output_text(output, index == ROOT ? "]}" : "]},");
        }
    }
}

void forest_print(void *data, struct output *output, uint32_t row, enum output_format format)
{
    struct forest *forest = data;
    const uint32_t tree = u64map_get(&forest->tree_of_row, row_key(forest, row));

    if (format == OUTPUT_JSON)
        output_text(output, ",\"tree\":[");
    if (tree) {
        grow_tree(forest, row, forest->members->pdata[tree - 1]);
        print_nodes(forest, output, format);
    }
    if (format == OUTPUT_JSON)
        output_text(output, "]");
    else if (tree)
        output_text(output, "\n");
}

void forest_free(struct forest *forest)
{
    if (!forest)
        return;
    for (size_t i = 0; i < LABEL_PARTS; i++)
        dictionary_free(forest->dictionaries[i]);
    g_free(forest->label_of_location);
    u64map_clear(&forest->label_prefixes);
    g_array_unref(forest->labels);
    u64map_clear(&forest->tree_of_row);
    g_ptr_array_unref(forest->members);
    g_array_unref(forest->nodes);
    g_free(forest);
}
