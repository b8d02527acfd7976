/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The file under a writer: it appends checksummed chunks. */
#pragma once

#include "decode/base/error.h"

#include <stdint.h>

struct sink {
    char *path;
    int fd;
    uint64_t size_bytes;
    int write_errno; /* Of the first failure. Nothing is written after it. */
};

/* Takes `fd`, and writes the file's header. `path` is for messages. */
void sink_open(struct sink *sink, int fd, const char *path);
void sink_put_chunk(struct sink *sink, uint32_t kind, const GString *payload);
/* Waits for the disk, since some file systems report a lack of room only then. */
void sink_sync(struct sink *sink);
/* Whether every write so far has worked. */
bool sink_check(const struct sink *sink, GError **error);
void sink_close(struct sink *sink);
