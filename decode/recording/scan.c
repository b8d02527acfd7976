/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/scan.h"

/* Smaller chunks are not worth handing from one thread to another. */
#define LEAST_MEAN_SAMPLES 4096U

struct reader {
    struct recording *recording;
    const struct scan *scan;
    uint32_t next_chunk;
    GAsyncQueue *empty, *full; /* Of batches. The reader itself marks the end of the full ones. */
};

static bool read_next(struct reader *reader, struct batch *batch)
{
    const struct scan *scan = reader->scan;

    while (reader->next_chunk < reader->recording->chunks->len) {
        const struct sample_chunk *chunk = recording_chunk(reader->recording, reader->next_chunk++);
        const uint32_t columns = batch_overlaps(&chunk->head, scan->first_ns, scan->last_ns)
                                     ? scan->columns
                                     : scan->columns_outside;

        if (columns && chunk->head.event_index == scan->event_index &&
            recording_read(reader->recording, chunk, columns, batch))
            return true;
    }
    return false;
}

static void *read_all(void *data)
{
    struct reader *reader = data;

    for (struct batch *batch; read_next(reader, batch = g_async_queue_pop(reader->empty));)
        g_async_queue_push(reader->full, batch);
    g_async_queue_push(reader->full, reader);
    return nullptr;
}

/* Reading a merged or rewritten recording changes its tables. */
static bool may_read_ahead(const struct recording *recording)
{
    const uint32_t count = recording->chunks->len;
    uint64_t samples = 0;

    for (uint32_t i = 0; i < count; i++)
        samples += recording_chunk(recording, i)->head.count;
    return !recording->parts && !recording->rewrite && count > 2 &&
           samples >= (uint64_t)count * LEAST_MEAN_SAMPLES;
}

static void run_on_two_threads(struct reader *reader, struct batch *batches, size_t count)
{
    g_autoptr(GAsyncQueue) empty = reader->empty = g_async_queue_new();
    g_autoptr(GAsyncQueue) full = reader->full = g_async_queue_new();

    for (size_t i = 0; i < count; i++)
        g_async_queue_push(empty, &batches[i]);

    GThread *thread = g_thread_new("reader", read_all, reader);

    for (void *batch; (batch = g_async_queue_pop(full)) != reader; g_async_queue_push(empty, batch))
        reader->scan->visit(reader->scan->data, batch);
    g_thread_join(thread);
}

void scan_run(struct recording *recording, const struct scan *scan)
{
    struct reader reader = {.recording = recording, .scan = scan};
    struct batch batches[2] = {};

    if (may_read_ahead(recording)) {
        run_on_two_threads(&reader, batches, G_N_ELEMENTS(batches));
    } else {
        while (read_next(&reader, batches))
            scan->visit(scan->data, batches);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(batches); i++)
        batch_clear(&batches[i]);
}
