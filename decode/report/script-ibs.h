/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `script` adds for an IBS sample: its keys and its valid fields. */
#pragma once

#include "decode/report/dictionary.h"

/* Those that script_add_ibs() reads. */
uint32_t script_ibs_columns(void);

/* A line of text, or JSON members that each follow a comma. `dictionaries` is by key. */
void script_add_ibs(GString *out, const struct recording *recording,
                    struct dictionary *const *dictionaries, const struct batch *batch,
                    uint32_t index, enum output_format format);
