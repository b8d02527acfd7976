/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes from the worker all that it does not need to parse guests. */
#pragma once

#include <sys/types.h>

#include "decode/base/error.h"

/* Closes every descriptor but these. */
void confine_descriptors(const int *kept, size_t count);

/*
 * Root becomes nobody, with system calls only for memory, threads, time, the descriptors
 * that are open, and the limited call through `privcmd_fd`. The process dies with `parent`. Call it
 * with one thread.
 */
bool confine_process(pid_t parent, int privcmd_fd, GError **error);
