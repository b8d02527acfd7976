/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a recording's samples in the formats of other tools. */
#pragma once

#include "decode/base/output.h"
#include "decode/report/filter.h"

#define EXPORT_ALL_EVENTS UINT32_MAX

/* Starts the names of Xen's functions where a format has no other way to tell them apart. */
#define XEN_PREFIX "xen`"

/* What to export. */
struct export_source {
    struct recording *recording; /* Opened with stacks. */
    const struct filter *filter;
    uint32_t event_index; /* Only perf.data takes EXPORT_ALL_EVENTS. */
};

/* Without the gzip that readers expect around it. */
bool export_pprof(const struct export_source *source, FILE *stream, GError **error);
bool export_folded(const struct export_source *source, FILE *stream, GError **error);
bool export_firefox(const struct export_source *source, FILE *stream, GError **error);
/* The stream must be able to seek. */
bool export_perf(const struct export_source *source, FILE *stream, GError **error);
