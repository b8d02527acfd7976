/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/sheet.h"

#include "decode/base/colour.h"
#include "decode/base/text.h"

#include <math.h>

#define TEXT_WIDTH        100U
#define MAX_FIXED         1e12 /* Six decimals more would not fit 64 bits. */
#define TEXT_GAP          2U
#define MEASURED_ROWS     10000U /* The first rows set the widths of the labels. */
#define PREFETCH_DISTANCE 8U
#define DETAIL_INDENT     4U
#define LAST_COLUMN_WIDTH 24U /* What the other labels try to leave for the last. */

struct printer {
    struct output *output;
    const struct sheet *sheet;
    enum output_format format;
    size_t indent;
    char **titles; /* Of the numbers, escaped. */
    unsigned *number_widths;
    size_t label_widths[SHEET_MAX_LABELS];
};

static struct spelling cell(const struct printer *printer, uint32_t row, size_t place)
{
    return printer->sheet->label(printer->sheet->data, row, place, printer->format);
}

static void print_number(const struct printer *printer, uint32_t row, size_t place)
{
    static const char *const absent[] = {
        [OUTPUT_TEXT] = "-", [OUTPUT_JSON] = "null", [OUTPUT_CSV] = ""};
    const struct sheet *sheet = printer->sheet;
    const enum number_style style = sheet->numbers[place].style;
    const double value = sheet->number(sheet->data, row, place);
    const unsigned width = printer->number_widths[place];

    if (isnan(value)) {
        output_spaces(printer->output, width ? width - 1 : 0);
        output_text(printer->output, absent[printer->format]);
    } else if (style == NUMBER_WHOLE && !width && value < 0x1p63) {
        output_number(printer->output, (int64_t)value);
    } else if (style == NUMBER_WHOLE) {
        output_fixed(printer->output, value < 0x1p64 ? (uint64_t)value : UINT64_MAX, 0, width);
    } else if (printer->format != OUTPUT_TEXT && fabs(value) < MAX_FIXED) {
        if (value < 0)
            output_text(printer->output, "-");
        output_fixed(printer->output, llrint(fabs(value) * 1e6), 6, 0);
    } else if (printer->format != OUTPUT_TEXT) {
        output_printf(printer->output, "%.0f", value);
    } else if (style == NUMBER_CHANGE_PERCENT) {
        output_printf(printer->output, "%+*.1f%%", (int)width - 1, value);
    } else if (style == NUMBER_CHANGE || value >= MAX_FIXED) {
        output_printf(printer->output, style == NUMBER_CHANGE ? "%+*.2f" : "%*.2f", width, value);
    } else {
        const bool is_share = printer->output->has_colour && place == 0 && style == NUMBER_PERCENT;
        const enum colour colour = is_share ? colour_of_percent(value) : COLOUR_NONE;

        colour_begin(printer->output, colour);
        output_fixed(printer->output, llrint(value * 1e2), 2, width - (style == NUMBER_PERCENT));
        output_text(printer->output, style == NUMBER_PERCENT ? "%" : "");
        colour_end(printer->output, colour);
    }
}

/* Returns the width of the numbers, with the gap after them. */
static size_t lay_out_numbers(struct printer *printer)
{
    size_t width = printer->indent;

    for (size_t i = 0; i < printer->sheet->number_count; i++) {
        const struct number_column *column = &printer->sheet->numbers[i];
        const bool is_bare = column->style == NUMBER_WHOLE || column->style == NUMBER_FRACTION;
        const size_t digits =
            snprintf(nullptr, 0, "%.*f", column->style == NUMBER_WHOLE ? 0 : 2, column->widest);

        printer->number_widths[i] = MAX(text_width(printer->titles[i]), digits + !is_bare);
        width += printer->number_widths[i] + TEXT_GAP;
    }
    return width;
}

/*
 * Each label is as wide as its longest name, and the widest give way until the
 * line fits. Names are never cut: one that is too long shifts its own row only.
 */
