/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Packs an array of up to FORMAT_MAX_CHUNK_SAMPLES numbers, in one of two layouts. */
#pragma once

#include "decode/recording/wire.h"

enum column_layout {
    /* The lowest byte of every value, then the next, as far as any is nonzero. Quick to unpack. */
    LAYOUT_PLANES,
    /* LEB128. Smaller where most values are tiny and the rest large. */
    LAYOUT_NUMBERS,
};

/* A column as a chunk holds it. */
struct packed_column {
    uint64_t size; /* In planes, the bytes of one value; in numbers, those of all. */
    struct wire_cursor frame;
};

/* Scratch memory for either direction. */
struct column_codec *column_codec_new(void);
void column_codec_free(struct column_codec *codec);

bool column_is_zero(const uint64_t *values, size_t count);
void column_put(struct column_codec *codec, enum column_layout layout, const uint64_t *values,
                size_t count, GString *out);

/* A chunk of definitions starts with their count, and is padded so that memory follows its size. */
void column_pad_table(GString *payload, uint32_t count);
uint32_t column_take_table_count(struct wire_cursor *payload, uint32_t first_id);

struct packed_column column_take(struct wire_cursor *payload);
bool column_unpack(struct column_codec *codec, enum column_layout layout,
                   struct packed_column column, uint64_t *values, size_t count);
