/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The frame of a perf.data file: its header, its events, its records' shape and its features. */
#pragma once

#include "decode/export/export.h"

#include <linux/perf_event.h>

/* What every record carries: samples at their start, and the others at their end. */
struct perf_stamp {
    uint32_t pid, tid;
    uint64_t time_ns;
    uint32_t cpu, reserved;
    uint64_t event_id; /* See perf_file_event_id(). */
};

struct perf_file {
    struct perf_stamp stamp; /* For the records that follow. */

    /* Private. */
    const struct export_source *source;
    FILE *stream;
    struct output *output;
    uint64_t data_offset, data_bytes, round_end_bytes;
};

static inline uint64_t perf_file_event_id(uint32_t event_index)
{
    return (uint64_t)event_index + 1;
}

void perf_file_start(struct perf_file *file, const struct export_source *source, FILE *stream);
/* A record other than a sample: `fields`, then `name` unless it is NULL, then the stamp. */
void perf_file_add(struct perf_file *file, uint32_t type, uint16_t misc, const void *fields,
                   size_t size, const char *name);
/* A record that is whole, with its header. Times must not fall. */
void perf_file_add_sample(struct perf_file *file, const void *record, size_t size);
bool perf_file_finish(struct perf_file *file, GError **error);
