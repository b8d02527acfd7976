/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/wire.h"

#include "decode/recording/format.h"

#include <string.h>

const char *wire_string(struct wire_cursor *cursor, GStringChunk *pool)
{
    const uint32_t size_plus_one = wire_below(cursor, FORMAT_MAX_STRING_BYTES + 2);

    if (size_plus_one == 0)
        return NULL;

    const struct wire_cursor text = wire_bytes(cursor, size_plus_one - 1);

    return g_string_chunk_insert_len(pool, (const char *)text.next, text.end - text.next);
}

void wire_put_number(GString *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        g_string_append_c(out, (char)(value | 0x80));
    g_string_append_c(out, (char)value);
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
