/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/print.h"

#include "decode/base/text.h"
#include "decode/report/summary.h"
#include "decode/report/waiting.h"

static void print_preamble(struct output *output, const struct page *page)
{
    summary_print_text(output, page->recording, page->table);
    if (page->note)
        output_printf(output, "# Note:     %s\n", page->note);
    if (page->with_waiting)
        waiting_print(output, page->recording, page->table->query.filter, OUTPUT_TEXT);
    if (page->counters)
        counters_print(output, page->counters, OUTPUT_TEXT);
}

static void print_json(struct output *output, const struct page *page)
{
    output_text(output, "{");
    summary_print_json(output, page->recording, page->table);
    if (page->note) {
        g_autofree char *note = text_json(page->note);

        output_printf(output, "\"note\":%s,\n", note);
    }
    if (page->with_waiting)
        waiting_print(output, page->recording, page->table->query.filter, OUTPUT_JSON);
    if (page->counters)
        counters_print(output, page->counters, OUTPUT_JSON);
    output_text(output, "\"rows\":");
    sheet_print(output, page->rows, OUTPUT_JSON);
    output_text(output, "}\n");
}

bool print_page(const struct page *page, enum output_format format, GError **error)
{
    struct output *output = output_open(stdout);

    if (format == OUTPUT_JSON) {
        print_json(output, page);
        return output_close(output, error);
    }
    if (format == OUTPUT_CSV) {
        struct output *diagnostics = output_open(stderr);

        print_preamble(diagnostics, page);
        output_close(diagnostics, nullptr);
    } else {
        print_preamble(output, page);
        output_text(output, "\n");
    }
    sheet_print(output, page->rows, format);
    return output_close(output, error);
}
