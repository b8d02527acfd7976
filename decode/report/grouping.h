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
uint32_t grouping_row_count(const struct grouping *grouping);
/* Frees what only grouping_assign() needs, which may not be called again. */
void grouping_seal(struct grouping *grouping);

/* A row in two parts, so that the rows of a sample's callers can be found. */
struct row_parts {
    uint32_t owner; /* Stands for the keys that are not the location's. */
    uint32_t class; /* Of the location. */
};

/* Whether a key is the location's. The next three functions are only for such a grouping. */
bool grouping_has_location(const struct grouping *grouping);
struct row_parts grouping_parts(const struct grouping *grouping, uint32_t row);
uint32_t grouping_location_class(struct grouping *grouping, uint32_t location_id);
/* Adds a row that the grouping lacks. No sample that is assigned later may be in a new row. */
uint32_t grouping_add_row(struct grouping *grouping, struct row_parts parts);

/* Starts the cache miss of a question about the row. */
void grouping_prefetch(const struct grouping *grouping, uint32_t row);
/* The row's value of the key at `key_place` in the list. */
struct key_value grouping_value(const struct grouping *grouping, uint32_t row, size_t key_place);
/* The same, as its number in the key's dictionary. */
uint32_t grouping_value_number(const struct grouping *grouping, uint32_t row, size_t key_place);
struct dictionary *grouping_dictionary(const struct grouping *grouping, size_t key_place);
struct spelling grouping_spell(struct grouping *grouping, uint32_t row, size_t key_place,
                               enum output_format format);
