/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Opens many files, of one host or many, as one recording. Its clock is the wall clock.
 * Equal definitions get one id, and events with one name and options one index.
 *
 * CPUs keep their numbers, so CPU 3 of two hosts is one id, and only a context tells its
 * host. `host` describes the first host, but has room for the CPUs and memory of all.
 */
#pragma once

#include "decode/recording/recording.h"
#include "decode/recording/wall-span.h"

struct merge_request {
    const char *const *paths; /* Files and folders. Ends with NULL. */
    bool with_stacks;

    /* Files outside either span are left out. */
    uint64_t from_ns, span_ns; /* From the first file's start. The second may be UINT64_MAX. */
    struct wall_span *wall;    /* Has its day picked, if there are many files. */
};

/* One path that is no folder opens just as with recording_open(). */
struct recording *merge_open(const struct merge_request *request, GError **error);
