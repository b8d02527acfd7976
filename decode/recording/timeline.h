/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A recording's samples in time order. A chunk is unpacked when time reaches its
 * first sample and dropped after its last, so memory follows how far chunks
 * overlap, not the length of the recording.
 */
#pragma once

#include "decode/recording/recording.h"

/* Past this many samples in chunks that overlap, timeline_walk() refuses. */
#define TIMELINE_MAX_OPEN_SAMPLES (4U << 20)

struct timeline_visitor {
    uint32_t columns;
    bool (*wants_chunk)(void *data, const struct batch_head *head);
    /* Returns whether to go on. */
    bool (*visit)(void *data, const struct batch *batch, uint32_t index);
    void *data;
};

/* Samples of equal time come in the order of the file. */
bool timeline_walk(struct recording *recording, const struct timeline_visitor *visitor,
                   GError **error);
