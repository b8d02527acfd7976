/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds a sample's row without looking at a name. The ids of one column that
 * agree in every key form a class, worked out when an id is first met; a row is
 * a class of each column. So memory follows the ids and rows, not their product.
 * Classes and rows count from 1.
 */
#pragma once

#include "decode/report/dictionary.h"

struct grouping *grouping_new(const struct recording *recording, const struct key_list *keys);
/* Accepts NULL. */
void grouping_free(struct grouping *grouping);

/* The columns that grouping_assign() reads. */
uint32_t grouping_columns(const struct grouping *grouping);

/* Puts the row of sample indices[i] into rows[i]. */
void grouping_assign(struct grouping *grouping, const struct batch *batch, const uint32_t *indices,
                     uint32_t count, uint32_t *rows);
/* The row that a sample of `row` would have at another location. */
uint32_t grouping_move(struct grouping *grouping, uint32_t row, uint32_t location_id);
uint32_t grouping_row_count(const struct grouping *grouping);
/* Frees what only finding rows needs. Neither function that does so may be called again. */
void grouping_seal(struct grouping *grouping);

/* The row's value of the key at `key_place` in the list. */
struct key_value grouping_value(const struct grouping *grouping, uint32_t row, size_t key_place);
struct spelling grouping_spell(struct grouping *grouping, uint32_t row, size_t key_place,
                               enum output_format format);
