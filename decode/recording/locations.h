/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Both directions of a locations chunk. */
#pragma once

#include "decode/recording/column.h"
#include "decode/recording/format.h"

#define LOCATIONS_RECENT_SYMBOLS 65536U

enum location_column {
    LOCATION_KIND, /* The image, the mode, and whether the offset counts from the symbol. */
    LOCATION_BASE, /* The address minus the offset. */
    LOCATION_SYMBOL,
    LOCATION_OFFSET,
    LOCATION_COLUMNS,
};

/* Locations on their way into a chunk, or out of one. A zeroed one is empty. */
struct location_batch {
    uint32_t count;
    uint64_t columns[LOCATION_COLUMNS][FORMAT_MAX_CHUNK_SAMPLES];
};

/* A location in one of these is stored in fewer bits. Zeroed, there are none. */
struct recent_symbols {
    uint32_t ids[LOCATIONS_RECENT_SYMBOLS];
    uint64_t offsets[LOCATIONS_RECENT_SYMBOLS];
};

void locations_note_symbol(struct recent_symbols *recent, uint32_t id, const struct symbol *symbol);
/* The batch must have room. */
void locations_add(struct location_batch *batch, const struct recent_symbols *recent,
                   const struct location *location);
/* Appends the payload of a chunk to the empty `out`, and empties the batch. */
void locations_encode(struct column_codec *codec, struct location_batch *batch, GString *out);

struct recording;

/* Adds the locations of a chunk to the recording, unless any of them makes no sense. */
bool locations_load(struct recording *recording, struct column_codec *codec,
                    struct wire_cursor payload);
