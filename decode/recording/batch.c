/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Each value is first replaced by its difference from a prediction, which makes
 * most bytes zero. A column is then stored as planes: the lowest byte of every
 * value, then the next byte of every value, as far as any is nonzero.
 */
#include "decode/recording/batch.h"

#include "decode/recording/pack.h"

#include <string.h>

#define CALLER_SLOTS 65536U

struct batch_codec {
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    GString *packed;
    uint8_t planes[sizeof(uint64_t) * FORMAT_MAX_CHUNK_SAMPLES];
    uint32_t last_callers[CALLER_SLOTS]; /* By location. Zero between batches. */
};

uint32_t batch_columns_of(const struct event *event)
{
    return COLUMN_BIT(COLUMN_IBS + format_ibs_registers(event->kind)) - 1;
}

void batch_reserve(struct batch *batch, uint32_t columns, uint32_t capacity)
{
    const bool grows = capacity > batch->capacity;

    batch->capacity = MAX(batch->capacity, capacity);
    for (unsigned kind = 0; kind < COLUMN_COUNT; kind++) {
        if (grows)
            g_clear_pointer(&batch->columns[kind], g_free);
        if (columns & COLUMN_BIT(kind) && !batch->columns[kind])
            batch->columns[kind] = g_new(uint64_t, batch->capacity);
    }
}

void batch_clear(struct batch *batch)
{
    for (unsigned kind = 0; kind < COLUMN_COUNT; kind++)
        g_free(batch->columns[kind]);
    *batch = (struct batch){0};
}

struct batch_codec *batch_codec_new(void)
{
    struct batch_codec *codec = g_new0(struct batch_codec, 1);

    codec->compressor = ZSTD_createCCtx();
    codec->decompressor = ZSTD_createDCtx();
    codec->packed = g_string_new(NULL);
    ZSTD_CCtx_setParameter(codec->compressor, ZSTD_c_compressionLevel, 1);
    return codec;
}

void batch_codec_free(struct batch_codec *codec)
{
    if (!codec)
        return;
    ZSTD_freeCCtx(codec->compressor);
    ZSTD_freeDCtx(codec->decompressor);
    g_string_free(codec->packed, TRUE);
    g_free(codec);
}

/* Times become signed steps from the sample before, with the sign in the lowest bit. */
static void encode_times(struct batch *batch)
{
    uint64_t *times = batch->columns[COLUMN_TIME];
    uint64_t first_ns = UINT64_MAX;
    uint64_t last_ns = 0;

    for (uint32_t i = 0; i < batch->head.count; i++) {
        first_ns = MIN(first_ns, times[i]);
        last_ns = MAX(last_ns, times[i]);
    }
    batch->head.first_ns = first_ns;
    batch->head.last_ns = last_ns;

    uint64_t previous_ns = first_ns;

    for (uint32_t i = 0; i < batch->head.count; i++) {
        const uint64_t step = times[i] - previous_ns;

        previous_ns = times[i];
        times[i] = step << 1 ^ -(step >> 63);
    }
}

/* Readers choose and order chunks by their heads, so the times must keep to them. */
static bool decode_times(struct batch *batch)
{
    const struct batch_head head = batch->head;
    uint64_t *times = batch->columns[COLUMN_TIME];
    uint64_t time_ns = head.first_ns;

    for (uint32_t i = 0; i < head.count; i++) {
        time_ns += times[i] >> 1 ^ -(times[i] & 1);
        if (time_ns < head.first_ns || time_ns > head.last_ns)
            return false;
        times[i] = time_ns;
    }
    return true;
}

/* Its own inverse. */
static void toggle_periods(struct batch *batch, uint64_t usual_period)
{
    uint64_t *periods = batch->columns[COLUMN_PERIOD];
    const uint32_t count = batch->head.count;

    for (uint32_t i = 0; i < count; i++)
        periods[i] ^= usual_period;
}

static void forget_callers(struct batch_codec *codec, const struct batch *batch)
{
    for (uint32_t i = 0; i < batch->head.count; i++)
        codec->last_callers[batch->columns[COLUMN_LOCATION][i] % CALLER_SLOTS] = ID_UNKNOWN;
}

/* A location mostly has the caller that it had last time. That is 0, and any other its id + 1. */
static void encode_callers(struct batch_codec *codec, struct batch *batch)
{
    uint64_t *callers = batch->columns[COLUMN_CALLER];

    for (uint32_t i = 0; i < batch->head.count; i++) {
        uint32_t *last = &codec->last_callers[batch->columns[COLUMN_LOCATION][i] % CALLER_SLOTS];
        const uint64_t caller = callers[i];

        callers[i] = caller == *last ? 0 : caller + 1;
        *last = caller;
    }
    forget_callers(codec, batch);
}

