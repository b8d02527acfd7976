/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Call trees: for each heavy row of a table, the stacks of its samples, merged. */
#pragma once

#include "decode/base/output.h"
#include "decode/report/table.h"

enum tree_order {
    TREE_NONE,
    TREE_CALLER, /* Callers come before what they call. */
    TREE_CALLEE,
};

struct tree_request {
    enum tree_order order;
    double min_percent; /* Of the table's total. Lighter branches are left out. */
};

/* Takes the words of perf's -g, such as "graph,0.5,caller"; or NULL for the defaults. */
bool tree_parse_request(struct tree_request *request, const char *text, GError **error);

/* For the first `row_count` rows of a table with stacks. Borrows the table and the recording. */
struct forest *forest_new(const struct recording *recording, const struct table *table,
                          uint32_t row_count, struct tree_request request);
/* A sheet's after_row, whose data is a forest: lines of text, or the JSON member "tree". */
void forest_print(void *data, struct output *output, uint32_t row, enum output_format format);
/* Accepts NULL. */
void forest_free(struct forest *forest);
