/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each CPU's records come as a run that is in order already, so nothing is sorted: runs are merged.
 */
#include "decode/perf/order.h"

#include "decode/base/runs.h"

#include <linux/perf_event.h>
#include <string.h>

#define FIRST_ROUND_BYTES (1U << 16)

struct entry {
    uint64_t time_ns;
    struct perf_event_header start; /* The rest of the record follows. */
} __attribute__((packed));

struct round {
    uint8_t *bytes; /* Entries. */
    size_t size_bytes, capacity_bytes;
    uint64_t last_ns;
    GArray *run_starts; /* Positions in `bytes`. */
    uint32_t runs_left;
};

struct order {
    order_deliver *deliver;
    void *data;
    struct round rounds[2];
    uint64_t round_count;
    GArray *runs; /* What is not delivered of the rounds that have ended. */
};

struct order *order_new(order_deliver *deliver, void *data)
{
    struct order *order = g_new0(struct order, 1);

    order->deliver = deliver;
    order->data = data;
    order->runs = runs_new();
    for (size_t i = 0; i < G_N_ELEMENTS(order->rounds); i++)
        order->rounds[i].run_starts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    return order;
}

void order_free(struct order *order)
{
    for (size_t i = 0; i < G_N_ELEMENTS(order->rounds); i++) {
        g_free(order->rounds[i].bytes);
        g_array_unref(order->rounds[i].run_starts);
    }
    g_array_unref(order->runs);
    g_free(order);
}

void order_add(struct order *order, uint64_t time_ns, const uint8_t *record, uint16_t size)
{
    struct round *round = &order->rounds[order->round_count % 2];
    const uint32_t position = round->size_bytes;

    if (position == 0 || time_ns < round->last_ns)
        g_array_append_val(round->run_starts, position);
    round->last_ns = time_ns;
    round->size_bytes += sizeof(time_ns) + size;
    if (round->size_bytes > round->capacity_bytes) {
        round->capacity_bytes = MAX(2 * round->size_bytes, FIRST_ROUND_BYTES);
        round->bytes = g_realloc(round->bytes, round->capacity_bytes);
    }

    struct entry *entry = (struct entry *)(round->bytes + position);

    entry->time_ns = time_ns;
    memcpy(round->bytes + position + sizeof(time_ns), record, size);
    entry->start.size = size;
    if (round->size_bytes > ORDER_MAX_ROUND_BYTES)
        order_end_round(order);
}

static const struct entry *entry_at(const struct round *round, uint32_t position)
{
    return (const struct entry *)(round->bytes + position);
}

static void deliver_first(struct order *order)
{
    struct run run = *runs_first(order->runs);
    struct round *round = run.owner;
    const struct entry *entry = entry_at(round, run.position);

    order->deliver(order->data, round->bytes + run.position + sizeof(entry->time_ns));
    run.position += sizeof(entry->time_ns) + entry->start.size;
    if (run.position < round->size_bytes && entry_at(round, run.position)->time_ns >= run.time_ns) {
        run.time_ns = entry_at(round, run.position)->time_ns;
        runs_replace_first(order->runs, run);
    } else {
        runs_drop_first(order->runs);
        round->runs_left--;
    }
}

void order_end_round(struct order *order)
{
    struct round *current = &order->rounds[order->round_count % 2];
    struct round *previous = &order->rounds[++order->round_count % 2];

    current->runs_left = current->run_starts->len;
    for (uint32_t i = 0; i < current->run_starts->len; i++) {
        const uint32_t position = g_array_index(current->run_starts, uint32_t, i);

        runs_add(order->runs, (struct run){entry_at(current, position)->time_ns, order->round_count,
                                           position, current});
    }
    g_array_set_size(current->run_starts, 0);
    while (previous->runs_left > 0)
        deliver_first(order);
    previous->size_bytes = 0;
}

void order_flush(struct order *order)
{
    order_end_round(order);
    order_end_round(order);
}
