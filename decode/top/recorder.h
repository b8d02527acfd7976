/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The `record` that a live `top` follows: one that is running, or a child of its own. */
#pragma once

#include "decode/base/error.h"

enum sampler_state {
    SAMPLER_FREE,
    SAMPLER_TAKEN,
    SAMPLER_OFFERED, /* By the service, which steps aside for another `record`. */
};

enum sampler_state recorder_sampler_state(void);

struct recorder {
    char *folder;    /* Private, and holds the series. */
    int messages_fd; /* Its stderr; -1 once it has ended. */

    /* Private. */
    GPid pid;
    GString *messages;
};

/* Runs `PROGRAM record OPTIONS...`, which ends when this process does. */
struct recorder *recorder_start(const char *program, const char *const *options, GError **error);
/* For when messages_fd is ready. Returns the last whole line so far, for g_free(); or NULL. */
char *recorder_read(struct recorder *recorder);
/*
 * Ends the child, waits for it, removes the folder and frees all. Passes the child's
 * messages on to stderr, but if it failed, its last one is the error. Accepts NULL.
 */
bool recorder_finish(struct recorder *recorder, GError **error);
