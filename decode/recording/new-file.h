/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Creates the file for a recording, without harm to one that has the same name. */
#pragma once

#include "decode/base/error.h"

typedef struct new_file {
    char *path;     /* NULL unless a file was created. */
    char *old_path; /* Where the file that was in the way went, or NULL. */
} NewFile;

/*
 * Creates `path` with mode 0600, and returns the caller's descriptor or -1. A regular file that is
 * in the way moves to `path`.old.
 */
int new_file_create(struct new_file *file, const char *path, GError **error);

/* Removes the file, and puts back the one that was in the way. */
void new_file_undo(struct new_file *file);

/* Keeps the file. */
void new_file_clear(struct new_file *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NewFile, new_file_clear)
