/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The file under a writer: creates it safely, and appends checksummed chunks. */
#pragma once

#include "decode/base/error.h"

#include <stdint.h>

struct sink {
    char *path;
    char *old_path; /* Where the file that was in the way went, or NULL. */
    int fd;
    bool is_null_device;
    uint64_t size_bytes;
    int write_errno; /* Of the first failure. Nothing is written after it. */
};

/* Creates the file with its header. Call sink_close() whether or not this succeeds. */
bool sink_open(struct sink *sink, const char *path, GError **error);
void sink_put_chunk(struct sink *sink, uint32_t kind, const GString *payload);
/* Waits for the disk, since some file systems report a lack of room only then. */
void sink_sync(struct sink *sink);
/* Whether every write so far has worked. */
bool sink_check(const struct sink *sink, GError **error);
/* Removes the file, and puts back the one that was in the way. */
void sink_undo(struct sink *sink);
void sink_close(struct sink *sink);
