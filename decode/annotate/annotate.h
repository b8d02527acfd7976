/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints the functions of the samples that pass a filter, instruction by instruction. */
#pragma once

#include "decode/lookup/lookup.h"
#include "decode/report/view.h"

/* The request's event, filter, metrics and format count; the format is text or JSON. */
bool annotate_print(struct lookup *lookup, struct view_request request, GError **error);
