/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/html/cube.h"

#include "decode/html/folding.h"
#include "decode/html/members.h"

#define PREFETCH_DISTANCE 16U

struct cube {
    const struct labels *labels;
    const struct paths *owners, *tails;
    struct metric_list metrics;
    uint32_t bucket_count;
    uint64_t usual_weight;

    struct u64map entry_of_place; /* From 1. */
    GArray *places;               /* uint64_t, by entry */
    GArray *entry_sums;           /* The first two metrics, by entry */

    struct folding *folding;
    uint32_t *node_lines; /* From 1, for the nodes that have samples of their own. */
    uint32_t *cell_rows;  /* By line, then bucket; from 1. */
    GArray *cell_sums;    /* All metrics, by row */
};

uint32_t packing_label(struct packing *packing, const struct labels *labels, uint32_t label)
{
    uint32_t *number = growing_slot(packing->label_numbers, label);

    if (!*number) {
        json_object_array_add(packing->labels, json_object_new_string(labels_line(labels, label)));
        *number = json_object_array_length(packing->labels);
    }
    return *number - 1;
}

struct cube *cube_new(const struct labels *labels, const struct paths *owners,
                      const struct paths *tails, const struct metric_list *metrics,
                      uint32_t bucket_count, uint64_t usual_weight)
{
    struct cube *cube = g_new(struct cube, 1);

    *cube = (struct cube){
        .labels = labels,
        .owners = owners,
        .tails = tails,
        .metrics = *metrics,
        .bucket_count = bucket_count,
        .usual_weight = usual_weight,
        .places = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
        .entry_sums = g_array_new(FALSE, TRUE, BASIC_METRIC_COUNT * sizeof(uint64_t)),
        .cell_sums = g_array_new(FALSE, TRUE, metrics->count * sizeof(uint64_t)),
    };
    return cube;
}

static void prefetch_entry(const struct cube *cube, const struct placed_samples *samples,
                           uint32_t i)
{
    u64map_prefetch(&cube->entry_of_place,
                    samples->places[MIN(i + PREFETCH_DISTANCE, samples->count - 1)]);
}

void cube_weigh(struct cube *cube, struct placed_samples *samples)
{
    const struct metric_list basics = {
        {cube->metrics.items[METRIC_SAMPLES], cube->metrics.items[CUBE_WEIGHT]},
        BASIC_METRIC_COUNT,
    };

    for (uint32_t i = 0; i < samples->count; i++) {
        prefetch_entry(cube, samples, i);

        uint32_t *entry = u64map_slot(&cube->entry_of_place, samples->places[i]);

        if (!*entry)
            *entry = g_array_append_val(cube->places, samples->places[i])->len;
        samples->rows[i] = *entry;
    }
    g_array_set_size(cube->entry_sums, cube->places->len);
    metrics_sum(&basics, samples->batch, samples->indices, samples->count, samples->rows,
                (uint64_t *)cube->entry_sums->data);
}

uint64_t cube_fold(struct cube *cube, uint64_t budget_cells)
{
    if (!cube->folding)
        cube->folding = folding_new(cube->labels, cube->owners, cube->tails,
                                    (const uint64_t *)cube->places->data,
                                    (const uint64_t *)cube->entry_sums->data, cube->places->len);
    folding_fit(cube->folding, cube->bucket_count, budget_cells);

    const uint32_t node_count = cube->folding->nodes.ends->len;
    uint32_t line_count = 0;

    g_free(cube->node_lines);
    cube->node_lines = g_new0(uint32_t, node_count);
    for (uint32_t entry = 0; entry <= cube->places->len; entry++)
        cube->node_lines[cube->folding->node_of_entry[entry]] = 1;
    for (uint32_t node = 0; node < node_count; node++)
        cube->node_lines[node] = cube->node_lines[node] ? ++line_count : 0;
    g_free(cube->cell_rows);
    cube->cell_rows = g_new0(uint32_t, (size_t)line_count * cube->bucket_count);
    g_array_set_size(cube->cell_sums, 0);
    return cube->folding->cost_cells;
}

static uint32_t *cell_row(const struct cube *cube, uint32_t line, uint32_t bucket)
{
    return &cube->cell_rows[(size_t)(line - 1) * cube->bucket_count + bucket];
}

