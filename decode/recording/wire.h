/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Numbers (LEB128) and strings as the file stores them. A cursor that runs out
 * of bytes or meets a value out of range yields zeros from then on and remembers
 * it, so a parser reads a whole record and checks once.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

#define WIRE_MAX_NUMBER_BYTES 10

struct wire_cursor {
    const uint8_t *next, *end;
    bool failed;
};

static inline bool wire_has_more(const struct wire_cursor *cursor)
{
    return cursor->next < cursor->end;
}

static inline uint64_t wire_fail(struct wire_cursor *cursor)
{
    cursor->next = cursor->end;
    cursor->failed = true;
    return 0;
}

static inline uint64_t wire_number(struct wire_cursor *cursor)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64 && wire_has_more(cursor); shift += 7) {
        const uint8_t byte = *cursor->next++;

        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return wire_fail(cursor);
}

static inline uint32_t wire_below(struct wire_cursor *cursor, uint64_t limit)
{
    const uint64_t value = wire_number(cursor);

    return value < limit ? value : wire_fail(cursor);
}

static inline uint32_t wire_u32(struct wire_cursor *cursor)
{
    return wire_below(cursor, (uint64_t)UINT32_MAX + 1);
}

/* Splits off the next `size` bytes. */
static inline struct wire_cursor wire_bytes(struct wire_cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor->next;

    if (size > (uint64_t)(cursor->end - start))
        size = wire_fail(cursor);
    else
        cursor->next += size;
    return (struct wire_cursor){start, start + size, cursor->failed};
}

/* Splits off bytes that follow their length. */
static inline struct wire_cursor wire_block(struct wire_cursor *cursor)
{
    return wire_bytes(cursor, wire_number(cursor));
}

/* A copy in `pool`, or NULL if none was stored. */
const char *wire_string(struct wire_cursor *cursor, GStringChunk *pool);

/* Returns the end of what it has stored. */
static inline uint8_t *wire_store_number(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = value | 0x80;
    *at = value;
    return at + 1;
}

void wire_put_number(GString *out, uint64_t value);
void wire_put_block(GString *out, const GString *block);
/* Accepts NULL. Cuts a string at FORMAT_MAX_STRING_BYTES. */
void wire_put_string(GString *out, const char *string);
