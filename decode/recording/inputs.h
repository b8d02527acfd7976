/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the recordings that paths name, and reads no more of each than its head. */
#pragma once

#include "decode/recording/recording.h"

struct input {
    const char *path;
    const char *host;
    uint64_t start_unix_ns;      /* Or 0. */
    uint64_t latest_end_unix_ns; /* The start of the file that it was rotated to, or UINT64_MAX. */
    bool may_grow;               /* It is the newest of a rotation. */
};

/* Returns struct input, earliest first. Its strings, and its faults, go to `merged`. */
GArray *inputs_list(struct recording *merged, const char *const *paths);

/* Whether `record` may have removed the file, as the oldest of a rotation. */
bool inputs_has_vanished(const char *path);

/* Adds a line to a recording's `cut` or `damage`, unless they are many already. */
void inputs_note_fault(char **faults, const char *message);
