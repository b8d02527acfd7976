/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A view is a table with a choice of figures: what `report`, `ibs` and `mem` show. */
#pragma once

#include "decode/report/figure.h"
#include "decode/report/sheet.h"
#include "decode/report/table.h"

#define VIEW_ALL_METRICS "all"

enum view_kind {
    VIEW_REPORT,
    VIEW_IBS_OP,
    VIEW_IBS_FETCH,
    VIEW_MEM,
};

/* All but the first two members may be left zero. */
struct view_request {
    enum view_kind kind;
    uint32_t event_index;
    const struct filter *filter;
    struct key_list keys;
    const char *metrics; /* A comma list, or VIEW_ALL_METRICS. */
    const char *by;      /* The metric to order by. */
    bool with_children;
    enum output_format format; /* Picks the default keys and metrics. */
    bool with_stacks;          /* Keeps them in the table. */
    bool is_for_comparing;     /* Keeps the grouping, and adds no key for hosts. */
};

struct view {
    struct table *table;
    const struct figure *by; /* What the rows are ordered by, or NULL for the period. */
    size_t first_metric;     /* The place among the sheet's numbers after those of any view. */

    /* Private. */
    GArray *figures, *columns;
};

typedef struct view View; /* For g_autoptr(). */

/* Finds the first event of an IBS unit, or says how to record one. */
bool view_find_event(const struct recording *recording, enum event_kind unit, uint32_t *event_index,
                     GError **error);
const char *view_default_keys(enum view_kind kind, enum output_format format);
/* Prints the names of a kind's metrics, with their meanings. */
void view_list_metrics(struct output *output, enum view_kind kind);

struct view *view_build(struct recording *recording, const struct view_request *request,
                        GError **error);
/* A row's value of one of the view's metrics, or NAN. */
double view_metric(const struct view *view, uint32_t row, const char *name);
/* The first `row_limit` rows. The sheet borrows the view. */
struct sheet view_sheet(const struct view *view, uint32_t row_limit);

/* Accepts NULL. */
void view_free(struct view *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(View, view_free)
