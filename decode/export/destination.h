/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Where an export goes. A plain file is written with mode 0600 under another name, and takes
 * its own only when it is whole. "-" is standard output. A program has one at a time.
 */
#pragma once

#include "decode/base/error.h"

#include <stdio.h>

/* A zeroed one is ready for destination_open(). */
typedef struct destination {
    FILE *stream;

    /* Private. */
    const char *name;
    char *path, *temporary_path; /* NULL unless it is a plain file. */
    FILE *unseekable;            /* Gets a copy of `stream` at the end; or NULL. */
} Destination;

enum destination_needs {
    DESTINATION_BINARY = 1, /* Refuses a terminal. */
    DESTINATION_SEEKABLE = 2,
};

/* Borrows `name`. Refuses to replace a recording. */
bool destination_open(struct destination *destination, const char *name, unsigned needs,
                      GError **error);
bool destination_commit(struct destination *destination, GError **error);

/* Removes a file that was not committed. */
void destination_clear(struct destination *destination);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Destination, destination_clear)
