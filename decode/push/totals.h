/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The counters that push keeps in its state, and Prometheus's text form of them. */
#pragma once

#include "decode/push/state.h"
#include "decode/recording/recording.h"

enum total {
    TOTAL_RECORDED_NS,
    TOTAL_TAKEN,
    TOTAL_LOST,
    TOTAL_THROTTLED,
    TOTAL_SAMPLER_NS,
    TOTAL_AGENT_NS,
    TOTAL_RECORDINGS,
    TOTAL_DAMAGED,
    TOTAL_LAST_UNIX_NS,
    TOTAL_PUSHED,
    TOTAL_FAILURES,
    TOTAL_DROPPED_PROFILES,
    TOTAL_DROPPED_RECORDINGS,
    TOTAL_QUEUED,
    TOTAL_COUNT,
};

void totals_add(struct state *state, enum total total, uint64_t more);
void totals_set(struct state *state, enum total total, uint64_t number);
void totals_add_recording(struct state *state, struct recording *recording);

/* For g_free(). */
char *totals_text(const struct state *state);
