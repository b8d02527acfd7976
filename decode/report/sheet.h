/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Rows of labels and numbers, and the one place where they become text, JSON or CSV. */
#pragma once

#include "decode/base/output.h"
#include "decode/report/dictionary.h"

#define SHEET_MAX_LABELS (KEY_COUNT + 2)

enum number_style {
    NUMBER_WHOLE,
    NUMBER_PERCENT,
    NUMBER_FRACTION,
    NUMBER_CHANGE, /* Only this and the next may be negative. Text shows their sign. */
    NUMBER_CHANGE_PERCENT,
};

struct number_column {
    const char *name; /* May be untrusted. */
    enum number_style style;
    double widest; /* A value that takes as much room as any. */
};

struct sheet {
    const void *data;
    uint32_t row_count;
    const uint32_t *rows; /* In the order of printing. */

    size_t label_count;
    const char *labels[SHEET_MAX_LABELS];
    struct spelling (*label)(const void *data, uint32_t row, size_t place,
                             enum output_format format);

    size_t number_count;
    const struct number_column *numbers;
    double (*number)(const void *data, uint32_t row, size_t place); /* NAN if there is none. */

    /* Or NULL. Starts the cache misses of a row that is soon to be printed. */
    void (*prefetch)(const void *data, uint32_t row);

    /* Or NULL. The nth row owns the details' rows up to detail_ends[n]. */
    const struct sheet *details;
    const char *details_name;
    const uint32_t *detail_ends;

    /* Each may be NULL. They print lines of text; the second also JSON members after a comma. */
    void (*before_row)(void *data, struct output *output, uint32_t row);
    void (*after_row)(void *data, struct output *output, uint32_t row, enum output_format format);
    void *row_data;
};

/* As JSON, a sheet is an array of objects. As CSV, each detail follows its row's fields. */
void sheet_print(struct output *output, const struct sheet *sheet, enum output_format format);
