/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Follows what `record` is writing, and holds its last few seconds. Only what is
 * new is read. The path names a file, a link that leads to the current file, or a
 * folder with a series: files NAME.YYYYMMDDTHHMMSS.mmmZ, each a recording of its own.
 */
#pragma once

#include "decode/recording/recording.h"

struct follower {
    GPtrArray *recordings; /* Those that reach into the window, oldest first; without stacks. */
    uint64_t first_ns, last_ns; /* The window. It ends at the newest recording's latest time. */
    char *trouble;              /* Why the newest file could not be opened, or NULL. */

    /* Private. */
    char *path;
    uint64_t window_ns;
    char *series;           /* The NAME that was chosen in a folder. */
    uint64_t device, inode; /* Of the newest recording. */
};

/* The path need not exist yet. */
struct follower *follower_new(const char *path, uint64_t window_ns);

/*
 * Returns whether there was anything new. If so, recordings may have been freed, and
 * the others have dropped the chunks, losses and domain times from before the window.
 */
bool follower_poll(struct follower *follower);

/* Accepts NULL. */
void follower_free(struct follower *follower);
