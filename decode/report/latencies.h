/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How often each row met each latency. The hardware's latencies have 16 bits, so
 * percentiles are exact, and memory follows the distinct latencies of each row.
 * Row 0 stands for all rows together.
 */
#pragma once

#include "decode/recording/batch.h"

#define LATENCY_MAX_CYCLES UINT16_MAX

struct latencies *latencies_new(void);
/* Notes sample indices[i], if it has a latency, for row rows[i]. */
void latencies_add(struct latencies *latencies, const struct batch *batch, const uint32_t *indices,
                   uint32_t count, const uint32_t *rows);
/* Comes after the last latencies_add() and before any question. */
void latencies_seal(struct latencies *latencies, uint32_t row_count);

/* Starts the cache miss of a question that is soon to come. */
void latencies_prefetch(const struct latencies *latencies, uint32_t row);
/* Both ends are included. */
uint64_t latencies_count(const struct latencies *latencies, uint32_t row, uint32_t low_cycles,
                         uint32_t high_cycles);
/* The least latency that `percent` of the row's do not exceed, or NAN if it has none. */
double latencies_percentile(const struct latencies *latencies, uint32_t row, double percent);

/* Accepts NULL. */
void latencies_free(struct latencies *latencies);
