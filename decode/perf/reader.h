/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The container: a file or a pipe, compressed or not. A reader fills in the
 * header and hands out the kernel's records in the order of the input.
 */
#pragma once

#include "decode/base/error.h"
#include "decode/perf/header.h"

#include <zstd.h>

/* Bytes that have arrived and are not yet taken. */
struct perf_window {
    uint8_t *bytes;
    size_t start, end;
};

struct perf_reader {
    const char *name;
    struct perf_header *header;
    GError *damage;  /* The first that was found, with its offset. */
    bool was_killed; /* perf did not finish the file. */
    bool has_aux_traces;

    /* Private. */
    int fd;
    bool is_pipe;
    uint64_t record_offset, next_offset, end_offset;
    struct perf_window stored, unpacked;
    ZSTD_DStream *zstd;
    ZSTD_inBuffer packed;
    bool is_unpacking;
    int64_t unpacking_room_bytes;
};

/* The last record of each pass that perf makes over the kernel's rings. */
#define PERF_RECORD_FINISHED_ROUND 68

/* Borrows `fd` and `name`. Call perf_reader_clear() even after a failure. */
bool perf_reader_open(struct perf_reader *reader, int fd, const char *name, GError **error);
void perf_reader_clear(struct perf_reader *reader);

/* A whole record, borrowed until the next call; or NULL at the end or at damage. */
const uint8_t *perf_reader_next(struct perf_reader *reader, struct perf_event_header *start);

/* That many bytes of the last record are dropped, so they do not count as unpacked. */
void perf_reader_waive(struct perf_reader *reader, size_t bytes);

/* Notes damage in the last record. Returns false. */
bool perf_reader_fail(struct perf_reader *reader, const char *fault);

/* Private: reads what surrounds a file's records, and says where those are. */
bool perf_reader_read_sections(struct perf_reader *reader, GError **error);