/* A loop for each look-up lets the cache misses overlap. */
void cube_fill(struct cube *cube, struct placed_samples *samples)
{
    uint32_t *rows = samples->rows;
    uint32_t row_count = cube->cell_sums->len;

    for (uint32_t i = 0; i < samples->count; i++) {
        prefetch_entry(cube, samples, i);
        rows[i] = u64map_get(&cube->entry_of_place, samples->places[i]);
    }
    for (uint32_t i = 0; i < samples->count; i++)
        rows[i] = cube->node_lines[cube->folding->node_of_entry[rows[i]]];
    for (uint32_t i = 0; i < samples->count; i++) {
        const uint32_t ahead = MIN(i + PREFETCH_DISTANCE, samples->count - 1);
        uint32_t *row = cell_row(cube, rows[i], samples->buckets[i]);

        __builtin_prefetch(cell_row(cube, rows[ahead], samples->buckets[ahead]));
        if (!*row)
            *row = ++row_count;
        rows[i] = *row;
    }
    g_array_set_size(cube->cell_sums, row_count);
    metrics_sum(&cube->metrics, samples->batch, samples->indices, samples->count, rows,
                (uint64_t *)cube->cell_sums->data);
}

/* The weight is stored as twice its distance from the usual, plus 1 if it is below. */
static uint64_t stored_value(const struct cube *cube, const uint64_t *sums, size_t metric)
{
    const uint64_t usual = sums[METRIC_SAMPLES] * cube->usual_weight;

    if (metric != CUBE_WEIGHT)
        return sums[metric];
    return sums[metric] >= usual ? 2 * (sums[metric] - usual) : 2 * (usual - sums[metric]) + 1;
}

/* Packs each node's count of cells and then the cells' buckets, and lists the cells' rows. */
static void pack_buckets(const struct cube *cube, GString *out, uint32_t *rows)
{
    g_autoptr(GString) steps = g_string_new(nullptr);

    for (uint32_t node = 0; node < cube->folding->nodes.ends->len; node++) {
        const uint32_t *first = rows;
        const uint32_t line = cube->node_lines[node];

        for (uint32_t bucket = 0, last = 0; line && bucket < cube->bucket_count; bucket++) {
            if (!*cell_row(cube, line, bucket))
                continue;
            *rows++ = *cell_row(cube, line, bucket);
            wire_put_number(steps, bucket - last);
            last = bucket;
        }
        wire_put_number(out, rows - first);
    }
    g_string_append_len(out, steps->str, (gssize)steps->len);
}

struct json_object *cube_pack(const struct cube *cube, struct packing *packing)
{
    const struct paths *nodes = &cube->folding->nodes;
    const uint32_t cell_count = cube->cell_sums->len;
    const uint64_t *sums = (const uint64_t *)cube->cell_sums->data;
    g_autofree uint32_t *rows = g_new0(uint32_t, cell_count + 1);
    struct json_object *description = json_object_new_object();

    for (uint32_t node = 1; node < nodes->ends->len; node++)
        wire_put_number(packing->numbers, node - paths_end(nodes, node).parent);
    for (uint32_t node = 1; node < nodes->ends->len; node++)
        wire_put_number(packing->numbers,
                        packing_label(packing, cube->labels, paths_end(nodes, node).label));
    pack_buckets(cube, packing->numbers, rows);
    for (size_t metric = 0; metric < cube->metrics.count; metric++) {
        for (uint32_t i = 0; i < cell_count; i++)
            wire_put_number(packing->numbers,
                            stored_value(cube, sums + (rows[i] - 1) * cube->metrics.count, metric));
    }
    json_set_number(description, "nodes", nodes->ends->len);
    json_set_number(description, "cells", cell_count);
    json_set_number(description, "metrics", cube->metrics.count);
    json_set_number(description, "usualWeight", cube->usual_weight);
    json_set_number(description, "foldedBelow", cube->folding->least_weight);
    return description;
}

void cube_free(struct cube *cube)
{
    if (!cube)
        return;
    u64map_clear(&cube->entry_of_place);
    g_array_unref(cube->places);
    g_array_unref(cube->entry_sums);
    folding_free(cube->folding);
    g_free(cube->node_lines);
    g_free(cube->cell_rows);
    g_array_unref(cube->cell_sums);
    g_free(cube);
}
