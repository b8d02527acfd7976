/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/wire.h"

#include "decode/recording/format.h"

#include <string.h>

const char *wire_string(struct wire_cursor *cursor, GStringChunk *pool)
{
    const uint32_t size_plus_one = wire_below(cursor, FORMAT_MAX_STRING_BYTES + 2);

    if (size_plus_one == 0)
        return nullptr;

    const struct wire_cursor text = wire_bytes(cursor, size_plus_one - 1);

    return g_string_chunk_insert_len(pool, (const char *)text.next, text.end - text.next);
}

void wire_put_number(GString *out, uint64_t value)
{
    /* GString has no cheap way to append a few bytes, and this runs for every field. */
    if (out->allocated_len - out->len <= WIRE_MAX_NUMBER_BYTES) {
        const size_t size = out->len;

        g_string_truncate(g_string_set_size(out, size + WIRE_MAX_NUMBER_BYTES), size);
    }

    uint8_t *end = wire_store_number((uint8_t *)out->str + out->len, value);

    *end = 0;
    out->len = end - (uint8_t *)out->str;
}

void wire_put_block(GString *out, const GString *block)
{
    wire_put_number(out, block->len);
    g_string_append_len(out, block->str, (gssize)block->len);
}

void wire_put_string(GString *out, const char *string)
{
    const size_t size = string ? strnlen(string, FORMAT_MAX_STRING_BYTES) : 0;

    wire_put_number(out, string ? size + 1 : 0);
    if (string)
        g_string_append_len(out, string, (gssize)size);
}
