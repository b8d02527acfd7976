/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints samples one by one, in time order. */
#pragma once

#include "decode/report/dictionary.h"
#include "decode/report/filter.h"

#define SCRIPT_ALL_EVENTS UINT32_MAX

/* The recording must have been opened with stacks. The format is text or JSON. */
bool script_print(struct recording *recording, const struct filter *filter, uint32_t event_index,
                  enum output_format format, GError **error);
