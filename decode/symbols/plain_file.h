/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens paths that untrusted input has named, without touching a device or waiting on a FIFO. */
#pragma once

#include "decode/base/error.h"

#define PLAIN_FILE_MAX_TEXT_BYTES (256U << 20)

/* A descriptor for reading, or -1. */
int plain_file_open(const char *path, GError **error);

/* The whole file, with a NUL after it; g_free() it. */
char *plain_file_read(const char *path, size_t *size, GError **error);

/* For a process that may open nothing itself. It returns a descriptor or -1. */
typedef int plain_file_opener(void *context, const char *path);
void plain_file_set_opener(plain_file_opener *function, void *context);
