/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/print.h"

#include "decode/report/summary.h"

#include <inttypes.h>
#include <math.h>

#define TEXT_WIDTH        100U
#define TEXT_GAP          2U
#define LAST_COLUMN_WIDTH 24U /* What the other keys try to leave for the last. */
#define MAX_FIGURES       4

/* A column of numbers. Lists of them end with one that has no name. */
struct figure {
    const char *name;
    bool is_percent;
    const uint64_t *(*sums)(const struct table *table, uint32_t row);
};

/* Both are by whether the table has children. */
static const struct figure text_figures[2][MAX_FIGURES + 1] = {
    {{"percent", true, table_sums}, {"samples", false, table_sums}},
    {{"children", true, table_sums}, {"self", true, table_self}, {"samples", false, table_sums}},
};

static const struct figure field_figures[2][MAX_FIGURES + 1] = {
    {{"samples", false, table_sums}, {"percent", true, table_sums}},
    {{"samples", false, table_sums},
     {"percent", true, table_sums},
     {"self_samples", false, table_self},
     {"self_percent", true, table_self}},
};

struct printer {
    struct output *output;
    const struct table *table;
    const struct key_list *keys;
    const struct figure *figures;
    enum output_format format;
    uint32_t row_count;
    unsigned figure_widths[MAX_FIGURES];
    size_t key_widths[KEY_COUNT];
};

static struct spelling cell(const struct printer *printer, uint32_t row, size_t key_place)
{
    return grouping_spell(printer->table->grouping, row, key_place, printer->format);
}

static void print_figure(const struct printer *printer, uint32_t row, size_t place)
{
    const struct figure *figure = &printer->figures[place];
    const uint64_t *sums = figure->sums(printer->table, row);
    const unsigned width = printer->figure_widths[place];

    if (!figure->is_percent) {
        output_fixed(printer->output, sums[METRIC_SAMPLES], 0, width);
        return;
    }

    const double percent = 100 * table_share(printer->table, sums);

    if (printer->format == OUTPUT_TEXT) {
        output_fixed(printer->output, llrint(percent * 1e2), 2, width - 1);
        output_text(printer->output, "%");
    } else {
        output_fixed(printer->output, llrint(percent * 1e6), 6, 0);
    }
}

/* Returns the width of the figures, with the gap after them. */
static size_t lay_out_figures(struct printer *printer)
{
    char total[sizeof("18446744073709551615")];
    const size_t count_width =
        g_snprintf(total, sizeof(total), "%" PRIu64, printer->table->totals[METRIC_SAMPLES]);
    size_t width = 0;

    for (size_t i = 0; printer->figures[i].name; i++) {
        const struct figure *figure = &printer->figures[i];

        printer->figure_widths[i] =
            MAX(strlen(figure->name), figure->is_percent ? strlen("100.00%") : count_width);
        width += printer->figure_widths[i] + TEXT_GAP;
    }
    return width;
}

/*
 * Each key is as wide as its longest name, and the widest give way until the
 * line fits. Names are never cut: one that is too long shifts its own row only.
 */
static void lay_out_keys(struct printer *printer, size_t room)
{
    const size_t last = printer->keys->count - 1;
    size_t *widths = printer->key_widths;
    size_t used = last * TEXT_GAP;

    for (size_t i = 0; i <= last; i++) {
        const size_t limit = i == last ? LAST_COLUMN_WIDTH : room;

        widths[i] = strlen(printer->keys->keys[i]->name);
        for (uint32_t row = 1; row <= printer->row_count && widths[i] < limit; row++) {
            /* When all rows are shown, their own order is kinder to the cache. */
            const uint32_t shown = printer->row_count < printer->table->row_count
                                       ? printer->table->order[row - 1]
                                       : row;
            const size_t width = cell(printer, shown, i).width;

            widths[i] = CLAMP(width, widths[i], limit);
        }
        used += widths[i];
    }
    for (; used > room; used--) {
        size_t widest = 0;

        for (size_t i = 1; i < last; i++)
            widest = widths[i] > widths[widest] ? i : widest;
        if (widths[widest] <= strlen(KEY_UNKNOWN_TEXT))
            break;
        widths[widest]--;
    }
}

static void print_text_cells(const struct printer *printer, const struct spelling *cells)
{
    size_t column = 0; /* Where the cell ought to start. */
    size_t reached = 0;

    for (size_t i = 0; i < printer->keys->count; i++) {
        const size_t padding = column > reached ? column - reached : 0;

        output_spaces(printer->output, padding + TEXT_GAP);
        output_bytes(printer->output, cells[i].text, cells[i].bytes);
        reached += padding + cells[i].width;
        column += printer->key_widths[i];
    }
    output_text(printer->output, "\n");
}

