/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/locations.h"

#include "decode/base/pages.h"
#include "decode/recording/recording.h"

#define KIND_MODE        3U
#define KIND_FROM_SYMBOL 4U
#define KIND_IMAGE_SHIFT 3
#define BASE_SLOTS       256U

static_assert(MODE_COUNT == KIND_MODE + 1, "every value of the bits is a mode");

void locations_note_symbol(struct recent_symbols *recent, uint32_t id, const struct symbol *symbol)
{
    recent->ids[id % LOCATIONS_RECENT_SYMBOLS] = id;
    recent->offsets[id % LOCATIONS_RECENT_SYMBOLS] = symbol->offset;
}

void locations_add(struct location_batch *batch, const struct recent_symbols *recent,
                   const struct location *location)
{
    const uint32_t slot = location->symbol_id % LOCATIONS_RECENT_SYMBOLS;
    const bool is_from_symbol =
        location->symbol_id != ID_UNKNOWN && recent->ids[slot] == location->symbol_id;
    const uint32_t row = batch->count++;

    batch->columns[LOCATION_KIND][row] = (uint64_t)location->image_id << KIND_IMAGE_SHIFT |
                                         (is_from_symbol ? KIND_FROM_SYMBOL : 0) | location->mode;
    batch->columns[LOCATION_BASE][row] = location->ip - location->offset;
    batch->columns[LOCATION_SYMBOL][row] = location->symbol_id;
    batch->columns[LOCATION_OFFSET][row] =
        location->offset - (is_from_symbol ? recent->offsets[slot] : 0);
}

static uint64_t *last_base(uint64_t *slots, uint64_t kind)
{
    return &slots[(kind >> KIND_IMAGE_SHIFT) % BASE_SLOTS];
}

static enum column_layout layout_of(enum location_column column)
{
    return column == LOCATION_BASE ? LAYOUT_NUMBERS : LAYOUT_PLANES;
}

void locations_encode(struct column_codec *codec, struct location_batch *batch, GString *out)
{
    uint64_t last_bases[BASE_SLOTS] = {};

    for (uint32_t i = 0; i < batch->count; i++) {
        uint64_t *last = last_base(last_bases, batch->columns[LOCATION_KIND][i]);

        batch->columns[LOCATION_BASE][i] ^= *last;
        *last ^= batch->columns[LOCATION_BASE][i];
    }
    wire_put_number(out, batch->count);
    for (enum location_column column = 0; column < LOCATION_COLUMNS; column++)
        column_put(codec, layout_of(column), batch->columns[column], batch->count, out);
    column_pad_table(out, batch->count);
    batch->count = 0;
}

static bool decode(const struct recording *recording, struct column_codec *codec,
                   struct wire_cursor payload, struct location_batch *batch)
{
    const uint32_t count = column_take_table_count(&payload, recording->locations->len);
    bool is_sound = true;

    for (enum location_column column = 0; column < LOCATION_COLUMNS; column++) {
        if (!column_unpack(codec, layout_of(column), column_take(&payload), batch->columns[column],
                           count))
            return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        is_sound &= batch->columns[LOCATION_KIND][i] >> KIND_IMAGE_SHIFT < recording->images->len;
        is_sound &= batch->columns[LOCATION_SYMBOL][i] < recording->symbols->len;
    }
    batch->count = count;
    return is_sound;
}

bool locations_load(struct recording *recording, struct column_codec *codec,
                    struct wire_cursor payload)
{
    uint64_t last_bases[BASE_SLOTS] = {};
    g_autofree struct location_batch *batch = g_new(struct location_batch, 1);

    if (!decode(recording, codec, payload, batch))
        return false;

    struct location *locations = pages_extend_array(recording->locations, batch->count);

    for (uint32_t i = 0; i < batch->count; i++) {
        const uint64_t kind = batch->columns[LOCATION_KIND][i];
        const uint32_t symbol_id = batch->columns[LOCATION_SYMBOL][i];
        const uint64_t base = *last_base(last_bases, kind) ^= batch->columns[LOCATION_BASE][i];
        const uint64_t offset =
            batch->columns[LOCATION_OFFSET][i] +
            recording_symbol(recording, kind & KIND_FROM_SYMBOL ? symbol_id : ID_UNKNOWN)->offset;

        locations[i] = (struct location){base + offset, kind & KIND_MODE, kind >> KIND_IMAGE_SHIFT,
                                         offset, symbol_id};
    }
    return true;
}
