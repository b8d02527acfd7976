/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of `script` that only IBS samples have. */
#pragma once

#include "decode/base/output.h"
#include "decode/report/dictionary.h"

uint32_t script_ibs_columns(void);

/* Borrows the dictionaries, one for each key. g_free() it. */
struct script_ibs *script_ibs_new(const struct recording *recording,
                                  struct dictionary *const *dictionaries,
                                  enum output_format format);

/* A line of text, or JSON members that each follow a comma. */
void script_ibs_print(struct script_ibs *script, struct output *output, const struct batch *batch,
                      uint32_t index);
