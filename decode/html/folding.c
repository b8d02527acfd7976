/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/html/folding.h"

#include <math.h>

#define NODE_COST_CELLS 3U      /* What a node takes in the page, besides its cells. */
#define MOST_NODES      250000U /* A browser goes over all of them whenever a filter changes. */
#define NO_BUDGET       UINT64_MAX

/* The least weights that are tried: the total, halved every third step. */
#define LADDER_STEPS      63U
#define STEPS_PER_HALVING 3.0

struct entry {
    uint32_t number, owner, tail;
    uint32_t heavy_tail; /* The part of it that might stay. */
    enum mode mode;
    uint64_t samples, weight;
};

/* A path, as a tail of the owner at hand. */
struct branch {
    uint64_t weight;
    uint32_t node; /* Its own, or that of the last ancestor that stays. */
    bool is_met, stays;
};

static uint32_t parent_of(const struct folding *folding, uint32_t path)
{
    return paths_end(folding->tails, path).parent;
}

struct folding *folding_new(const struct labels *labels, const struct paths *owners,
                            const struct paths *tails, const uint64_t *places, const uint64_t *sums,
                            uint32_t entry_count)
{
    const uint32_t path_count = tails->ends->len;
    g_autofree uint32_t *starts = g_new0(uint32_t, owners->ends->len + 1);
    struct folding *folding = g_new(struct folding, 1);

    *folding = (struct folding){
        .node_of_entry = g_new0(uint32_t, entry_count + 1),
        .labels = labels,
        .owners = owners,
        .tails = tails,
        .entries = g_new(struct entry, entry_count),
        .entry_count = entry_count,
        .path_weights = g_new0(uint64_t, path_count),
        .heavy_paths = g_new0(uint32_t, path_count),
        .branches = g_new0(struct branch, path_count),
        .met = g_new(uint32_t, path_count),
        .node_cells = growing_array_new(),
    };
    for (uint32_t i = 0; i < entry_count; i++)
        starts[(places[i] >> 32) + 1]++;
    for (uint32_t owner = 0; owner < owners->ends->len; owner++)
        starts[owner + 1] += starts[owner];
    for (size_t i = 0; i < entry_count; i++) {
        const uint32_t owner = places[i] >> 32;
        const uint32_t tail = (uint32_t)places[i];
        const enum mode mode = labels_mode(labels, paths_end(tails, tail).label);

        folding->entries[starts[owner]++] =
            (struct entry){i + 1, owner, tail, tail, mode, sums[2 * i], sums[2 * i + 1]};
        folding->path_weights[tail] += sums[2 * i + 1];
    }
    for (uint32_t path = path_count - 1; path > PATH_ROOT; path--)
        folding->path_weights[parent_of(folding, path)] += folding->path_weights[path];
    return folding;
}

/* Adds to `met` the tail and those of its ancestors that are new, parents first. */
static void meet(struct folding *folding, uint32_t tail)
{
    for (uint32_t path = tail; path != PATH_ROOT && !folding->branches[path].is_met;
         path = parent_of(folding, path))
        folding->met_count++;
    for (uint32_t path = tail, place = folding->met_count;
         path != PATH_ROOT && !folding->branches[path].is_met; path = parent_of(folding, path)) {
        folding->met[--place] = path;
        folding->branches[path].is_met = true;
    }
}

static void weigh_branches(struct folding *folding, const struct entry *first,
                           const struct entry *end)
{
    struct branch *branches = folding->branches;

    while (folding->met_count > 0)
        branches[folding->met[--folding->met_count]] = (struct branch){};
    branches[PATH_ROOT] = (struct branch){};
    for (const struct entry *entry = first; entry < end; entry++) {
        meet(folding, entry->heavy_tail);
        branches[entry->heavy_tail].weight += entry->weight;
    }
    for (uint32_t i = folding->met_count; i-- > 0;)
        branches[parent_of(folding, folding->met[i])].weight += branches[folding->met[i]].weight;
}

static void settle(struct folding *folding, struct branch *branch, const struct branch *parent,
                   uint32_t label)
{
    branch->stays = parent->stays && branch->weight >= folding->least_weight;
    branch->node =
        branch->stays ? paths_extend(&folding->nodes, parent->node, label) : parent->node;
}

