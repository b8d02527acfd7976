/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a recording's counters counted on each CPU and in each domain. */
#pragma once

#include "decode/base/output.h"
#include "decode/report/table.h"

/* NULL if the recording has no counter. */
struct counters *counters_build(struct recording *recording, const struct filter *filter);
/* Text, or the JSON member "counters" and a comma. Once for each struct counters. */
void counters_print(struct output *output, const struct counters *counters,
                    enum output_format format);
/* Accepts NULL. */
void counters_free(struct counters *counters);
