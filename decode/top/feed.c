/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/top/feed.h"

#include "decode/recording/follow.h"

#define SILENCE_US (3 * G_TIME_SPAN_SECOND)

/* A recording's tallies at one time, summed over the CPUs. */
struct mark {
    uint64_t start_ns; /* Tells whose they are. */
    uint64_t time_ns;
    uint64_t taken[FORMAT_MAX_EVENTS], throttled[FORMAT_MAX_EVENTS];
};

static struct feed *feed_new(enum feed_state state, const struct lookup_request *names)
{
    struct feed *feed = g_new0(struct feed, 1);

    feed->state = state;
    feed->names = names;
    feed->parts = g_array_new(FALSE, FALSE, sizeof(struct part));
    feed->marks = g_array_new(FALSE, FALSE, sizeof(struct mark));
    return feed;
}

static bool filters_by_key(const struct filter *filter)
{
    return filter->columns & ~COLUMN_BIT(COLUMN_TIME);
}

struct feed *feed_of_recording(struct lookup *lookup, const struct lookup_request *names,
                               const struct filter *filter, uint32_t event_index)
{
    struct feed *feed = feed_new(FEED_FIXED, names);

    g_array_append_vals(feed->parts, &(struct part){lookup->recording, *filter}, 1);
    feed->first_ns = filter->first_ns;
    feed->last_ns = filter->last_ns;
    feed->event_index = event_index;
    feed->is_filtered = filters_by_key(filter);
    feed->lookup = lookup;
    return feed;
}

static void clear_part(void *data)
{
    filter_clear(&((struct part *)data)->filter);
}

struct feed *feed_follow(const char *path, uint64_t window_ns, const struct lookup_request *names,
                         const struct filter_request *request, const char *event_name)
{
    struct feed *feed = feed_new(FEED_WAITING, names);

    g_array_set_clear_func(feed->parts, clear_part);
    feed->follower = follower_new(path, window_ns);
    feed->request = *request;
    feed->request.allows_absent = true;
    feed->event_name = event_name;
    feed->news_us = g_get_monotonic_time();
    return feed;
}

const struct recording *feed_newest(const struct feed *feed)
{
    return feed->parts->len ? feed_part(feed, feed->parts->len - 1)->recording : nullptr;
}

static struct mark mark_of(const struct recording *recording)
{
    const struct progress *progress = &recording->progress;
    struct mark mark = {.start_ns = recording->host.start_ns, .time_ns = progress->time_ns};

    for (uint32_t i = 0; i < progress->tally_count; i++) {
        const struct tally *tally = &progress->tallies[i];

        mark.taken[tally->event_index] += tally->taken;
        mark.throttled[tally->event_index] += tally->throttled;
    }
    return mark;
}

static const struct mark *mark_at(const struct feed *feed, uint32_t index)
{
    return &g_array_index(feed->marks, struct mark, index);
}

/* Of the marks from before the span, only the last is kept. */
static void add_mark(struct feed *feed)
{
    const struct mark mark = mark_of(feed_newest(feed));

    if (feed->marks->len > 0 && mark_at(feed, feed->marks->len - 1)->time_ns >= mark.time_ns)
        g_array_set_size(feed->marks, 0);
    g_array_append_val(feed->marks, mark);
    while (feed->marks->len > 1 && mark_at(feed, 1)->time_ns <= feed->first_ns)
        g_array_remove_index(feed->marks, 0);
}

double feed_throttled_share(const struct feed *feed)
{
    const struct mark *before = feed->marks->len > 1 ? mark_at(feed, 0) : nullptr;
    const uint32_t event = feed->event_index;
    double taken = 0;
    double throttled = 0;

    for (uint32_t i = 0; i < feed->parts->len; i++) {
        const struct mark now = mark_of(feed_part(feed, i)->recording);
        const bool has_before = before && before->start_ns == now.start_ns;

        if (!feed_has_event(feed, feed_part(feed, i)))
            continue;
        taken += (double)now.taken[event] - (has_before ? (double)before->taken[event] : 0);
        throttled +=
            (double)now.throttled[event] - (has_before ? (double)before->throttled[event] : 0);
    }
    return taken > 0 ? CLAMP(throttled / taken, 0, 1) : 0;
}

