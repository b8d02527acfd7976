/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/column.h"

#include "decode/recording/format.h"
#include "decode/recording/pack.h"

/* So many values stay in the cache while one plane after another passes over them. */
#define BLOCK_VALUES 1024U

struct column_codec {
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    GString *packed;
    uint8_t bytes[WIRE_MAX_NUMBER_BYTES * FORMAT_MAX_CHUNK_SAMPLES];
};

struct column_codec *column_codec_new(void)
{
    struct column_codec *codec = g_new(struct column_codec, 1);

    codec->compressor = ZSTD_createCCtx();
    codec->decompressor = ZSTD_createDCtx();
    codec->packed = g_string_new(nullptr);
    ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_compressionLevel, 1);
    return codec;
}

void column_codec_free(struct column_codec *codec)
{
    if (!codec)
        return;
    ZSTD_freeCCtx(codec->compressor);
    ZSTD_freeDCtx(codec->decompressor);
    g_string_free(codec->packed, TRUE);
    g_free(codec);
}

static uint64_t all_bits_of(const uint64_t *values, size_t count)
{
    uint64_t all_bits = 0;

    for (size_t i = 0; i < count; i++)
        all_bits |= values[i];
    return all_bits;
}

bool column_is_zero(const uint64_t *values, size_t count)
{
    return count == 0 || (values[0] == 0 && all_bits_of(values, count) == 0);
}

/* Each plane is a block of its own, so that it gets its own code table. */
static size_t pack_planes(struct column_codec *codec, const uint64_t *restrict values, size_t count)
{
    const size_t width = (g_bit_storage(all_bits_of(values, count)) + 7) / 8;
    uint8_t *restrict bytes = codec->bytes;

    ZSTD_CCtx_setPledgedSrcSize(codec->compressor, width * count);
    for (size_t plane = 0; plane < width; plane++) {
        for (size_t i = 0; i < count; i++)
            bytes[i] = values[i] >> 8 * plane;
        pack_piece(codec->compressor, codec->packed, bytes, count, plane + 1 == width);
    }
    return width;
}

static size_t pack_numbers(struct column_codec *codec, const uint64_t *values, size_t count)
{
    uint8_t *end = codec->bytes;

    for (size_t i = 0; i < count; i++)
        end = wire_store_number(end, values[i]);
    pack_piece(codec->compressor, codec->packed, codec->bytes, end - codec->bytes, true);
    return end - codec->bytes;
}

void column_put(struct column_codec *codec, enum column_layout layout, const uint64_t *values,
                size_t count, GString *out)
{
    g_string_truncate(codec->packed, 0);
    wire_put_number(out,
                    (layout == LAYOUT_PLANES ? pack_planes : pack_numbers)(codec, values, count));
    wire_put_block(out, codec->packed);
}

void column_pad_table(GString *payload, uint32_t count)
{
    while (payload->len * FORMAT_MAX_DEFINITIONS_PER_BYTE < count)
        g_string_append_c(payload, 0);
}

uint32_t column_take_table_count(struct wire_cursor *payload, uint32_t first_id)
{
    const uint64_t by_size =
        (uint64_t)(payload->end - payload->next) * FORMAT_MAX_DEFINITIONS_PER_BYTE;
    const uint32_t by_format = MIN(FORMAT_MAX_CHUNK_SAMPLES, UINT32_MAX - 1 - first_id);

    return wire_below(payload, MIN(by_size, by_format) + 1);
}

struct packed_column column_take(struct wire_cursor *payload)
{
    const uint64_t size = wire_number(payload);

    return (struct packed_column){size, wire_block(payload)};
}

static bool unpack_planes(struct column_codec *codec, struct packed_column column,
                          uint64_t *restrict values, size_t count)
{
    const uint8_t *restrict planes = codec->bytes;

    if (column.size == 0 || column.size > sizeof(*values) ||
        !pack_unpack(codec->decompressor, column.frame, codec->bytes, column.size * count))
        return false;
    for (size_t start = 0; start < count; start += BLOCK_VALUES) {
        const size_t end = MIN(start + BLOCK_VALUES, count);

        for (size_t i = start; i < end; i++)
            values[i] = planes[i];
        for (size_t plane = 1; plane < column.size; plane++) {
            for (size_t i = start; i < end; i++)
                values[i] |= (uint64_t)planes[plane * count + i] << 8 * plane;
        }
    }
    return true;
}

static bool unpack_numbers(struct column_codec *codec, struct packed_column column,
                           uint64_t *values, size_t count)
{
    if (column.size > WIRE_MAX_NUMBER_BYTES * count ||
        !pack_unpack(codec->decompressor, column.frame, codec->bytes, column.size))
        return false;

    struct wire_cursor numbers = {.next = codec->bytes, .end = codec->bytes + column.size};

    for (size_t i = 0; i < count; i++)
        values[i] = wire_number(&numbers);
    return !numbers.failed;
}

bool column_unpack(struct column_codec *codec, enum column_layout layout,
                   struct packed_column column, uint64_t *values, size_t count)
{
    return (layout == LAYOUT_PLANES ? unpack_planes : unpack_numbers)(codec, column, values, count);
}
