/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A cube is a tree of labels with sums for each node and bucket of time. A sample's place in
 * it has two parts: an owner, which is a path of two labels such as a domain and a task, and a
 * tail, which is a path such as a stack and ends in a label with the sample's mode.
 *
 * The samples are read twice: once to weigh the places, and once to fill the buckets. In between,
 * the lightest branches are folded until the cube fits its budget. Their samples go to a child
 * of role LABEL_REST under the last node that stays, so every node that stays has exact sums.
 * An owner's first label always stays.
 */
#pragma once

#include "decode/html/paths.h"
#include "decode/report/metric.h"

#include <json.h>

/* Every cube's first metric counts samples, and this one is what branches are weighed by. */
#define CUBE_WEIGHT METRIC_PERIOD

struct placed_samples {
    const struct batch *batch;
    uint32_t count;
    uint32_t indices[FORMAT_MAX_CHUNK_SAMPLES]; /* In the batch. */
    uint64_t places[FORMAT_MAX_CHUNK_SAMPLES];  /* u64map_pair(owner, tail) */
    uint32_t buckets[FORMAT_MAX_CHUNK_SAMPLES];
    uint32_t rows[FORMAT_MAX_CHUNK_SAMPLES]; /* Scratch. */
};

/* What the cubes of one event are packed into. */
struct packing {
    GString *numbers;
    struct json_object *labels; /* An array of the lines that are used. */
    GArray *label_numbers;      /* By label: its index in there, plus 1. */
};

/* The label's index in the packing's array. */
uint32_t packing_label(struct packing *packing, const struct labels *labels, uint32_t label);

/* Borrows labels and paths. Most samples are expected to weigh `usual_weight`, which may be 0. */
struct cube *cube_new(const struct labels *labels, const struct paths *owners,
                      const struct paths *tails, const struct metric_list *metrics,
                      uint32_t bucket_count, uint64_t usual_weight);
void cube_weigh(struct cube *cube, struct placed_samples *samples);
/* Empties the buckets, folds as little as the budget allows, and returns what is spent of it. */
uint64_t cube_fold(struct cube *cube, uint64_t budget_cells);
void cube_fill(struct cube *cube, struct placed_samples *samples);
/* Appends the cube's columns, which cube.js reads, and returns their description. */
struct json_object *cube_pack(const struct cube *cube, struct packing *packing);
/* Accepts NULL. */
void cube_free(struct cube *cube);
