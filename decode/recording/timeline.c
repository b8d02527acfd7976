/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/timeline.h"

struct open_chunk {
    struct batch batch;
    uint64_t file_offset;
    uint32_t part_index;
    uint32_t runs_left;
};

/* Samples that are in time order already: from `index` until time goes back. */
struct run {
    uint64_t time_ns;
    struct open_chunk *chunk;
    uint32_t index;
};

/* Runs are kept in a binary heap, earliest first. */
static bool is_before(const struct run *a, const struct run *b)
{
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns;
    if (a->chunk->part_index != b->chunk->part_index)
        return a->chunk->part_index < b->chunk->part_index;
    if (a->chunk != b->chunk)
        return a->chunk->file_offset < b->chunk->file_offset;
    return a->index < b->index;
}

static void push_run(GArray *runs, struct run run)
{
    size_t place = runs->len;
    struct run *heap = (struct run *)g_array_set_size(runs, runs->len + 1)->data;

    for (; place > 0 && is_before(&run, &heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = run;
}

static void replace_first_run(GArray *runs, struct run run)
{
    struct run *heap = (struct run *)runs->data;
    size_t place = 0;

    for (size_t child = 1; child < runs->len; child = 2 * place + 1) {
        if (child + 1 < runs->len && is_before(&heap[child + 1], &heap[child]))
            child++;
        if (!is_before(&heap[child], &run))
            break;
        heap[place] = heap[child];
        place = child;
    }
    heap[place] = run;
}

static void close_chunk(struct open_chunk *chunk)
{
    batch_clear(&chunk->batch);
    g_free(chunk);
}

static void open_chunk(GArray *runs, struct recording *recording, const struct sample_chunk *stored,
                       uint32_t columns)
{
    struct open_chunk *chunk = g_new0(struct open_chunk, 1);

    chunk->file_offset = stored->file_offset;
    chunk->part_index = stored->part_index;
    if (!recording_read(recording, stored, columns | COLUMN_BIT(COLUMN_TIME), &chunk->batch)) {
        close_chunk(chunk);
        return;
    }

    const uint64_t *times = chunk->batch.columns[COLUMN_TIME];

    for (uint32_t i = 0; i < stored->head.count; i++) {
        if (i == 0 || times[i] < times[i - 1]) {
            push_run(runs, (struct run){times[i], chunk, i});
            chunk->runs_left++;
        }
    }
}

static void drop_first_run(GArray *runs)
{
    struct open_chunk *chunk = g_array_index(runs, struct run, 0).chunk;
    const struct run last = g_array_index(runs, struct run, runs->len - 1);

    replace_first_run(g_array_set_size(runs, runs->len - 1), last);
    if (--chunk->runs_left == 0)
        close_chunk(chunk);
}

static void advance(GArray *runs)
{
    const struct run run = g_array_index(runs, struct run, 0);
    const struct batch *batch = &run.chunk->batch;
    const uint64_t *times = batch->columns[COLUMN_TIME];
    const uint32_t next = run.index + 1;

    if (next < batch->head.count && times[next] >= run.time_ns)
        replace_first_run(runs, (struct run){times[next], run.chunk, next});
    else
        drop_first_run(runs);
}

static int compare_starts(const void *a, const void *b)
{
    const uint64_t a_ns = ((const struct sample_chunk *)a)->head.first_ns;
    const uint64_t b_ns = ((const struct sample_chunk *)b)->head.first_ns;

    return (a_ns > b_ns) - (a_ns < b_ns);
}

static int compare_ends(const void *a, const void *b)
{
    const uint64_t a_ns = ((const struct sample_chunk *)a)->head.last_ns;
    const uint64_t b_ns = ((const struct sample_chunk *)b)->head.last_ns;

    return (a_ns > b_ns) - (a_ns < b_ns);
}

/* The heads tell, so nothing is unpacked for a refusal. */
static bool overlap_too_much(GArray *by_start)
{
    g_autoptr(GArray) by_end = g_array_copy(by_start);
    uint64_t open_samples = 0;

    g_array_sort(by_end, compare_ends);

    const struct sample_chunk *ending = (const struct sample_chunk *)by_end->data;

    for (uint32_t i = 0; i < by_start->len; i++) {
        const struct batch_head *head = &g_array_index(by_start, struct sample_chunk, i).head;

        for (; ending->head.last_ns < head->first_ns; ending++)
            open_samples -= ending->head.count;
        open_samples += head->count;
        if (open_samples > TIMELINE_MAX_OPEN_SAMPLES)
            return true;
    }
    return false;
}

bool timeline_walk(struct recording *recording, const struct timeline_visitor *visitor,
                   GError **error)
{
    g_autoptr(GArray) chunks = g_array_new(FALSE, FALSE, sizeof(struct sample_chunk));
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(struct run));

    for (uint32_t i = 0; i < recording->chunks->len; i++) {
        if (visitor->wants_chunk(visitor->data, &recording_chunk(recording, i)->head))
            g_array_append_vals(chunks, recording_chunk(recording, i), 1);
    }
    g_array_sort(chunks, compare_starts);
    if (overlap_too_much(chunks))
        return failure(error,
                       "%s has over %u samples out of time order, too many to sort; `domprof "
                       "report` can still read it",
                       recording->path, TIMELINE_MAX_OPEN_SAMPLES);

    for (uint32_t opened = 0; opened < chunks->len || runs->len > 0;) {
        const struct sample_chunk *next = &g_array_index(chunks, struct sample_chunk, opened);
        const struct run *first = (const struct run *)runs->data;

        if (opened < chunks->len && (runs->len == 0 || next->head.first_ns <= first->time_ns)) {
            opened++;
            open_chunk(runs, recording, next, visitor->columns);
        } else if (visitor->visit(visitor->data, &first->chunk->batch, first->index)) {
            advance(runs);
        } else {
            break;
        }
    }
    while (runs->len > 0)
        drop_first_run(runs);
    return true;
}
