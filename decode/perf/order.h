/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Puts records in time order. perf empties one CPU's ring after another, so
 * when a round ends, nothing can still come that is older than the newest record
 * of the round before. Two rounds are held at a time.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/* A round that grows past this is ended early, which bounds memory. */
#define ORDER_MAX_ROUND_BYTES (256U << 20)

struct order;

typedef void order_deliver(void *data, const uint8_t *record);

struct order *order_new(order_deliver *deliver, void *data);
void order_free(struct order *order);

/* The record is copied, cut to `size`. Those of equal time keep their order. */
void order_add(struct order *order, uint64_t time_ns, const uint8_t *record, uint16_t size);
void order_end_round(struct order *order);
/* Delivers all that is held. */
void order_flush(struct order *order);
