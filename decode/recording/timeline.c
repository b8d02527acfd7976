/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/timeline.h"

#include "decode/base/runs.h"

/* Samples of equal time keep the order of their files and chunks. */
#define RANK_OFFSET_BITS 42

/* Its runs are samples that are in time order already, each until time goes back. */
struct open_chunk {
    struct batch batch;
    uint32_t runs_left;
};

static void close_chunk(struct open_chunk *chunk)
{
    batch_clear(&chunk->batch);
    g_free(chunk);
}

static void open_chunk(GArray *runs, struct recording *recording, const struct sample_chunk *stored,
                       uint32_t columns)
{
    struct open_chunk *chunk = g_new0(struct open_chunk, 1);

    if (!recording_read(recording, stored, columns | COLUMN_BIT(COLUMN_TIME), &chunk->batch)) {
        close_chunk(chunk);
        return;
    }

    const uint64_t *times = chunk->batch.columns[COLUMN_TIME];
    const uint64_t rank = ((uint64_t)stored->part_index << RANK_OFFSET_BITS) + stored->file_offset;

    for (uint32_t i = 0; i < stored->head.count; i++) {
        if (i == 0 || times[i] < times[i - 1]) {
            runs_add(runs, (struct run){times[i], rank, i, chunk});
            chunk->runs_left++;
        }
    }
}

static void drop_first_run(GArray *runs)
{
    struct open_chunk *chunk = runs_first(runs)->owner;

    runs_drop_first(runs);
    if (--chunk->runs_left == 0)
        close_chunk(chunk);
}

static const struct batch *batch_of(const struct run *run)
{
    return &((const struct open_chunk *)run->owner)->batch;
}

static void advance(GArray *runs)
{
    const struct run run = *runs_first(runs);
    const struct batch *batch = batch_of(&run);
    const uint64_t *times = batch->columns[COLUMN_TIME];
    const uint32_t next = run.position + 1;

    if (next < batch->head.count && times[next] >= run.time_ns)
        runs_replace_first(runs, (struct run){times[next], run.rank, next, run.owner});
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
    g_autoptr(GArray) runs = runs_new();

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
        const struct run *first = runs_first(runs);

        if (opened < chunks->len && (runs->len == 0 || next->head.first_ns <= first->time_ns)) {
            opened++;
            open_chunk(runs, recording, next, visitor->columns);
        } else if (visitor->visit(visitor->data, batch_of(first), first->position)) {
            advance(runs);
        } else {
            break;
        }
    }
    while (runs->len > 0)
        drop_first_run(runs);
    return true;
}
