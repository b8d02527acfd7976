/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Numbers the distinct values of one key from 1, so that ids with equal values
 * meet, and escapes each value once for the output.
 */
#pragma once

#include "decode/report/key.h"

enum output_format {
    OUTPUT_TEXT,
    OUTPUT_JSON,
    OUTPUT_CSV,
};

/* A value, ready to be printed. */
struct spelling {
    const char *text;
    uint32_t bytes;
    uint32_t width; /* In a terminal. */
};

/* Appends a value as the format writes it. */
void spell_value(GString *out, enum key_type type, struct key_value value,
                 enum output_format format);

struct dictionary *dictionary_new(const struct recording *recording, const struct key *key);
/* The number of the value that an id of the key's column has. */
uint32_t dictionary_value(struct dictionary *dictionary, uint64_t id);
uint32_t dictionary_number(struct dictionary *dictionary, struct key_value value);
/* Starts the cache misses of a dictionary_value() that is soon to come. */
void dictionary_prefetch(const struct dictionary *dictionary, uint64_t id);
struct key_value dictionary_meaning(const struct dictionary *dictionary, uint32_t value);
uint32_t dictionary_count(const struct dictionary *dictionary);
/* One dictionary serves one format. The text lives as long as the dictionary. */
struct spelling dictionary_spell(struct dictionary *dictionary, uint32_t value,
                                 enum output_format format);
/* Accepts NULL. */
void dictionary_free(struct dictionary *dictionary);
