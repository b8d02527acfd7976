/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a writer has gathered, and how that becomes chunks: at once, or on a thread of its own. */
#pragma once

#include "decode/recording/batch.h"
#include "decode/recording/frames.h"
#include "decode/recording/locations.h"
#include "decode/recording/sink.h"

struct bundle {
    GString *groups[RECORD_KINDS]; /* Finished records, by kind: like packs well with like. */
    size_t record_bytes;
    struct location_batch locations;
    struct frame_batch frames;

    /* Private. */
    struct batch samples;
    struct event event;
};

/* Borrows the sink. */
struct bundler *bundler_new(struct sink *sink);
void bundler_use_thread(struct bundler *bundler);
void bundler_free(struct bundler *bundler);

/* The one to add to, until the next bundler_write(). */
struct bundle *bundler_current(const struct bundler *bundler);

/*
 * Writes the current bundle, and then any samples, so that no cut parts a sample from its names.
 * Leaves both empty. `samples` may be NULL.
 */
void bundler_write(struct bundler *bundler, struct batch *samples, const struct event *event);

/* Only after this, and until the next bundler_write(), may the sink be used. */
void bundler_wait(struct bundler *bundler);