static void lay_out_labels(struct printer *printer, size_t room)
{
    const struct sheet *sheet = printer->sheet;
    const size_t last = sheet->label_count - 1;
    size_t *widths = printer->label_widths;
    size_t used = last * TEXT_GAP;

    for (size_t i = 0; i <= last; i++) {
        const size_t limit = i == last ? LAST_COLUMN_WIDTH : room;

        widths[i] = strlen(sheet->labels[i]);
        for (uint32_t n = 0; n < MIN(sheet->row_count, MEASURED_ROWS) && widths[i] < limit; n++) {
            const size_t width = cell(printer, sheet->rows[n], i).width;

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

static void print_text_cells(const struct printer *printer, const struct spelling *cells,
                             size_t count)
{
    size_t column = 0; /* Where the cell ought to start. */
    size_t reached = 0;

    for (size_t i = 0; i < count; i++) {
        const size_t padding = column > reached ? column - reached : 0;
        const bool is_mode =
            printer->output->has_colour && g_str_equal(printer->sheet->labels[i], "mode");
        const enum colour colour =
            is_mode ? colour_of_mode(cells[i].text, cells[i].bytes) : COLOUR_NONE;

        output_spaces(printer->output, padding + TEXT_GAP);
        colour_begin(printer->output, colour);
        output_bytes(printer->output, cells[i].text, cells[i].bytes);
        colour_end(printer->output, colour);
        reached += padding + cells[i].width;
        column += printer->label_widths[i];
    }
}

static void print_text_head(struct printer *printer)
{
    const struct sheet *sheet = printer->sheet;
    const size_t used = lay_out_numbers(printer);
    struct spelling titles[SHEET_MAX_LABELS];

    lay_out_labels(printer, MAX(TEXT_WIDTH, used + LAST_COLUMN_WIDTH) - used);
    colour_begin(printer->output, COLOUR_HEADING);
    for (size_t i = 0; i < sheet->number_count; i++) {
        output_spaces(printer->output, (i ? TEXT_GAP : printer->indent) +
                                           printer->number_widths[i] -
                                           text_width(printer->titles[i]));
        output_text(printer->output, printer->titles[i]);
    }
    for (size_t i = 0; i < sheet->label_count; i++)
        titles[i] =
            (struct spelling){sheet->labels[i], strlen(sheet->labels[i]), strlen(sheet->labels[i])};
    print_text_cells(printer, titles, sheet->label_count);
    colour_end(printer->output, COLOUR_HEADING);
    output_text(printer->output, "\n");
}

static void print_text_row(const struct printer *printer, uint32_t row)
{
    const size_t count = printer->sheet->label_count;
    struct spelling cells[SHEET_MAX_LABELS];

    for (size_t i = 0; i < printer->sheet->number_count; i++) {
        output_spaces(printer->output, i ? TEXT_GAP : printer->indent);
        print_number(printer, row, i);
    }
    for (size_t i = 0; i < count; i++)
        cells[i] = cell(printer, row, i);
    print_text_cells(printer, cells, count);
    output_text(printer->output, "\n");
}

static void print_csv_head(const struct printer *printer, const char *prefix)
{
    for (size_t i = 0; i < printer->sheet->label_count; i++)
        output_printf(printer->output, "%s%s%s", i ? "," : "", prefix, printer->sheet->labels[i]);
    for (size_t i = 0; i < printer->sheet->number_count; i++)
        output_printf(printer->output, ",%s%s", prefix, printer->titles[i]);
}

/* A row of CSV, or the members of a row of JSON. */
static void print_fields(const struct printer *printer, uint32_t row)
{
    const bool is_json = printer->format == OUTPUT_JSON;

    for (size_t i = 0; i < printer->sheet->label_count; i++) {
        const struct spelling value = cell(printer, row, i);

        output_text(printer->output, i ? "," : "");
        if (is_json) {
            output_text(printer->output, "\"");
            output_text(printer->output, printer->sheet->labels[i]);
            output_text(printer->output, "\":");
        }
        output_bytes(printer->output, value.text, value.bytes);
    }
    for (size_t i = 0; i < printer->sheet->number_count; i++) {
        output_text(printer->output, ",");
        if (is_json) {
            output_text(printer->output, printer->titles[i]);
            output_text(printer->output, ":");
        }
        print_number(printer, row, i);
    }
}

static void look_ahead(const struct sheet *sheet, uint32_t n)
{
    if (sheet->prefetch && n + PREFETCH_DISTANCE < sheet->row_count)
        sheet->prefetch(sheet->data, sheet->rows[n + PREFETCH_DISTANCE]);
}

static uint32_t first_detail(const struct sheet *sheet, uint32_t n)
{
    return n ? sheet->detail_ends[n - 1] : 0;
}

static void print_text(struct printer *printer, struct printer *inner)
{
    const struct sheet *sheet = printer->sheet;

    print_text_head(printer);
    if (inner)
        print_text_head(inner);
    for (uint32_t n = 0; n < sheet->row_count && !printer->output->write_errno; n++) {
        look_ahead(sheet, n);
        if (inner)
            output_text(printer->output, "\n");
        if (sheet->before_row)
            sheet->before_row(sheet->row_data, printer->output, sheet->rows[n]);
        print_text_row(printer, sheet->rows[n]);
        if (sheet->after_row)
            sheet->after_row(sheet->row_data, printer->output, sheet->rows[n], OUTPUT_TEXT);
        for (uint32_t i = inner ? first_detail(sheet, n) : 0; inner && i < sheet->detail_ends[n];
             i++)
            print_text_row(inner, inner->sheet->rows[i]);
    }
}

static void start_object(const struct printer *printer, uint32_t n, bool is_first)
{
    output_text(printer->output, is_first ? "\n{" : ",\n{");
    print_fields(printer, printer->sheet->rows[n]);
}

static void print_json(const struct printer *printer, const struct printer *inner)
{
    const struct sheet *sheet = printer->sheet;

    output_text(printer->output, "[");
    for (uint32_t n = 0; n < sheet->row_count && !printer->output->write_errno; n++) {
        look_ahead(sheet, n);
        start_object(printer, n, n == 0);
        if (sheet->after_row)
            sheet->after_row(sheet->row_data, printer->output, sheet->rows[n], OUTPUT_JSON);
        if (inner) {
            output_printf(printer->output, ",\"%s\":[", sheet->details_name);
            for (uint32_t i = first_detail(sheet, n); i < sheet->detail_ends[n]; i++) {
                start_object(inner, i, i == first_detail(sheet, n));
                output_text(printer->output, "}");
            }
            output_text(printer->output, "]");
        }
        output_text(printer->output, "}");
    }
    output_text(printer->output, "\n]");
}

static void print_csv(const struct printer *printer, const struct printer *inner)
{
    const struct sheet *sheet = printer->sheet;

    print_csv_head(printer, "");
    if (inner) {
        g_autofree char *prefix = g_strconcat(sheet->details_name, ".", nullptr);

        output_text(printer->output, ",");
        print_csv_head(inner, prefix);
    }
    output_text(printer->output, "\n");
    for (uint32_t n = 0; n < sheet->row_count && !printer->output->write_errno; n++) {
        const uint32_t end = inner ? sheet->detail_ends[n] : 1;

        look_ahead(sheet, n);
        for (uint32_t i = inner ? first_detail(sheet, n) : 0; i < end; i++) {
            print_fields(printer, sheet->rows[n]);
            if (inner) {
                output_text(printer->output, ",");
                print_fields(inner, inner->sheet->rows[i]);
            }
            output_text(printer->output, "\n");
        }
    }
}

static struct printer *printer_new(struct output *output, const struct sheet *sheet,
                                   enum output_format format, size_t indent)
{
    struct printer *printer = g_new(struct printer, 1);

    *printer = (struct printer){
        .output = output,
        .sheet = sheet,
        .format = format,
        .indent = indent,
        .titles = g_new0(char *, sheet->number_count + 1),
        .number_widths = g_new0(unsigned, sheet->number_count),
    };
    for (size_t i = 0; i < sheet->number_count; i++) {
        GString *title = g_string_new(nullptr);

        spell_value(title, KEY_IS_NAME,
                    (struct key_value){.known = true, .name = sheet->numbers[i].name}, format);
        printer->titles[i] = g_string_free(title, FALSE);
    }
    return printer;
}

static void printer_free(struct printer *printer)
{
    if (!printer)
        return;
    g_strfreev(printer->titles);
    g_free(printer->number_widths);
    g_free(printer);
}

void sheet_print(struct output *output, const struct sheet *sheet, enum output_format format)
{
    struct printer *printer = printer_new(output, sheet, format, 0);
    struct printer *inner =
        sheet->details ? printer_new(output, sheet->details, format, DETAIL_INDENT) : nullptr;

    if (format == OUTPUT_TEXT)
        print_text(printer, inner);
    else if (format == OUTPUT_JSON)
        print_json(printer, inner);
    else
        print_csv(printer, inner);
    printer_free(printer);
    printer_free(inner);
}