static bool take_parts(struct feed *feed, GError **error)
{
    const GPtrArray *recordings = feed->follower->recordings;

    feed->first_ns = feed->follower->first_ns;
    feed->last_ns = feed->follower->last_ns;
    g_array_set_size(feed->parts, 0);
    for (uint32_t i = 0; i < recordings->len; i++) {
        struct part part = {.recording = recordings->pdata[i]};
        const bool ok = filter_init(&part.filter, part.recording, &feed->request, error);

        part.filter.first_ns = feed->first_ns;
        part.filter.last_ns = feed->last_ns;
        part.filter.columns |= COLUMN_BIT(COLUMN_TIME);
        feed->is_filtered = filters_by_key(&part.filter);
        g_array_append_val(feed->parts, part);
        if (!ok)
            return false;
    }
    add_mark(feed);
    if (feed->event_index >= feed_newest(feed)->events->len)
        feed->event_index = 0;
    return !feed->event_name ||
           recording_find_event(feed_newest(feed), g_steal_pointer(&feed->event_name),
                                &feed->event_index, error);
}

bool feed_is_silent(const struct feed *feed)
{
    return g_get_monotonic_time() - feed->news_us > SILENCE_US;
}

bool feed_poll(struct feed *feed, bool *has_news, GError **error)
{
    *has_news = false;
    if (!feed->follower)
        return true;
    g_clear_pointer(&feed->lookup, lookup_free);
    *has_news = follower_poll(feed->follower);
    if (*has_news) {
        feed->news_us = g_get_monotonic_time();
        if (!take_parts(feed, error))
            return false;
    }
    feed->state = !feed_newest(feed)        ? FEED_WAITING
                  : !feed_newest(feed)->cut ? FEED_ENDED
                  : feed_is_silent(feed)    ? FEED_STALLED
                                            : FEED_LIVE;
    return true;
}

const char *feed_trouble(const struct feed *feed)
{
    for (uint32_t i = 0; i < feed->parts->len; i++) {
        if (feed_part(feed, i)->recording->damage)
            return feed_part(feed, i)->recording->damage;
    }
    return feed->follower && feed->state != FEED_LIVE ? feed->follower->trouble : nullptr;
}

bool feed_has_event(const struct feed *feed, const struct part *part)
{
    return feed->event_index < part->recording->events->len &&
           g_str_equal(recording_event(part->recording, feed->event_index)->name,
                       recording_event(feed_newest(feed), feed->event_index)->name);
}

uint64_t feed_overlap_ns(const struct feed *feed, uint64_t from_ns, uint64_t to_ns)
{
    from_ns = MAX(from_ns, feed->first_ns);
    to_ns = MIN(to_ns, feed->last_ns);
    return to_ns > from_ns ? to_ns - from_ns : 0;
}

uint64_t feed_recorded_ns(const struct feed *feed, uint64_t to_ns)
{
    uint64_t from_ns = feed->first_ns;
    double recorded_ns = 0;

    for (uint32_t i = 0; i < feed->parts->len; i++) {
        const struct recording *recording = feed_part(feed, i)->recording;

        if (!feed_has_event(feed, feed_part(feed, i)))
            continue;
        recorded_ns += recording_covered_ns(recording, from_ns, MIN(to_ns, feed->last_ns));
        from_ns = MAX(from_ns, recording->end_ns);
    }
    return recorded_ns < 0x1p64 ? (uint64_t)recorded_ns : UINT64_MAX;
}

struct lookup *feed_lookup(struct feed *feed, struct recording *recording,
                           void (*warn)(const char *message))
{
    g_autoptr(GError) error = nullptr;
    /* Anything more would add to the tables of a recording that is still growing. */
    const struct lookup_request files = {.symfs = feed->names->symfs,
                                         .xen_syms = feed->names->xen_syms};

    if (!feed->follower) {
        feed->lookup->finder.warn = warn;
        return feed->lookup;
    }
    lookup_free(feed->lookup);
    feed->lookup = lookup_run(recording, &files, warn, &error);
    if (error)
        warn(error->message);
    return feed->lookup;
}

void feed_free(struct feed *feed)
{
    if (!feed)
        return;
    if (feed->follower)
        lookup_free(feed->lookup);
    g_array_unref(feed->parts);
    g_array_unref(feed->marks);
    follower_free(feed->follower);
    g_free(feed);
}
