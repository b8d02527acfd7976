/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints contended cache lines, each with its readers and writers. */
#pragma once

#include "decode/report/contention.h"

/* `more_keys` are those that the contention was built with. */
bool c2c_print(const struct recording *recording, const struct contention *contention,
               const struct key_list *more_keys, enum output_format format, uint32_t line_limit,
               GError **error);
