/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The samples and losses that an export takes, in time order. */
#pragma once

#include "decode/export/export.h"

/* `visit` gets the columns in `columns`, and the time. */
bool export_walk(const struct export_source *source, uint32_t columns,
                 void (*visit)(void *data, const struct batch *batch, uint32_t index), void *data,
                 GError **error);

/* Of struct loss. Only the filters of time and CPU can judge a loss. */
GArray *export_losses(const struct export_source *source);

/* The part of the recording that the filter of time leaves, on the samples' clock. */
void export_span(const struct export_source *source, uint64_t *first_ns, uint64_t *last_ns);
