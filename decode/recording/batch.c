/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each value is replaced by its difference from a prediction, which makes most bytes zero. */
#include "decode/recording/batch.h"

#include "decode/base/choose.h"
#include "decode/recording/column.h"

#include <string.h>

#define CALLER_SLOTS 65536U

enum caller_code {
    CALLER_AS_AT_LOCATION,
    CALLER_AS_BEFORE,
    CALLER_NONE,
    /* Those between count on from the highest id so far, which is where new frames are. */
    CALLER_ID = 63, /* Plus the id. */
};

/* The codes from 1 count on from the highest id so far, and an id that is not 0 follows them. */
#define LOCATION_STEPS 15U

struct batch_codec {
    struct column_codec *columns;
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
    *batch = (struct batch){};
}

struct batch_codec *batch_codec_new(void)
{
    struct batch_codec *codec = g_new0(struct batch_codec, 1);

    codec->columns = column_codec_new();
    return codec;
}

void batch_codec_free(struct batch_codec *codec)
{
    if (!codec)
        return;
    column_codec_free(codec->columns);
    g_free(codec);
}

struct column_codec *batch_codec_columns(const struct batch_codec *codec)
{
    return codec->columns;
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

static uint32_t *last_caller(struct batch_codec *codec, const uint64_t *locations, size_t index)
{
    return &codec->last_callers[locations[index] % CALLER_SLOTS];
}

static void forget_callers(struct batch_codec *codec, const struct batch *batch)
{
    const uint32_t count = batch->head.count;

    if (count > CALLER_SLOTS / 16) {
        memset(codec->last_callers, 0, sizeof(codec->last_callers));
        return;
    }
    for (uint32_t i = 0; i < count; i++)
        *last_caller(codec, batch->columns[COLUMN_LOCATION], i) = ID_UNKNOWN;
}

/* Both directions choose without branches, since no predictor can guess a sample's code. */
static void encode_callers(struct batch_codec *codec, struct batch *batch)
{
    const uint64_t *locations = batch->columns[COLUMN_LOCATION];
    uint64_t *callers = batch->columns[COLUMN_CALLER];
    const uint32_t count = batch->head.count;
    uint64_t before = ID_UNKNOWN;
    uint64_t highest = ID_UNKNOWN;

    for (uint32_t i = 0; i < count; i++) {
        uint32_t *last = last_caller(codec, locations, i);
        const uint64_t id = callers[i];
        uint64_t code = CALLER_ID + id;

        code = choose(id - highest - 1 < CALLER_ID - CALLER_NONE - 1, CALLER_NONE + id - highest,
                      code);
        code = choose(id == ID_UNKNOWN, CALLER_NONE, code);
        code = choose(id == before, CALLER_AS_BEFORE, code);
        callers[i] = choose(id == *last, CALLER_AS_AT_LOCATION, code);
        *last = before = id;
        highest = MAX(highest, id);
    }
    forget_callers(codec, batch);
}

static void decode_callers(struct batch_codec *codec, struct batch *batch)
{
    const uint64_t *locations = batch->columns[COLUMN_LOCATION];
    uint64_t *callers = batch->columns[COLUMN_CALLER];
    const uint32_t count = batch->head.count;
    uint64_t before = ID_UNKNOWN;
    uint64_t highest = ID_UNKNOWN;

    for (uint32_t i = 0; i < count; i++) {
        uint32_t *last = last_caller(codec, locations, i);
        const uint64_t code = callers[i];
        uint64_t id = choose(code >= CALLER_ID, code - CALLER_ID, highest + code - CALLER_NONE);

        id = choose(code == CALLER_NONE, ID_UNKNOWN, id);
        id = choose(code == CALLER_AS_BEFORE, before, id);
        callers[i] = id = choose(code == CALLER_AS_AT_LOCATION, *last, id);
        *last = before = id;
        highest = MAX(highest, id);
    }
    forget_callers(codec, batch);
}

/* Version 1 has two of the codes: 0 as now, and otherwise the id plus 1. */
static void widen_old_codes(struct batch *batch)
{
    uint64_t *codes = batch->columns[COLUMN_CALLER];
    const uint32_t count = batch->head.count;

    for (uint32_t i = 0; i < count; i++)
        codes[i] =
            choose(codes[i] == 0, CALLER_AS_AT_LOCATION, CALLER_ID + MIN(codes[i] - 1, UINT32_MAX));
}

static void encode_locations(struct batch *batch)
{
    uint64_t *ids = batch->columns[COLUMN_LOCATION];
    const uint32_t count = batch->head.count;
    uint64_t highest = ID_UNKNOWN;

    for (uint32_t i = 0; i < count; i++) {
        const uint64_t id = ids[i];

        ids[i] =
            choose(id - highest - 1 < LOCATION_STEPS, id - highest, id ? id + LOCATION_STEPS : 0);
        highest = MAX(highest, id);
    }
}

static void decode_locations(struct batch *batch)
{
    uint64_t *codes = batch->columns[COLUMN_LOCATION];
    const uint32_t count = batch->head.count;
    uint64_t highest = ID_UNKNOWN;

    for (uint32_t i = 0; i < count; i++) {
        const uint64_t code = codes[i];
        const uint64_t plain = MAX(code, LOCATION_STEPS) - LOCATION_STEPS;
        const uint64_t step = choose(code <= LOCATION_STEPS, code, 0);

        highest = MAX(highest + step, plain);
        codes[i] = choose(step, highest, plain);
    }
}

static void encode_column(struct batch_codec *codec, const struct batch *batch, unsigned kind,
                          GString *out)
{
    const bool is_callers = kind == COLUMN_CALLER;

    if (column_is_zero(batch->columns[kind], batch->head.count))
        return;
    wire_put_number(out, is_callers                ? STORED_COLUMN_CALLER_CODES
                         : kind == COLUMN_LOCATION ? STORED_COLUMN_LOCATION_CODES
                                                   : kind);
    column_put(codec->columns, is_callers ? LAYOUT_NUMBERS : LAYOUT_PLANES, batch->columns[kind],
               batch->head.count, out);
}

void batch_encode(struct batch_codec *codec, struct batch *batch, const struct event *event,
                  GString *out)
{
    encode_times(batch);
    toggle_periods(batch, event->period);
    encode_callers(codec, batch);
    encode_locations(batch);

    wire_put_number(out, batch->head.event_index);
    wire_put_number(out, batch->head.count);
    wire_put_number(out, batch->head.first_ns);
    wire_put_number(out, batch->head.last_ns - batch->head.first_ns);
    for (unsigned kind = 0; kind < COLUMN_KINDS; kind++) {
        if (batch_columns_of(event) & COLUMN_BIT(kind))
            encode_column(codec, batch, kind, out);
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
        const uint64_t stored_kind = wire_number(&payload);
        const struct packed_column column = column_take(&payload);
        const bool has_caller_codes = stored_kind == STORED_COLUMN_CALLER_CODES;
        const uint64_t kind = has_caller_codes                              ? COLUMN_CALLER
                              : stored_kind == STORED_COLUMN_LOCATION_CODES ? COLUMN_LOCATION
                                                                            : stored_kind;

        if (kind >= COLUMN_KINDS || !(absent & COLUMN_BIT(kind)))
            continue;
        if (!column_unpack(codec->columns, has_caller_codes ? LAYOUT_NUMBERS : LAYOUT_PLANES,
                           column, batch->columns[kind], batch->head.count))
            return false;
        if (stored_kind == COLUMN_CALLER)
            widen_old_codes(batch);
        if (stored_kind == STORED_COLUMN_LOCATION_CODES)
            decode_locations(batch);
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
