/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Learns guests' kernels on a thread of its own, so that the rings are drained meanwhile. */
#pragma once

#include "agent/window.h"

struct lesson {
    const struct window *window;
    void *owner;
    int64_t earlier_us; /* The time of the guest's earlier lessons. The least goes first. */

    /* The outcome, which passes to the caller: one of the two. */
    struct linux_kernel *kernel;
    GError *error;

    int64_t took_us;
};

struct learner;

struct learner *learner_new(void);

/* Every lesson must have been collected. Accepts NULL. */
void learner_free(struct learner *learner);

/* The lesson and its window must stay until it is collected. */
void learner_submit(struct learner *learner, struct lesson *lesson);

/* Waits that long at most for a finished lesson. NULL at once if none is out. */
struct lesson *learner_collect(struct learner *learner, int64_t timeout_us);

/* Makes the lessons that have not begun fail. */
void learner_cancel(struct learner *learner);
