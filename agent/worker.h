/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The process that maps the rings, gives up its privileges, and then reads guests
 * and writes the recording. All else it asks of the broker, its parent.
 */
#pragma once

#include "agent/channel.h"
#include "agent/options.h"

struct worker_setup {
    const struct record_options *options;
    struct xen *xen;
    struct sampler *sampler; /* Loaded, and without a session. */
    struct channel channel;
    pid_t broker_pid;
    int message_fd; /* Becomes its stderr. */
    int stop_fd;    /* At the end of this pipe, the recording ends. */
};

/* Call it straight after the fork. */
[[noreturn]] void worker_run(struct worker_setup *setup);
