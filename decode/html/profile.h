/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A profile is the cubes of one event. In a comparison, two recordings share them. */
#pragma once

#include "decode/cli/reading.h"
#include "decode/html/axis.h"
#include "decode/html/placer.h"

#define PROFILE_MAX_SIDES 2

/* A recording's part in a profile. Its buckets follow those of the side before. */
struct side {
    struct reading *reading;
    uint32_t event_index;
    struct axis axis;
    struct placer *placer;
};

struct profile {
    struct labels labels;
    struct paths paths, stacks;
    struct side sides[PROFILE_MAX_SIDES];
    size_t side_count;
    struct cube *cubes[CUBE_KINDS]; /* NULL for the kinds that it lacks. */
};

/* Of the event, whether or not they pass the filter. */
uint64_t profile_sample_count(const struct recording *recording, uint32_t event_index);

/* Borrows the reading. */
struct profile *profile_new(struct reading *reading, uint32_t event_index);
/* Has only stacks and functions. */
struct profile *profile_new_comparison(struct reading *old, struct reading *new);

/* Reads the samples, and returns the data of page.js, compressed to about the budget or less. */
GString *profile_pack(struct profile *profile, size_t budget_bytes);
void profile_free(struct profile *profile);
