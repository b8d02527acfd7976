/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What every report opens with: where the samples are from, what became of them, their cost. */
#pragma once

#include "decode/base/output.h"
#include "decode/report/table.h"

/* Lines that start with '#'. */
void summary_print_text(struct output *output, const struct recording *recording,
                        const struct table *table);
/* Members of an object, each followed by a comma. */
void summary_print_json(struct output *output, const struct recording *recording,
                        const struct table *table);
