/* SPDX-License-Identifier: GPL-2.0-or-later */
/* perf's fixed-width fields, read through the checked cursor. */
#pragma once

#include "decode/recording/wire.h"

#include <stdckdint.h>
#include <string.h>

static inline struct wire_cursor fields_of(const void *bytes, size_t size)
{
    return (struct wire_cursor){.next = bytes, .end = (const uint8_t *)bytes + size};
}

static inline size_t fields_size(const struct wire_cursor *cursor)
{
    return cursor->end - cursor->next;
}

static inline uint64_t field_number(struct wire_cursor *cursor, size_t size)
{
    uint64_t value = 0;

    if (fields_size(cursor) < size)
        return wire_fail(cursor);
    memcpy(&value, cursor->next, size);
    cursor->next += size;
    return value;
}

static inline uint64_t field_u64(struct wire_cursor *cursor)
{
    return field_number(cursor, sizeof(uint64_t));
}

static inline uint32_t field_u32(struct wire_cursor *cursor)
{
    return field_number(cursor, sizeof(uint32_t));
}

static inline struct wire_cursor field_array(struct wire_cursor *cursor, uint64_t count,
                                             uint64_t element_bytes)
{
    uint64_t size;

    return wire_bytes(cursor, ckd_mul(&size, count, element_bytes) ? UINT64_MAX : size);
}

/* The rest of the cursor as text that ends in a NUL. Borrowed; "" after a failure. */
static inline const char *field_text(struct wire_cursor *cursor)
{
    const struct wire_cursor text = wire_bytes(cursor, fields_size(cursor));

    if (fields_size(&text) > 0 && memchr(text.next, '\0', fields_size(&text)))
        return (const char *)text.next;
    wire_fail(cursor);
    return "";
}

/* The same, after its padded length. */
static inline const char *field_string(struct wire_cursor *cursor)
{
    struct wire_cursor bytes = wire_bytes(cursor, field_u32(cursor));
    const char *text = field_text(&bytes);

    if (bytes.failed)
        wire_fail(cursor);
    return text;
}
