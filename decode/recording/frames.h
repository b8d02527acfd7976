/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Both directions of a frames chunk. */
#pragma once

#include "decode/recording/column.h"
#include "decode/recording/format.h"

/* Frames on their way into a chunk, or out of one. */
struct frame_batch {
    uint32_t count, stray_count;
    uint32_t stray_location_id; /* That of all strays in the file, or ID_UNKNOWN. */
    uint64_t location_ids[FORMAT_MAX_CHUNK_SAMPLES];
    /* To the caller, from the frame before. That leaves no way to spell a cycle. */
    uint64_t steps_back[FORMAT_MAX_CHUNK_SAMPLES];
    uint64_t stray_ips[FORMAT_MAX_CHUNK_SAMPLES];
};

/* Appends the payload of a chunk to the empty `out`, and empties the batch. */
void frames_encode(struct column_codec *codec, struct frame_batch *batch, GString *out);

struct recording;

/* Adds the frames of a chunk to the recording, unless any of them makes no sense. */
bool frames_load(struct recording *recording, struct column_codec *codec,
                 struct wire_cursor payload);
