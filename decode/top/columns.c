/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/top/columns.h"

#include "decode/base/text.h"
#include "decode/report/dictionary.h"

#include <inttypes.h>
#include <math.h>

#define TOTAL_TEXT "[all]"

#define FIGURE(heading, ...) {heading, __VA_ARGS__, .width = 7, .is_right = true}
#define TOTAL_COLUMN         FIGURE("TOTAL%", CELL_WEIGHT, .sorts = true)
#define MODE_COLUMNS                                                                               \
    FIGURE("USER", CELL_MODE_WEIGHT, MODE_USER, .sorts = true),                                    \
        FIGURE("KERNEL", CELL_MODE_WEIGHT, MODE_KERNEL, .sorts = true),                            \
        FIGURE("XEN", CELL_MODE_WEIGHT, MODE_XEN, .sorts = true)
#define SHARE_COLUMNS FIGURE("SHARE%", CELL_SHARE), FIGURE("SAMPLES", CELL_SAMPLES)

const struct top_column level_columns[LEVEL_COUNT][LEVEL_MAX_COLUMNS + 1] = {
    [LEVEL_DOMAINS] =
        {
            TOTAL_COLUMN,
            MODE_COLUMNS,
            FIGURE("WAIT", CELL_WAITING, .sorts = true),
            {"DOMAIN", CELL_KEY, .key = KEY_DOMAIN, .width = 20, .stretch = 1, .sorts = true},
            {"", CELL_BAR, .stretch = 2},
        },
    [LEVEL_TASKS] =
        {
            TOTAL_COLUMN,
            MODE_COLUMNS,
            FIGURE("PID", CELL_KEY, .key = KEY_PID, .sorts = true),
            {"TASK", CELL_TASK, .width = 16, .stretch = 1, .sorts = true},
            {"DOMAIN", CELL_KEY, .key = KEY_DOMAIN, .width = 8, .stretch = 1, .sorts = true},
        },
    [LEVEL_FUNCTIONS] =
        {
            TOTAL_COLUMN,
            SHARE_COLUMNS,
            {"MODE", CELL_KEY, .key = KEY_MODE, .width = 6, .sorts = true},
            {"FUNCTION", CELL_KEY, .key = KEY_SYM, .width = 16, .stretch = 3, .sorts = true},
            {"IMAGE", CELL_KEY, .key = KEY_DSO, .width = 10, .stretch = 1, .sorts = true},
        },
    [LEVEL_INSTRUCTIONS] =
        {
            TOTAL_COLUMN,
            SHARE_COLUMNS,
            {"ADDRESS", CELL_ADDRESS, .width = 16, .is_right = true, .sorts = true},
            {"INSTRUCTION", CELL_INSTRUCTION, .width = 16, .stretch = 1},
        },
};

static char *spell(const struct row *row, enum key_index key)
{
    GString *text = g_string_new(nullptr);

    spell_value(text, all_keys[key].type, row_value(row, key), OUTPUT_TEXT);
    return g_string_free(text, FALSE);
}

static char *spell_task(const struct row *row)
{
    const struct key_value root = row_value(row, KEY_ROOT);

    return root.known && !row_value(row, KEY_COMM).known
               ? g_strdup_printf("root 0x%" PRIx64, root.number)
               : spell(row, KEY_COMM);
}

/* Beside its text, an instruction needs no name: the title has it. */
static char *spell_instruction(const struct row *row)
{
    g_autofree char *text = row->text ? text_printable(row->text) : nullptr;

    return text ? g_strdup_printf("+0x%-4" PRIx64 " %s", row_value(row, KEY_SYMOFF).number, text)
                : spell(row, KEY_SYMOFF);
}

static double figure_of(const struct top_column *column, const struct row *row)
{
    switch (column->cell) {
    case CELL_MODE_WEIGHT:
        return (double)row->mode_weights[column->mode];
    case CELL_WAITING:
        return row->waiting_cpus;
    case CELL_SAMPLES:
        return (double)row->samples;
    default:
        return (double)row->weight;
    }
}

static char *spell_figure(const struct top_column *column, const struct row *row,
                          struct scale scale)
{
    const double figure = figure_of(column, row);
    const double percent = column->cell == CELL_WAITING ? 100 * figure
                           : column->cell == CELL_SHARE
                               ? 100 * figure / (double)MAX(scale.total_weight, 1)
                               : figure * scale.percent_per_weight;

    if (row->level == LEVEL_INSTRUCTIONS && row->samples == 0)
        return g_strdup("");
    if (column->cell == CELL_SAMPLES)
        return row->samples < 10000000 ? g_strdup_printf("%" PRIu64, row->samples)
                                       : g_strdup_printf("%.0fM", figure / 1e6);
    if (isnan(percent))
        return g_strdup("-");
    return g_strdup_printf("%.*f", percent < 99999 ? 1 : 0, percent);
}

char *column_text(const struct top_column *column, const struct row *row, struct scale scale)
{
    if (column->cell < CELL_KEY)
        return spell_figure(column, row, scale);
    if (column->cell == CELL_BAR)
        return g_strdup("");
    /* The total's name stands in the first column that is wide. */
    if (row->is_total)
        return g_strdup(column->stretch && !column[-1].stretch ? TOTAL_TEXT : "");
    switch (column->cell) {
    case CELL_TASK:
        return spell_task(row);
    case CELL_ADDRESS:
        return row->address.known ? g_strdup_printf("%" PRIx64, row->address.number)
                                  : g_strdup("-");
    case CELL_INSTRUCTION:
        return spell_instruction(row);
    default:
        return column->stretch || row_value(row, column->key).known ? spell(row, column->key)
                                                                    : g_strdup("-");
    }
}

static int compare_values(struct key_value a, struct key_value b)
{
    const int by_name = g_strcmp0(a.name, b.name);

    if (a.known != b.known)
        return a.known ? -1 : 1;
    return by_name ? by_name : (a.number > b.number) - (a.number < b.number);
}

static int compare_figures(double a, double b)
{
    return (a < b) - (a > b);
}

int column_compare(const struct top_column *column, const struct row *a, const struct row *b)
{
    const enum key_index key = column->cell == CELL_TASK      ? KEY_COMM
                               : column->cell == CELL_ADDRESS ? KEY_SYMOFF
                                                              : column->key;
    int order = column->cell < CELL_KEY
                    ? compare_figures(figure_of(column, a), figure_of(column, b))
                    : compare_values(row_value(a, key), row_value(b, key));

    if (!order)
        order = compare_figures((double)a->weight, (double)b->weight);
    /* Equal rows must not swap places at each refresh. */
    for (size_t i = 0; !order && i < ROW_MAX_KEYS; i++)
        order = compare_values(a->values[i], b->values[i]);
    return order;
}

char *row_title(const struct row *row)
{
    if (row->is_total)
        return g_strdup(TOTAL_TEXT);
    if (row->level != LEVEL_TASKS)
        return spell(row, row->level == LEVEL_DOMAINS ? KEY_DOMAIN : KEY_SYM);

    g_autofree char *task = spell_task(row);
    const struct key_value pid = row_value(row, KEY_PID);

    return pid.known ? g_strdup_printf("%s %" PRIu64, task, pid.number) : g_steal_pointer(&task);
}
