/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives the definitions of many files one id for each distinct value. */
#pragma once

#include "decode/recording/recording.h"

/* For each of a file's ids, the merged one. Columns without ids of a file's own have no map. */
struct id_maps {
    GArray *by_column[COLUMN_IBS]; /* uint32_t */
    GArray *domains;
};

struct unifier *unifier_new(struct recording *merged);

/*
 * Fills `maps`, and adds to the merged tables what they lack. Once sealed it adds
 * nothing, and returns false for a file with a definition that it has not met.
 */
bool unifier_map(struct unifier *unifier, const struct recording *file, struct id_maps *maps);
/* From now on others may change the merged tables, and add to them. */
void unifier_seal(struct unifier *unifier);

/* Accepts NULL. */
void unifier_free(struct unifier *unifier);

size_t id_maps_bytes(const struct id_maps *maps);
void id_maps_clear(struct id_maps *maps);
