/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `record` tells its user on stderr. */
#pragma once

#include "agent/channel.h"

struct status {
    bool quiet;
    bool on_terminal;
    int64_t start_us;
    int64_t next_us;
};

void status_start(struct status *status, bool quiet, uint32_t cpu_count, bool until_interrupted);

/* Rewrites one line on a terminal, and elsewhere adds one now and then. */
void status_update(struct status *status, const struct worker_totals *totals);

void status_finish(const struct status *status, const struct worker_totals *totals,
                   const char *path);
