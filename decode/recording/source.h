/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The file under a reader: tells a recording from other files, and hands out checked chunks. */
#pragma once

#include "decode/base/error.h"
#include "decode/recording/wire.h"

enum chunk_state {
    CHUNK_SOUND,
    CHUNK_CUT,         /* The file ends before the chunk does. */
    CHUNK_BAD_PAYLOAD, /* Its kind and the place of the next are still known. */
    CHUNK_BAD_HEADER,
};

struct chunk {
    enum chunk_state state;
    const char *fault; /* What is bad, in words. */
    uint32_t kind;
    uint64_t next_offset;
    struct wire_cursor payload; /* Borrowed until the next source_chunk(). */
};

struct source *source_open(const char *path, GError **error);
/* As it was on opening: a recording that is still being written reads as cut there. */
uint64_t source_size_bytes(const struct source *source);
/* Makes the file read as if it ended there. */
void source_limit(struct source *source, uint64_t size_bytes);
/* Whether a file can be read, and is no recording or one whose first chunk is yet to come. */
bool source_holds_nothing(const char *path);
/* Takes the size anew, and returns whether the file has grown. */
bool source_grow(struct source *source);
struct chunk source_chunk(struct source *source, uint64_t file_offset);
/* Accepts NULL. */
void source_free(struct source *source);