static void decode_callers(struct batch_codec *codec, struct batch *batch)
{
    uint64_t *callers = batch->columns[COLUMN_CALLER];

    for (uint32_t i = 0; i < batch->head.count; i++) {
        uint32_t *last = &codec->last_callers[batch->columns[COLUMN_LOCATION][i] % CALLER_SLOTS];

        callers[i] = callers[i] ? callers[i] - 1 : *last;
        *last = callers[i];
    }
    forget_callers(codec, batch);
}

static void encode_column(struct batch_codec *codec, unsigned kind, const uint64_t *values,
                          uint32_t count, GString *out)
{
    uint64_t all_bits = 0;

    for (uint32_t i = 0; i < count; i++)
        all_bits |= values[i];
    if (!all_bits)
        return;

    const unsigned width = (g_bit_storage(all_bits) + 7) / 8;

    g_string_truncate(codec->packed, 0);
    ZSTD_CCtx_setPledgedSrcSize(codec->compressor, (uint64_t)width * count);
    for (unsigned plane = 0; plane < width; plane++) {
        for (uint32_t i = 0; i < count; i++)
            codec->planes[i] = values[i] >> 8 * plane;
        pack_piece(codec->compressor, codec->packed, codec->planes, count, plane + 1 == width);
    }
    wire_put_number(out, kind);
    wire_put_number(out, width);
    wire_put_block(out, codec->packed);
}

static bool decode_column(struct batch_codec *codec, struct wire_cursor packed, uint64_t width,
                          uint64_t *restrict values, size_t count)
{
    const uint8_t *planes = codec->planes;

    if (width == 0 || width > sizeof(*values) ||
        !pack_unpack(codec->decompressor, packed, codec->planes, width * count))
        return false;
    for (size_t i = 0; i < count; i++)
        values[i] = planes[i];
    for (unsigned plane = 1; plane < width; plane++) {
        for (size_t i = 0; i < count; i++)
            values[i] |= (uint64_t)planes[plane * count + i] << 8 * plane;
    }
    return true;
}

void batch_encode(struct batch_codec *codec, struct batch *batch, const struct event *event,
                  GString *out)
{
    encode_times(batch);
    toggle_periods(batch, event->period);
    encode_callers(codec, batch);

    wire_put_number(out, batch->head.event_index);
    wire_put_number(out, batch->head.count);
    wire_put_number(out, batch->head.first_ns);
    wire_put_number(out, batch->head.last_ns - batch->head.first_ns);
    for (unsigned kind = 0; kind < COLUMN_KINDS; kind++) {
        if (batch_columns_of(event) & COLUMN_BIT(kind))
            encode_column(codec, kind, batch->columns[kind], batch->head.count, out);
    }
    batch->head.count = 0;
}

struct batch_head batch_decode_head(struct wire_cursor *payload, uint32_t event_count)
{
    struct batch_head head;

    head.event_index = wire_below(payload, event_count);
    head.count = wire_below(payload, FORMAT_MAX_CHUNK_SAMPLES + 1);
    head.first_ns = wire_number(payload);
    head.last_ns = head.first_ns + wire_number(payload);
    if (head.count == 0 || head.last_ns < head.first_ns)
        wire_fail(payload);
    return head;
}

bool batch_decode(struct batch_codec *codec, struct wire_cursor payload, const struct event *event,
                  uint32_t columns, struct batch *batch)
{
    if (columns & COLUMN_BIT(COLUMN_CALLER))
        columns |= COLUMN_BIT(COLUMN_LOCATION);
    batch_reserve(batch, columns, batch->head.count);

    uint32_t absent = columns;

    while (wire_has_more(&payload)) {
        const uint64_t kind = wire_number(&payload);
        const uint64_t width = wire_number(&payload);
        const struct wire_cursor packed = wire_block(&payload);

        if (kind >= COLUMN_KINDS || !(absent & COLUMN_BIT(kind)))
            continue;
        if (!decode_column(codec, packed, width, batch->columns[kind], batch->head.count))
            return false;
        absent &= ~COLUMN_BIT(kind);
    }
    for (unsigned kind = 0; kind < COLUMN_KINDS; kind++) {
        if (absent & COLUMN_BIT(kind))
            memset(batch->columns[kind], 0, batch->head.count * sizeof(uint64_t));
    }
    if (columns & COLUMN_BIT(COLUMN_PERIOD))
        toggle_periods(batch, event->period);
    if (columns & COLUMN_BIT(COLUMN_CALLER))
        decode_callers(codec, batch);
    return !payload.failed && (!(columns & COLUMN_BIT(COLUMN_TIME)) || decode_times(batch));
}
