/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How a running agent shows itself to other agents, and to `domprof top`. */
#pragma once

#define RUN_LOCK_PATH "/run/domprof.lock"

/* A symbolic link to the file that it writes. A dead agent may leave it behind. */
#define RUN_CURRENT_PATH "/run/domprof.current"

/* Locks on bytes of the lock file, which go away with their process. */
enum lock_byte {
    LOCK_HELD,
    LOCK_WANTED,
    LOCK_OFFERED, /* The holder gives way when it is wanted. */
};
