/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/lookup/rewriter.h"

#include "decode/base/u64map.h"
#include "decode/lookup/lines.h"

/* The first version replaces no location. */
struct version {
    GArray *location_ids;
    struct u64map frames; /* What each frame that was met has become. */
};

struct rewriter {
    struct recording *recording;
    bool inlines;
    GArray *versions;
    uint32_t *version_of_context;
    struct u64map added_frames; /* By location and caller. */
    GArray *pending;            /* Frame ids, for rewrite_frame(). */
};

static uint32_t replace_location(const struct version *version, uint32_t id)
{
    const GArray *ids = version->location_ids;

    return ids && id < ids->len ? g_array_index(ids, uint32_t, id) : id;
}

static uint32_t add_frame(struct rewriter *rewriter, struct frame frame)
{
    uint32_t *id =
        u64map_slot(&rewriter->added_frames, u64map_pair(frame.location_id, frame.caller_id));

    if (!*id)
        *id = g_array_append_val(rewriter->recording->frames, frame)->len - 1;
    return *id;
}

/* The frame that calls a location, once its inliners stand between it and its caller. */
static uint32_t add_inliners(struct rewriter *rewriter, uint32_t location_id, uint32_t caller_id)
{
    const struct recording *recording = rewriter->recording;
    uint32_t inliners[LINES_MAX_LEVELS];
    size_t count = 0;

    while (rewriter->inlines && (location_id = recording_line(recording, location_id)->inliner_id))
        inliners[count++] = location_id;
    while (count > 0)
        caller_id = add_frame(rewriter, (struct frame){inliners[--count], caller_id});
    return caller_id;
}

static uint32_t rewrite_frame(struct rewriter *rewriter, struct version *version, uint32_t id)
{
    GArray *pending = rewriter->pending;
    uint32_t new_id = ID_UNKNOWN;

    for (; id != ID_UNKNOWN && !(new_id = u64map_get(&version->frames, id));
         id = recording_frame(rewriter->recording, id)->caller_id)
        g_array_append_val(pending, id);
    for (; pending->len > 0; g_array_set_size(pending, pending->len - 1)) {
        id = g_array_index(pending, uint32_t, pending->len - 1);

        const struct frame old = *recording_frame(rewriter->recording, id);
        const uint32_t location_id = replace_location(version, old.location_id);
        const struct frame frame = {location_id, add_inliners(rewriter, location_id, new_id)};
        const bool is_same = location_id == old.location_id && frame.caller_id == old.caller_id;

        new_id = is_same ? id : add_frame(rewriter, frame);
        *u64map_slot(&version->frames, id) = new_id;
    }
    return new_id;
}

static void rewrite_batch(void *data, struct batch *batch, bool has_callers)
{
    struct rewriter *rewriter = data;
    uint64_t *locations = batch->columns[COLUMN_LOCATION];
    uint64_t *callers = batch->columns[COLUMN_CALLER];

    for (uint32_t i = 0; i < batch->head.count; i++) {
        struct version *version =
            &g_array_index(rewriter->versions, struct version,
                           rewriter->version_of_context[batch->columns[COLUMN_CONTEXT][i]]);

        locations[i] = replace_location(version, locations[i]);
        if (has_callers)
            callers[i] =
                add_inliners(rewriter, locations[i], rewrite_frame(rewriter, version, callers[i]));
    }
}

static void clear_version(void *data)
{
    struct version *version = data;

    g_clear_pointer(&version->location_ids, g_array_unref);
    u64map_clear(&version->frames);
}

struct rewriter *rewriter_new(struct recording *recording)
{
    struct rewriter *rewriter = g_new0(struct rewriter, 1);

    rewriter->recording = recording;
    rewriter->versions = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct version)), 1);
    g_array_set_clear_func(rewriter->versions, clear_version);
    rewriter->version_of_context = g_new0(uint32_t, recording->contexts->len);
    rewriter->pending = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    recording->rewrite_data = rewriter;
    return rewriter;
}

void rewriter_replace(struct rewriter *rewriter, const bool *contexts, GArray *location_ids)
{
    for (uint32_t id = 0; id < rewriter->recording->contexts->len; id++) {
        if (contexts[id])
            rewriter->version_of_context[id] = rewriter->versions->len;
    }
    g_array_append_vals(rewriter->versions, &(struct version){.location_ids = location_ids}, 1);
    rewriter->recording->rewrite = rewrite_batch;
}

void rewriter_inline(struct rewriter *rewriter)
{
    rewriter->inlines = true;
    rewriter->recording->rewrite = rewrite_batch;
}

void rewriter_free(struct rewriter *rewriter)
{
    if (!rewriter)
        return;
    rewriter->recording->rewrite = nullptr;
    g_array_unref(rewriter->versions);
    g_free(rewriter->version_of_context);
    u64map_clear(&rewriter->added_frames);
    g_array_unref(rewriter->pending);
    g_free(rewriter);
}
