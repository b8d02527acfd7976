/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A span of time on the wall clock, as users type its ends. */
#pragma once

#include <stdint.h>

enum wall_time_kind {
    WALL_OPEN,
    WALL_UNIX,
    WALL_LOCAL_CLOCK, /* A time of day, whose day the recording decides. */
    WALL_UTC_CLOCK,
};

struct wall_time {
    enum wall_time_kind kind;
    uint64_t ns; /* Since 1970, or as a clock shows it. */
};

/* A zeroed one holds all of time. */
struct wall_span {
    struct wall_time from, to;
};

/* Takes an ISO 8601 date with or without time and zone, HH:MM[:SS][Z], "-10m" or "now". */
bool wall_time_parse(const char *text, struct wall_time *time);

bool wall_span_is_open(const struct wall_span *span);
bool wall_span_needs_day(const struct wall_span *span);
/* Gives times of day the last day on which the span meets the recording. */
void wall_span_pick_day(struct wall_span *span, uint64_t start_unix_ns, uint64_t end_unix_ns);

/* In local time with its zone, for g_free(). */
char *wall_time_text(uint64_t unix_ns);
/* Says that the span, whose day is picked, misses the recording. For g_free(). */
char *wall_span_miss_text(const struct wall_span *span, const char *path, uint64_t start_unix_ns,
                          uint64_t end_unix_ns);
