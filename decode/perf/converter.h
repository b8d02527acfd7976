/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes perf's records, given in time order, as a recording. */
#pragma once

#include "decode/perf/import.h"
#include "decode/perf/record.h"

struct converter;

/* Borrows its arguments. The recording is created at the first sample, when the header is known. */
struct converter *converter_new(const struct perf_header *header,
                                const struct import_options *options, GError **error);
/* Accepts NULL. */
void converter_free(struct converter *converter);

/* Returns what keeps a record from being added, or NULL. Call it in the order of the input. */
const char *converter_check(struct converter *converter, const struct perf_record *record);

/* Whether the host is still waiting for the capability word of a first IBS sample. */
bool converter_awaits_ibs(const struct converter *converter);

/* After a failure this does nothing, and converter_finish() reports it. */
void converter_add(struct converter *converter, const struct perf_record *record);
bool converter_has_failed(const struct converter *converter);

/* With no sample, it creates no recording and leaves *is_written false. */
bool converter_finish(struct converter *converter, bool *is_written, GError **error);
