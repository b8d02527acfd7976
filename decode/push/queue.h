/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The finished recordings of a folder that are yet to be sent. The files themselves are the queue.
 */
#pragma once

#include "decode/push/state.h"

/* Counts each recording that has been finished since, and queues it unless `capacity` is 0. */
bool queue_refill(struct state *state, const char *folder, uint32_t capacity, GError **error);

/* The name of the oldest recording, for g_free(); or NULL. */
char *queue_first(const struct state *state);
/* How many of a queued recording's profiles have been dealt with. */
uint32_t queue_progress(const struct state *state, const char *name);
void queue_advance(struct state *state, const char *name);
void queue_remove(struct state *state, const char *name);
/* Removes it, and says why it will not be sent. */
void queue_drop(struct state *state, const char *name, const char *reason);
