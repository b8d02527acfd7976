/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A host has one sampler, so one agent at a time. One that is always on gives way to others. */
#pragma once

#include <sys/types.h>

#include "decode/base/error.h"

/*
 * Returns a descriptor that holds the lock until it is closed, or -1. A holder that
 * gives way is asked to, and stays away for as long.
 */
int lock_acquire(GError **error);

/* For the holder: it will give way when lock_is_wanted(). */
void lock_offer(int fd);
bool lock_is_wanted(int fd);

/* Whether anyone else holds or wants the lock. If so, *holder is who and *gives_way tells. */
bool lock_is_taken(pid_t *holder, bool *gives_way);

/* For the holder: tells `domprof top` which file it writes. NULL for none. */
void lock_publish_file(const char *path);
