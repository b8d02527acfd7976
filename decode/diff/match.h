/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pairs the rows of two tables that have the same keys, by their values. */
#pragma once

#include "decode/report/table.h"

enum side_index {
    SIDE_OLD,
    SIDE_NEW,
    SIDE_COUNT,
};

#define NO_ROW 0U

struct row_pair {
    uint32_t rows[SIDE_COUNT]; /* NO_ROW for a table that lacks it. */
};

/* Returns struct row_pair. Every row of either table is in exactly one. */
GArray *match_rows(const struct table *const tables[SIDE_COUNT]);
