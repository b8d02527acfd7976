/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/push/pusher.h"

#include "decode/cli/command.h"
#include "decode/push/parcel.h"
#include "decode/push/queue.h"
#include "decode/push/totals.h"

#include <signal.h>
#include <sys/stat.h>

#define LOOK_EVERY_US (5 * G_TIME_SPAN_SECOND)

/* Those of Grafana Alloy's pyroscope.write. */
#define MIN_BACKOFF_US (500 * G_TIME_SPAN_MILLISECOND)
#define MAX_BACKOFF_US (5 * G_TIME_SPAN_MINUTE)

typedef struct pusher {
    const struct push_options *options;
    struct client *client;
    struct state *state;
    char *published; /* The text of the Prometheus file. */

    /* The first of the queue, and its next profile. */
    char *name;
    struct parcel *parcel;
    GBytes *request;
    int failures;
    int64_t next_try_us;

    uint32_t refused; /* Profiles, in this run. */
} Pusher;

static void forget_request(struct pusher *pusher)
{
    g_clear_pointer(&pusher->request, g_bytes_unref);
    pusher->failures = 0;
}

static void forget_parcel(struct pusher *pusher)
{
    forget_request(pusher);
    g_clear_pointer(&pusher->parcel, parcel_free);
    g_clear_pointer(&pusher->name, g_free);
}

static void pusher_clear(struct pusher *pusher)
{
    forget_parcel(pusher);
    client_free(pusher->client);
    state_free(pusher->state);
    g_free(pusher->published);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pusher, pusher_clear)

/* The state comes first, so that no counter falls after a restart. */
static bool save(struct pusher *pusher, GError **error)
{
    const char *path = pusher->options->prometheus_path;

    if (!state_save(pusher->state, error))
        return false;
    if (!path)
        return true;

    g_autofree char *text = totals_text(pusher->state);

    if (g_strcmp0(text, pusher->published) == 0)
        return true;
    if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0644, error))
        return false;
    g_free(pusher->published);
    pusher->published = g_steal_pointer(&text);
    return true;
}

/* Returns whether there is a profile to send. */
static bool prepare_request(struct pusher *pusher)
{
    for (char *name; pusher->client && (name = queue_first(pusher->state));) {
        g_autofree char *path = g_build_filename(pusher->options->folder, name, nullptr);
        const uint32_t progress = queue_progress(pusher->state, name);
        g_autoptr(GError) fault = nullptr;

        if (g_strcmp0(name, pusher->name) != 0) {
            forget_parcel(pusher);
            pusher->parcel = parcel_open(path, pusher->options->labels, &fault);
        }
        g_free(pusher->name);
        pusher->name = name;
        if (fault) {
            queue_drop(pusher->state, name, fault->message);
        } else if (progress >= parcel_count(pusher->parcel)) {
            queue_remove(pusher->state, name);
        } else {
            if (!pusher->request)
                pusher->request = parcel_request(pusher->parcel, progress);
            return true;
        }
        forget_parcel(pusher);
    }
    forget_parcel(pusher);
    return false;
}

/* At random within each doubling, so that a fleet's hosts do not all come back at once. */
static int64_t backoff_us(int failures, int64_t retry_after_s)
{
    const int64_t doubled_us = MIN(MIN_BACKOFF_US << MIN(failures - 1, 20), MAX_BACKOFF_US / 2);
    const int64_t asked_s = CLAMP(retry_after_s, 0, MAX_BACKOFF_US / G_TIME_SPAN_SECOND);
    const int64_t own_us = doubled_us + g_random_int_range(0, (int32_t)doubled_us);

    return MAX(own_us, asked_s * G_TIME_SPAN_SECOND);
}

/* Fails only in a run that is once, and then the profile stays queued. */
static bool try_request(struct pusher *pusher, GError **error)
{
    g_autoptr(GError) fault = nullptr;
    const struct answer answer = client_post(pusher->client, pusher->request, &fault);

    totals_add(pusher->state, fault ? TOTAL_FAILURES : TOTAL_PUSHED, 1);
    if (fault) {
        const bool retries =
            answer.verdict == VERDICT_RETRY && ++pusher->failures <= pusher->options->retries;

        if (!retries && answer.verdict != VERDICT_REFUSED && pusher->options->is_once)
            return failure(error, "%s\nWhat was not sent stays queued for the next run.",
                           fault->message);
        g_prefix_error(
            &fault,
            retries ? "will retry a profile of %s: " : "dropped a profile of %s: ", pusher->name);
        command_complain(fault->message);
        if (retries) {
            pusher->next_try_us =
                g_get_monotonic_time() + backoff_us(pusher->failures, answer.retry_after_s);
            return true;
        }
        totals_add(pusher->state, TOTAL_DROPPED_PROFILES, 1);
        pusher->refused++;
    }
    queue_advance(pusher->state, pusher->name);
    forget_request(pusher);
    return true;
}

/* Returns whether one of the signals came. */
static bool wait_until(const sigset_t *signals, int64_t until_us)
{
    const int64_t left_us = MAX(until_us - g_get_monotonic_time(), 0);
    const struct timespec left = {left_us / G_USEC_PER_SEC, left_us % G_USEC_PER_SEC * 1000};

    return sigtimedwait(signals, nullptr, &left) > 0;
}

static bool follow(struct pusher *pusher, const sigset_t *signals, GError **error)
{
    const struct push_options *options = pusher->options;

    for (int64_t next_look_us = 0;;) {
        if (g_get_monotonic_time() >= next_look_us) {
            if (!queue_refill(pusher->state, options->folder,
                              pusher->client ? options->queue_length : 0, error))
                return false;
            next_look_us = options->is_once ? INT64_MAX : g_get_monotonic_time() + LOOK_EVERY_US;
        }

        const bool has_request = prepare_request(pusher);

        if (!save(pusher, error))
            return false;
        if (!has_request && options->is_once)
            return !pusher->refused ||
                   failure(error, "profiles that the server refused: %u", pusher->refused);
        if (wait_until(signals,
                       has_request ? MIN(pusher->next_try_us, next_look_us) : next_look_us))
            return !options->is_once || failure(error, "stopped before the queue was empty");
        if (has_request && g_get_monotonic_time() >= pusher->next_try_us &&
            !try_request(pusher, error))
            return false;
    }
}

bool pusher_run(const struct push_options *options, GError **error)
{
    g_auto(Pusher) pusher = {.options = options};
    sigset_t signals;

    /* They are taken between requests, so that none is left half known. */
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    signal(SIGPIPE, SIG_IGN);
    umask(S_IWGRP | S_IWOTH); /* node_exporter runs as another user. */
    if (options->client.url) {
        pusher.client = client_new(&options->client, error);
        if (!pusher.client)
            return false;
    }
    pusher.state = state_open(options->state_path, error);
    if (!pusher.state)
        return false;

    const bool ok = follow(&pusher, &signals, error);

    return save(&pusher, ok ? error : nullptr) && ok;
}
