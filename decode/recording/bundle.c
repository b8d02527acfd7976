/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/bundle.h"

#include "decode/recording/pack.h"

struct bundler {
    struct sink *sink;
    ZSTD_CCtx *zstd;
    struct batch_codec *codec;
    GString *payload, *packed;
    struct bundle *current;

    /* With a thread: the other bundle is with it, or in this queue. */
    GThreadPool *thread;
    GAsyncQueue *written;
};

static struct bundle *bundle_new(void)
{
    struct bundle *bundle = g_new0(struct bundle, 1);

    for (unsigned kind = 0; kind < RECORD_KINDS; kind++)
        bundle->groups[kind] = g_string_new(nullptr);
    return bundle;
}

static void bundle_free(struct bundle *bundle)
{
    for (unsigned kind = 0; kind < RECORD_KINDS; kind++)
        g_string_free(bundle->groups[kind], TRUE);
    batch_clear(&bundle->samples);
    g_free(bundle);
}

struct bundler *bundler_new(struct sink *sink)
{
    struct bundler *bundler = g_new(struct bundler, 1);

    *bundler = (struct bundler){
        .sink = sink,
        .zstd = ZSTD_createCCtx(),
        .codec = batch_codec_new(),
        .payload = g_string_new(nullptr),
        .packed = g_string_new(nullptr),
        .current = bundle_new(),
    };
    return bundler;
}

void bundler_free(struct bundler *bundler)
{
    if (bundler->thread) {
        g_thread_pool_free(bundler->thread, FALSE, TRUE);
        bundle_free(g_async_queue_pop(bundler->written));
        g_async_queue_unref(bundler->written);
    }
    bundle_free(bundler->current);
    ZSTD_freeCCtx(bundler->zstd);
    batch_codec_free(bundler->codec);
    g_string_free(bundler->payload, TRUE);
    g_string_free(bundler->packed, TRUE);
    g_free(bundler);
}

struct bundle *bundler_current(const struct bundler *bundler)
{
    return bundler->current;
}

static void write_records(struct bundler *bundler, struct bundle *bundle)
{
    GString *payload = bundler->payload;
    size_t unpacked_bytes = 0;

    g_string_truncate(bundler->packed, 0);
    for (unsigned kind = 0; kind < RECORD_KINDS; kind++) {
        if (!bundle->groups[kind]->len)
            continue;
        g_string_truncate(payload, 0);
        wire_put_number(payload, kind);
        wire_put_block(payload, bundle->groups[kind]);
        bundle->record_bytes -= bundle->groups[kind]->len;
        g_string_truncate(bundle->groups[kind], 0);
        pack_piece(bundler->zstd, bundler->packed, payload->str, payload->len,
                   bundle->record_bytes == 0);
        unpacked_bytes += payload->len;
    }
    g_string_truncate(payload, 0);
    wire_put_number(payload, unpacked_bytes);
    wire_put_block(payload, bundler->packed);
    while (payload->len * FORMAT_MAX_EXPANSION < unpacked_bytes)
        g_string_append_c(payload, 0);
    sink_put_chunk(bundler->sink, CHUNK_RECORDS, payload);
}

static void write_chunks(struct bundler *bundler, struct bundle *bundle, struct batch *samples,
                         const struct event *event)
{
    struct column_codec *columns = batch_codec_columns(bundler->codec);
    GString *payload = bundler->payload;

    if (bundle->record_bytes)
        write_records(bundler, bundle);
    if (bundle->locations.count) {
        locations_encode(columns, &bundle->locations, g_string_truncate(payload, 0));
        sink_put_chunk(bundler->sink, CHUNK_LOCATIONS, payload);
    }
    if (bundle->frames.count) {
        frames_encode(columns, &bundle->frames, g_string_truncate(payload, 0));
        sink_put_chunk(bundler->sink, CHUNK_FRAMES, payload);
    }
    if (samples && samples->head.count) {
        batch_encode(bundler->codec, samples, event, g_string_truncate(payload, 0));
        sink_put_chunk(bundler->sink, CHUNK_SAMPLES, payload);
    }
}

static void write_on_thread(void *bundle_pointer, void *bundler_pointer)
{
    struct bundle *bundle = bundle_pointer;
    struct bundler *bundler = bundler_pointer;

    write_chunks(bundler, bundle, &bundle->samples, &bundle->event);
    g_async_queue_push(bundler->written, bundle);
}

void bundler_use_thread(struct bundler *bundler)
{
    bundler->written = g_async_queue_new();
    g_async_queue_push(bundler->written, bundle_new());
    bundler->thread = g_thread_pool_new(write_on_thread, bundler, 1, TRUE, nullptr);
}

void bundler_write(struct bundler *bundler, struct batch *samples, const struct event *event)
{
    struct bundle *full = bundler->current;

    if (!bundler->thread) {
        write_chunks(bundler, full, samples, event);
        return;
    }
    if (samples) {
        const struct batch empty = full->samples;

        full->samples = *samples;
        full->event = *event;
        *samples = empty;
        samples->head = (struct batch_head){.event_index = full->samples.head.event_index};
        batch_reserve(samples, batch_columns_of(event), FORMAT_MAX_CHUNK_SAMPLES);
    }
    bundler->current = g_async_queue_pop(bundler->written);
    g_thread_pool_push(bundler->thread, full, nullptr);
}

void bundler_wait(struct bundler *bundler)
{
    if (bundler->thread)
        g_async_queue_push(bundler->written, g_async_queue_pop(bundler->written));
}
