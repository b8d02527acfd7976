/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tests/support/fake-kallsyms.h"

#include <string.h>

#define LONG_TOKEN_NUMBER 0x80

struct writer {
    GByteArray *out;
    const GArray *symbols;
    enum fake_kallsyms_layout layout;
    uint64_t base_va;
    uint64_t table_va;
};

static void put(GByteArray *out, uint64_t value, guint size)
{
    g_byte_array_append(out, (const uint8_t *)&value, size);
}

static void align(const struct writer *writer)
{
    while (writer->out->len % (writer->layout == FAKE_KALLSYMS_7_2 ? 4 : 8) != 0)
        put(writer->out, 0, 1);
}

static void put_offsets(const struct writer *writer)
{
    align(writer);
    for (guint i = 0; i < writer->symbols->len; i++) {
        const uint64_t va = g_array_index(writer->symbols, struct fake_symbol, i).va;

        if (writer->layout == FAKE_KALLSYMS_7_2)
            put(writer->out, va - (writer->table_va + writer->out->len), 4);
        else if (writer->layout == FAKE_KALLSYMS_6_15)
            put(writer->out, va - writer->base_va, 4);
        else
            put(writer->out, va < writer->base_va ? va : writer->base_va - va - 1, 4);
    }
    align(writer);
    if (writer->layout != FAKE_KALLSYMS_7_2)
        put(writer->out, writer->base_va, 8);
}

static void put_name(GByteArray *out, const char *name)
{
    const char token[] = {(char)LONG_TOKEN_NUMBER, '\0'};
    g_autoptr(GString) tokens = g_string_new(name);

    g_string_replace(tokens, FAKE_LONG_TOKEN, token, 0);
    if (tokens->len < 0x80)
        put(out, tokens->len, 1);
    else
        put(out, 0x80 | (tokens->len & 0x7f) | (tokens->len >> 7) << 8, 2);
    g_byte_array_append(out, (const uint8_t *)tokens->str, tokens->len);
}

static void put_names(const struct writer *writer)
{
    g_autoptr(GByteArray) markers = g_byte_array_new();

    put(writer->out, writer->symbols->len, 4);
    align(writer);

    const guint start = writer->out->len;

    for (guint i = 0; i < writer->symbols->len; i++) {
        if (i % 256 == 0)
            put(markers, writer->out->len - start, 4);
        put_name(writer->out, g_array_index(writer->symbols, struct fake_symbol, i).name);
    }
    align(writer);
    g_byte_array_append(writer->out, markers->data, markers->len);
    align(writer);
}

/* Nothing reads the order, so any will do. */
static void put_order(const struct writer *writer)
{
    for (guint i = 0; i < writer->symbols->len; i++)
        put(writer->out, GUINT32_TO_BE(i) >> 8, 3);
    align(writer);
}

static void put_tokens(const struct writer *writer)
{
    const guint start = writer->out->len;
    uint16_t index[256];

    for (int i = 0; i < 256; i++) {
        const char letter[] = {(char)i, '\0'};
        const char *token = g_ascii_isgraph(i) ? letter : "zz";

        if (i == LONG_TOKEN_NUMBER)
            token = FAKE_LONG_TOKEN;
        index[i] = writer->out->len - start;
        g_byte_array_append(writer->out, (const uint8_t *)token, strlen(token) + 1);
    }
    align(writer);
    g_byte_array_append(writer->out, (const uint8_t *)index, sizeof(index));
}

GByteArray *fake_kallsyms_write(const GArray *symbols, enum fake_kallsyms_layout layout,
                                uint64_t base_va, uint64_t table_va)
{
    const struct writer writer = {g_byte_array_new(), symbols, layout, base_va, table_va};

    if (layout < FAKE_KALLSYMS_6_12)
        put_offsets(&writer);
    put_names(&writer);
    if (layout == FAKE_KALLSYMS_6_1)
        put_order(&writer);
    put_tokens(&writer);
    if (layout >= FAKE_KALLSYMS_6_12) {
        put_offsets(&writer);
        put_order(&writer);
    }
    return writer.out;
}
