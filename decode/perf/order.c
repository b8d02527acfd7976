/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/perf/order.h"

#include <linux/perf_event.h>
#include <string.h>

struct entry {
    uint64_t time_ns;
    size_t position; /* In its round's bytes. */
};

struct round {
    GString *bytes;
    GArray *entries;
    guint delivered;
    bool is_unsorted;
    uint64_t last_ns;
};

struct order {
    order_deliver *deliver;
    void *data;
    struct round current, previous;
};

static struct round round_new(void)
{
    return (struct round){
        .bytes = g_string_new(NULL),
        .entries = g_array_new(FALSE, FALSE, sizeof(struct entry)),
    };
}

static void round_clear(struct round *round)
{
    g_string_free(round->bytes, TRUE);
    g_array_unref(round->entries);
}

struct order *order_new(order_deliver *deliver, void *data)
{
    struct order *order = g_new(struct order, 1);

    *order = (struct order){deliver, data, round_new(), round_new()};
    return order;
}

void order_free(struct order *order)
{
    round_clear(&order->current);
    round_clear(&order->previous);
    g_free(order);
}

void order_add(struct order *order, uint64_t time_ns, const uint8_t *record, uint16_t size)
{
    struct round *round = &order->current;
    const struct entry entry = {time_ns, round->bytes->len};

    round->is_unsorted |= time_ns < round->last_ns;
    round->last_ns = time_ns;
    g_array_append_val(round->entries, entry);
    g_string_append_len(round->bytes, (const char *)record, size);
    memcpy(round->bytes->str + entry.position + offsetof(struct perf_event_header, size), &size,
           sizeof(size));
    if (round->bytes->len > ORDER_MAX_ROUND_BYTES)
        order_end_round(order);
}

static int compare_times(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;

    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static const struct entry *next_of(const struct round *round)
{
    return round->delivered < round->entries->len
               ? &g_array_index(round->entries, struct entry, round->delivered)
               : NULL;
}

void order_end_round(struct order *order)
{
    /* GLib's sort is stable. */
    if (order->current.is_unsorted)
        g_array_sort(order->current.entries, compare_times);

    for (const struct entry *old; (old = next_of(&order->previous));) {
        const struct entry *new = next_of(&order->current);
        const bool takes_new = new &&new->time_ns < old->time_ns;
        struct round *round = takes_new ? &order->current : &order->previous;

        round->delivered++;
        order->deliver(order->data,
                       (const uint8_t *)round->bytes->str + (takes_new ? new : old)->position);
    }

    const struct round emptied = {
        .bytes = g_string_truncate(order->previous.bytes, 0),
        .entries = g_array_set_size(order->previous.entries, 0),
    };

    order->previous = order->current;
    order->current = emptied;
}

void order_flush(struct order *order)
{
    order_end_round(order);
    order_end_round(order);
}
