/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs the worker's errands that need privileges, if they are ones that a recording needs. */
#pragma once

#include "agent/channel.h"
#include "agent/control.h"

typedef struct broker {
    /* All are borrowed. */
    const struct xen *xen;
    struct control *control;
    char *const *selection;
    const char *symfs; /* Or NULL. */

    bool worker_is_trusted;
    GHashTable *selected; /* The UUID of each domain id that is known to be in the selection. */
} Broker;

void broker_init(struct broker *broker, const struct xen *xen, struct control *control,
                 char *const *selection, const char *symfs);
void broker_clear(struct broker *broker);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Broker, broker_clear)

/* Fills in the answer, and returns a descriptor to pass on or -1. */
int broker_serve(struct broker *broker, const struct errand *errand, struct answer *answer);
