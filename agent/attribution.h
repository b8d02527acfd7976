/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns a record from a ring into a sample of the recording: whose it is, where, and how it got
 * there. */
#pragma once

#include "agent/guests.h"
#include "agent/xen-frames.h"

struct attribution_setup {
    struct writer *writer;
    struct control *control;
    struct guests *guests;
    const struct event *events;
    const char *symfs;             /* Or NULL. */
    struct xen_frames *xen_frames; /* NULL in a recording without stacks. */
};

struct attribution;

/* All that the setup points to is borrowed. */
struct attribution *attribution_new(const struct attribution_setup *setup);

/* Accepts NULL. */
void attribution_free(struct attribution *attribution);

/* Call before each pass over the rings. */
void attribution_begin_round(struct attribution *attribution);

/*
 * Takes the reader's sample, unless its domain is not selected. The reader's
 * `switched` must be set at its first sample in each pass.
 */
bool attribution_add(struct attribution *attribution, struct ring_reader *reader, uint32_t cpu);

/* Writes all that were taken. Call it after a reader's last sample in each pass. */
void attribution_flush(struct attribution *attribution, const struct ring_reader *reader);
