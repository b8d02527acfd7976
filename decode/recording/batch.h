/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A batch is the samples of one chunk, all of one event, as an array for each
 * field. Both directions of its encoding live in batch.c.
 */
#pragma once

#include "decode/recording/format.h"
#include "decode/recording/wire.h"

/* Sets of columns. */
#define COLUMN_BIT(kind) (1U << (kind))
#define COLUMNS_ALL      (COLUMN_BIT(COLUMN_KINDS) - 1)
#define COLUMNS_DERIVED  (COLUMN_BIT(COLUMN_COUNT) - 1 - COLUMNS_ALL)

/* What a chunk says of itself before its columns. */
struct batch_head {
    uint32_t event_index;
    uint32_t count;
    uint64_t first_ns, last_ns; /* The earliest and the latest sample. */
};

static inline bool batch_overlaps(const struct batch_head *head, uint64_t first_ns,
                                  uint64_t last_ns)
{
    return head->last_ns >= first_ns && head->first_ns <= last_ns;
}

/* A zeroed batch is empty. */
struct batch {
    struct batch_head head;
    const struct host *host; /* Set by a reader: whose processor took the samples. */
    uint32_t capacity;
    uint64_t *columns[COLUMN_COUNT]; /* Only those that were asked for are meaningful. */
};

/* The columns that samples of this event have. */
uint32_t batch_columns_of(const struct event *event);
/* Makes room for `capacity` samples in `columns`. The batch's samples may be lost. */
void batch_reserve(struct batch *batch, uint32_t columns, uint32_t capacity);
void batch_clear(struct batch *batch);

/* Scratch memory for either direction. */
struct batch_codec *batch_codec_new(void);
void batch_codec_free(struct batch_codec *codec);
struct column_codec *batch_codec_columns(const struct batch_codec *codec);

/* Appends the payload of a chunk to `out`, and empties the batch. */
void batch_encode(struct batch_codec *codec, struct batch *batch, const struct event *event,
                  GString *out);

struct batch_head batch_decode_head(struct wire_cursor *payload, uint32_t event_count);
/* Unpacks `columns` from the rest of the payload into a batch that has its head. */
bool batch_decode(struct batch_codec *codec, struct wire_cursor payload, const struct event *event,
                  uint32_t columns, struct batch *batch);
