/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints a table, with its summary, in any format. */
#pragma once

#include "decode/report/table.h"

/* Prints the `row_limit` heaviest rows on stdout. With CSV, the summary goes to stderr. */
bool print_table(const struct recording *recording, const struct table *table,
                 enum output_format format, uint32_t row_limit, GError **error);
