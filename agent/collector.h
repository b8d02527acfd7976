/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Drains the rings into a recording, and accounts for every sample that the sampler took. */
#pragma once

#include "agent/attribution.h"
#include "agent/sampler.h"

struct collector_totals {
    uint64_t recorded;
    uint64_t lost;
    uint64_t skipped; /* In domains that were not selected. */
};

struct collector;

/* The sampler is borrowed, and so is all that the setup points to. */
struct collector *collector_new(struct sampler *sampler, const struct attribution_setup *setup,
                                uint32_t event_count);

/* After collector_end_file(): goes on in a new file, in which nothing is defined yet. */
void collector_begin_file(struct collector *collector, const struct attribution_setup *setup);

/* Accepts NULL. */
void collector_free(struct collector *collector);

/* One pass over the rings. *fill is how full the fullest was, from 0 to 1. */
bool collector_drain(struct collector *collector, double *fill, GError **error);

/* Whether that pass broke off. The next one then goes on with it, and sees no newer samples. */
bool collector_is_behind(const struct collector *collector);

/* After the last pass: records the losses that no ring had room to tell of. */
void collector_settle(struct collector *collector, uint64_t time_ns);

/* Fills in the sampler's part, from this file's start. The tallies are borrowed until the next
 * call. */
void collector_progress(struct collector *collector, struct progress *progress);

/* Likewise, for the last time in this file, so that its tallies add up. */
void collector_end_file(struct collector *collector, struct progress *progress);

/* Of this file. */
const struct collector_totals *collector_totals(const struct collector *collector);