static void print_text_head(struct printer *printer)
{
    struct spelling titles[KEY_COUNT];

    lay_out_keys(printer, TEXT_WIDTH - lay_out_figures(printer));
    output_text(printer->output, "\n");
    for (size_t i = 0; printer->figures[i].name; i++)
        output_printf(printer->output, "%*s", (int)(printer->figure_widths[i] + (i ? TEXT_GAP : 0)),
                      printer->figures[i].name);
    for (size_t i = 0; i < printer->keys->count; i++) {
        const char *name = printer->keys->keys[i]->name;

        titles[i] = (struct spelling){name, strlen(name), strlen(name)};
    }
    print_text_cells(printer, titles);
}

static void print_text_row(const struct printer *printer, uint32_t row)
{
    struct spelling cells[KEY_COUNT];

    for (size_t i = 0; printer->figures[i].name; i++) {
        output_spaces(printer->output, i ? TEXT_GAP : 0);
        print_figure(printer, row, i);
    }
    for (size_t i = 0; i < printer->keys->count; i++)
        cells[i] = cell(printer, row, i);
    print_text_cells(printer, cells);
}

static void print_csv_head(const struct printer *printer)
{
    for (size_t i = 0; i < printer->keys->count; i++)
        output_printf(printer->output, "%s%s", i ? "," : "", printer->keys->keys[i]->name);
    for (const struct figure *figure = printer->figures; figure->name; figure++)
        output_printf(printer->output, ",%s", figure->name);
    output_text(printer->output, "\n");
}

static void start_field(const struct printer *printer, const char *name, bool is_first)
{
    if (!is_first)
        output_text(printer->output, ",");
    if (printer->format == OUTPUT_JSON) {
        output_text(printer->output, "\"");
        output_text(printer->output, name);
        output_text(printer->output, "\":");
    }
}

/* A row of CSV, or the members of a row of JSON. */
static void print_fields(const struct printer *printer, uint32_t row)
{
    for (size_t i = 0; i < printer->keys->count; i++) {
        const struct spelling value = cell(printer, row, i);

        start_field(printer, printer->keys->keys[i]->name, i == 0);
        output_bytes(printer->output, value.text, value.bytes);
    }
    for (size_t i = 0; printer->figures[i].name; i++) {
        start_field(printer, printer->figures[i].name, false);
        print_figure(printer, row, i);
    }
}

static void print_text(struct printer *printer, const struct recording *recording)
{
    summary_print_text(printer->output, recording, printer->table);
    print_text_head(printer);
    for (uint32_t i = 0; i < printer->row_count && !printer->output->write_errno; i++)
        print_text_row(printer, printer->table->order[i]);
}

static void print_json(const struct printer *printer, const struct recording *recording)
{
    output_text(printer->output, "{");
    summary_print_json(printer->output, recording, printer->table);
    output_text(printer->output, "\"rows\":[");
    for (uint32_t i = 0; i < printer->row_count; i++) {
        output_text(printer->output, i ? ",\n{" : "\n{");
        print_fields(printer, printer->table->order[i]);
        output_text(printer->output, "}");
    }
    output_text(printer->output, "\n]}\n");
}

static void print_csv(const struct printer *printer, const struct recording *recording)
{
    struct output *diagnostics = output_open(stderr);

    summary_print_text(diagnostics, recording, printer->table);
    output_close(diagnostics, NULL);
    print_csv_head(printer);
    for (uint32_t i = 0; i < printer->row_count; i++) {
        print_fields(printer, printer->table->order[i]);
        output_text(printer->output, "\n");
    }
}

bool print_table(const struct recording *recording, const struct table *table,
                 enum output_format format, uint32_t row_limit, GError **error)
{
    struct printer printer = {
        .output = output_open(stdout),
        .table = table,
        .keys = &table->query.keys,
        .figures =
            (format == OUTPUT_TEXT ? text_figures : field_figures)[table->query.with_children],
        .format = format,
        .row_count = MIN(row_limit, table->row_count),
    };

    if (format == OUTPUT_TEXT)
        print_text(&printer, recording);
    else if (format == OUTPUT_JSON)
        print_json(&printer, recording);
    else
        print_csv(&printer, recording);
    return output_close(printer.output, error);
}
