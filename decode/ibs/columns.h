/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Works out a batch's derived columns from its IBS registers. */
#pragma once

#include "decode/recording/batch.h"

/* In an address column. No linear address is this one, which is not canonical, and no machine's. */
#define IBS_NO_ADDRESS (1ULL << 63)

#define CACHE_LINE_BYTES 64U

uint64_t ibs_host_traits(const struct host *host);

/* Borrows `host`. Free it with g_free(). */
struct ibs_deriver *ibs_deriver_new(const struct host *host);

/* The stored columns that the derived ones among `columns` are made from. */
uint32_t ibs_source_columns(enum event_kind kind, uint32_t columns);

/* For other events than IBS ones, every derived value is "not known". */
void ibs_derive(struct ibs_deriver *deriver, enum event_kind kind, uint32_t columns,
                struct batch *batch);
