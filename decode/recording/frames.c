/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/frames.h"

#include "decode/base/pages.h"
#include "decode/recording/recording.h"

#include <string.h>

void frames_encode(struct column_codec *codec, struct frame_batch *batch, GString *out)
{
    wire_put_number(out, batch->count);
    wire_put_number(out, batch->stray_location_id);
    column_put(codec, LAYOUT_NUMBERS, batch->location_ids, batch->count, out);
    column_put(codec, LAYOUT_NUMBERS, batch->steps_back, batch->count, out);
    if (batch->stray_count)
        column_put(codec, LAYOUT_PLANES, batch->stray_ips, batch->stray_count, out);
    column_pad_table(out, batch->count);
    batch->count = batch->stray_count = 0;
}

static bool decode(const struct recording *recording, struct column_codec *codec,
                   struct wire_cursor payload, struct frame_batch *batch)
{
    const uint32_t count = column_take_table_count(&payload, recording->frames->len);
    const uint32_t stray_id = wire_below(&payload, recording->locations->len);
    const uint64_t first_id = recording->frames->len;
    uint32_t stray_count = 0;
    bool is_sound = !recording->stray_location_id || recording->stray_location_id == stray_id;

    if (!column_unpack(codec, LAYOUT_NUMBERS, column_take(&payload), batch->location_ids, count) ||
        !column_unpack(codec, LAYOUT_NUMBERS, column_take(&payload), batch->steps_back, count))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        is_sound &= batch->location_ids[i] < recording->locations->len;
        is_sound &= batch->steps_back[i] < first_id + i;
        stray_count += batch->location_ids[i] == stray_id;
    }
    batch->count = count;
    batch->stray_location_id = stray_id;
    batch->stray_count = stray_id ? stray_count : 0;
    return is_sound &&
           (!batch->stray_count || column_unpack(codec, LAYOUT_PLANES, column_take(&payload),
                                                 batch->stray_ips, batch->stray_count));
}

bool frames_load(struct recording *recording, struct column_codec *codec,
                 struct wire_cursor payload)
{
    const uint32_t first_id = recording->frames->len;
    g_autofree struct frame_batch *batch = g_new(struct frame_batch, 1);

    if (!decode(recording, codec, payload, batch))
        return false;

    struct frame *frames = pages_extend_array(recording->frames, batch->count);

    for (uint32_t i = 0; i < batch->count; i++)
        frames[i] = (struct frame){batch->location_ids[i], first_id + i - 1 - batch->steps_back[i]};
    if (!recording->stray_location_id)
        recording->first_stray_frame_id = first_id;
    recording->stray_location_id = batch->stray_location_id;
    if (batch->stray_count)
        memcpy(pages_extend_array(recording->stray_ips, batch->stray_count), batch->stray_ips,
               batch->stray_count * sizeof(*batch->stray_ips));
    return true;
}

void recording_place_strays(struct recording *recording)
{
    if (!recording->frames || recording->stray_ips->len == 0)
        return;

    GArray *ips = recording->stray_ips;
    const uint32_t first_id = recording->locations->len;
    const uint32_t count = MIN(ips->len, UINT32_MAX - 1 - first_id);
    const enum mode mode = recording_location(recording, recording->stray_location_id)->mode;
    struct location *locations = pages_extend_array(recording->locations, count);
    struct frame *frame =
        &g_array_index(recording->frames, struct frame, recording->first_stray_frame_id);

    for (uint32_t i = 0; i < count; i++, frame++) {
        const uint64_t ip = g_array_index(ips, uint64_t, i);

        while (frame->location_id != recording->stray_location_id)
            frame++;
        frame->location_id = first_id + i;
        locations[i] = (struct location){.ip = ip, .mode = mode, .offset = ip};
    }
    recording->first_placed_stray_id = first_id;
    recording->placed_stray_count = count;
    g_array_unref(ips);
    recording->stray_ips = g_array_new(FALSE, FALSE, sizeof(uint64_t));
}
