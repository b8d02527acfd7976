/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The columns of each level: their headings, their text, and how they sort. */
#pragma once

#include "decode/top/rows.h"

#define LEVEL_MAX_COLUMNS 8

enum cell {
    CELL_WEIGHT,
    CELL_MODE_WEIGHT,
    CELL_WAITING,
    CELL_SHARE, /* Of the level's total. */
    CELL_SAMPLES,
    CELL_KEY, /* From here on, cells are names and not figures. */
    CELL_TASK,
    CELL_ADDRESS,
    CELL_INSTRUCTION,
    CELL_BAR, /* Has no text. */
};

struct top_column {
    const char *heading; /* NULL ends a level's list. */
    enum cell cell;
    enum mode mode;     /* For CELL_MODE_WEIGHT. */
    enum key_index key; /* For CELL_KEY. */
    unsigned width;     /* At least. */
    unsigned stretch;   /* Its part of the width that is left over. */
    bool is_right;      /* Aligned. */
    bool sorts;
};

extern const struct top_column level_columns[LEVEL_COUNT][LEVEL_MAX_COLUMNS + 1];

/* What turns weights into percent. */
struct scale {
    double percent_per_weight;
    uint64_t total_weight;
};

/* Text that is safe for a terminal, for g_free(). */
char *column_text(const struct top_column *column, const struct row *row, struct scale scale);
/* Figures sort from the largest, and names from the first. */
int column_compare(const struct top_column *column, const struct row *a, const struct row *b);

/* What a row is called on the way to the levels below it, for g_free(). */
char *row_title(const struct row *row);
