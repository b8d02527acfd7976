/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "decode/diff/diff.h"

/* Prints on stdout. With CSV, all but the rows goes to stderr as text. */
bool diff_print(const struct diff *diff, enum output_format format, uint32_t row_limit,
                GError **error);

/* A row's keys as printable text, for g_free(). */
char *diff_row_name(const struct diff *diff, const struct diff_row *row);