static void place_entry(struct folding *folding, const struct entry *entry)
{
    const struct branch *branch = &folding->branches[entry->heavy_tail];
    const uint32_t node =
        branch->stays && entry->heavy_tail == entry->tail
            ? branch->node
            : paths_extend(&folding->nodes, branch->node, labels_rest(entry->mode));
    uint32_t *cells = growing_slot(folding->node_cells, node);
    const uint32_t more = MIN(entry->samples, folding->bucket_count - *cells);

    *cells += more;
    folding->cost_cells += more;
    folding->node_of_entry[entry->number] = node;
}

static void place_owner(struct folding *folding, const struct entry *first, const struct entry *end)
{
    const struct path_end owner = paths_end(folding->owners, first->owner);
    const uint32_t group_label = paths_end(folding->owners, owner.parent).label;
    const struct branch group = {.node = paths_extend(&folding->nodes, PATH_ROOT, group_label),
                                 .stays = true};

    weigh_branches(folding, first, end);
    settle(folding, &folding->branches[PATH_ROOT], &group, owner.label);
    for (uint32_t i = 0; i < folding->met_count; i++) {
        const struct path_end step = paths_end(folding->tails, folding->met[i]);

        settle(folding, &folding->branches[folding->met[i]], &folding->branches[step.parent],
               step.label);
    }
    for (const struct entry *entry = first; entry < end; entry++)
        place_entry(folding, entry);
}

/* What is light over all owners is so for each, and need not be walked. */
static void cut_light_tails(struct folding *folding)
{
    for (uint32_t path = 1; path < folding->tails->ends->len; path++)
        folding->heavy_paths[path] = folding->path_weights[path] >= folding->least_weight
                                         ? path
                                         : folding->heavy_paths[parent_of(folding, path)];
    for (uint32_t i = 0; i < folding->entry_count; i++)
        folding->entries[i].heavy_tail = folding->heavy_paths[folding->entries[i].tail];
}

/* Gives up as soon as the budget is spent. */
static bool try_weight(struct folding *folding, uint64_t least_weight, uint64_t budget_cells)
{
    const struct entry *const last = folding->entries + folding->entry_count;

    paths_clear(&folding->nodes);
    paths_init(&folding->nodes);
    g_array_set_size(folding->node_cells, 0);
    folding->cost_cells = 0;
    folding->least_weight = least_weight;
    cut_light_tails(folding);
    for (const struct entry *first = folding->entries, *end = first; first < last; first = end) {
        while (end < last && end->owner == first->owner)
            end++;

        const uint64_t node_count = folding->nodes.ends->len;

        place_owner(folding, first, end);
        folding->cost_cells += NODE_COST_CELLS * (folding->nodes.ends->len - node_count);
        if (budget_cells != NO_BUDGET &&
            (folding->cost_cells > budget_cells || folding->nodes.ends->len > MOST_NODES))
            return false;
    }
    return true;
}

static uint64_t weight_at(const struct folding *folding, uint32_t step)
{
    return step ? (uint64_t)((double)folding->path_weights[PATH_ROOT] *
                             exp2(-(step / STEPS_PER_HALVING))) +
                      1
                : UINT64_MAX;
}

/* Returns the step of the ladder that it has taken. */
static uint32_t take_finest_step(struct folding *folding, uint64_t budget_cells)
{
    uint32_t fitting = 0;
    uint32_t too_fine = LADDER_STEPS + 1;

    while (too_fine - fitting > 1) {
        const uint32_t step = (fitting + too_fine) / 2;

        if (try_weight(folding, weight_at(folding, step), budget_cells))
            fitting = step;
        else
            too_fine = step;
    }
    try_weight(folding, weight_at(folding, fitting), NO_BUDGET);
    return fitting;
}

void folding_fit(struct folding *folding, uint32_t bucket_count, uint64_t budget_cells)
{
    folding->bucket_count = bucket_count;
    if (folding->entry_count <= budget_cells / NODE_COST_CELLS &&
        try_weight(folding, 0, budget_cells))
        return;
    /* A larger page is better than one that shows nothing but domains. */
    if (take_finest_step(folding, budget_cells) == 0)
        take_finest_step(folding, folding->cost_cells + folding->cost_cells / 2);
}

void folding_free(struct folding *folding)
{
    if (!folding)
        return;
    paths_clear(&folding->nodes);
    g_free(folding->node_of_entry);
    g_free(folding->entries);
    g_free(folding->path_weights);
    g_free(folding->heavy_paths);
    g_free(folding->branches);
    g_free(folding->met);
    g_array_unref(folding->node_cells);
    g_free(folding);
}
