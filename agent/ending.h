/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What ends a recording: a signal, the end of its duration, or the end of its command. */
#pragma once

#include <signal.h>
#include <stdint.h>

#include "decode/base/error.h"

struct ending {
    int signal_fd; /* When it is readable, call ending_take_signal(). */
    sigset_t original_mask;
    bool signalled;
    int64_t deadline_us;
    const char *command;
    pid_t child; /* 0 unless the command is running. */
    int child_status;
};

/*
 * From here on no signal that a user sends to stop a program kills this one, so
 * the sampler is always unloaded. Call before any thread starts. Fails if there
 * is a command and it cannot be found.
 */
bool ending_init(struct ending *ending, char *const *command, GError **error);

/* Starts the clock, and the command if there is one. */
bool ending_start(struct ending *ending, int64_t duration_us, char *const *command, GError **error);

/* Returns whether a user has just asked to stop. */
bool ending_take_signal(struct ending *ending);

/* After the start; 0 when it is time to stop. */
int64_t ending_time_left_us(const struct ending *ending);

/* Asks a command that still runs to end. Fails if it had failed by itself. */
bool ending_finish(struct ending *ending, GError **error);
