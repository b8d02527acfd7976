/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints a report: the summary, what else belongs before the rows, and the rows. */
#pragma once

#include "decode/report/counters.h"
#include "decode/report/sheet.h"

struct page {
    const struct recording *recording;
    const struct table *table; /* The one that the summary is about. */
    const struct sheet *rows;
    const struct counters *counters; /* Or NULL, like the next. */
    const char *note;
    bool with_waiting;
};

/* Prints on stdout. With CSV, all but the rows goes to stderr as text. */
bool print_page(const struct page *page, enum output_format format, GError **error);
