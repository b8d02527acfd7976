/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The samples that `top` shows: a span of one open recording, or the last few
 * seconds of a growing one, which may lie in several files.
 */
#pragma once

#include "decode/lookup/lookup.h"
#include "decode/report/filter.h"

struct part {
    struct recording *recording;
    struct filter filter; /* The user's, and the span. */
};

enum feed_state {
    FEED_FIXED,
    FEED_WAITING, /* For the first file. */
    FEED_LIVE,
    FEED_STALLED,
    FEED_ENDED,
};

struct feed {
    enum feed_state state;
    GArray *parts;              /* struct part, oldest first. */
    uint64_t first_ns, last_ns; /* The span. */
    uint32_t event_index;       /* In the newest part. */
    bool is_filtered;
    bool is_awaited; /* A `record` is starting, so it is no trouble that there is no file yet. */
    const struct lookup_request *names;

    /* Private. */
    struct lookup *lookup;
    struct follower *follower;
    struct filter_request request;
    const char *event_name;
    int64_t news_us;
    GArray *marks;
};

typedef struct feed Feed; /* For g_autoptr(). */

/* Both borrow their arguments. `event_name` may be NULL for the first event. */
struct feed *feed_of_recording(struct lookup *lookup, const struct lookup_request *names,
                               const struct filter *filter, uint32_t event_index);
struct feed *feed_follow(const char *path, uint64_t window_ns, const struct lookup_request *names,
                         const struct filter_request *request, const char *event_name);

/* Sets *has_news if the parts have changed. Fails if the event or a filter makes no sense. */
bool feed_poll(struct feed *feed, bool *has_news, GError **error);
/* Whether the files have been silent for longer than a running `record` ever is. */
bool feed_is_silent(const struct feed *feed);
/* What is wrong with the files, or NULL. */
const char *feed_trouble(const struct feed *feed);

static inline const struct part *feed_part(const struct feed *feed, uint32_t index)
{
    return &g_array_index(feed->parts, struct part, index);
}

/* NULL while waiting. */
const struct recording *feed_newest(const struct feed *feed);
/* A `record` that was started anew may sample other events than the one before. */
bool feed_has_event(const struct feed *feed, const struct part *part);
/* How much of the feed's span lies between two times. */
uint64_t feed_overlap_ns(const struct feed *feed, uint64_t from_ns, uint64_t to_ns);
/* How much of the span was recorded, up to a time. */
uint64_t feed_recorded_ns(const struct feed *feed, uint64_t to_ns);
/* From 0 to 1. Tallies have no times, so this is of a somewhat longer span, or the whole file. */
double feed_throttled_share(const struct feed *feed);

/* For finding the code of a part's images. It lasts until the next call of a function here. */
struct lookup *feed_lookup(struct feed *feed, struct recording *recording,
                           void (*warn)(const char *message));

/* Accepts NULL. */
void feed_free(struct feed *feed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Feed, feed_free)
