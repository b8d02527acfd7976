/* SPDX-License-Identifier: GPL-2.0-or-later */
/* DWARF's kinds of number, besides the unsigned LEB128 of wire_number(). */
#pragma once

#include "decode/recording/wire.h"

#include <string.h>

static inline uint64_t cfi_extend_sign(uint64_t value, uint64_t bits)
{
    return bits > 0 && bits < 64 && (value >> (bits - 1) & 1) ? value | UINT64_MAX << bits : value;
}

/* Of 1 to 8 bytes. */
static inline uint64_t cfi_unsigned(struct wire_cursor *cursor, unsigned size)
{
    const struct wire_cursor bytes = wire_bytes(cursor, size);
    uint64_t value = 0;

    if (!bytes.failed)
        memcpy(&value, bytes.next, size);
    return value;
}

static inline uint64_t cfi_signed_32(struct wire_cursor *cursor)
{
    return cfi_extend_sign(cfi_unsigned(cursor, sizeof(uint32_t)), 32);
}

static inline uint64_t cfi_signed_leb(struct wire_cursor *cursor)
{
    const uint8_t *start = cursor->next;
    const uint64_t value = wire_number(cursor);

    return cfi_extend_sign(value, (cursor->next - start) * 7);
}
