/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files of a recording that switches from one to the next: their names, and which to delete. */
#pragma once

#include <stdint.h>

#include "decode/base/error.h"

/* Each is 0 if there is no such limit. */
struct series_limits {
    int64_t file_us;
    uint64_t file_bytes;

    uint64_t kept_files;
    uint64_t kept_bytes;
    int64_t kept_us;
};

/* The text of each option, or NULL. */
struct series_options {
    char **switch_output;
    char *max_files, *keep_size, *keep_age;
};

bool series_parse(struct series_limits *limits, const struct series_options *options,
                  GError **error);

static inline bool series_is_wanted(const struct series_limits *limits)
{
    return limits->file_us || limits->file_bytes;
}

/* `stem` and that time, to g_free(). */
char *series_name(const char *stem, int64_t unix_us);

/* Deletes the oldest files of the series until the limits hold, with room for `current` to fill. */
void series_prune(const char *stem, const char *current, const struct series_limits *limits);
