/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/top/session.h"

#include "decode/top/notice.h"
#include "decode/top/page.h"
#include "decode/top/terminal.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define EAGER_DELAY_US (250 * G_TIME_SPAN_MILLISECOND) /* Until there is enough to show. */

enum {
    WATCH_SIGNALS,
    WATCH_MESSAGES,
    WATCH_KEYS,
    WATCH_COUNT,
};

static sigset_t held_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH};
    sigset_t set;

    sigemptyset(&set);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        sigaddset(&set, numbers[i]);
    return set;
}

void session_hold_signals(void)
{
    const sigset_t held = held_signals();

    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &held, nullptr);
}

static void take_signal(const struct session *session, struct browser *browser, int signals_fd)
{
    struct signalfd_siginfo info;

    if (read(signals_fd, &info, sizeof(info)) != sizeof(info) || info.ssi_signo != SIGWINCH)
        browser->is_done = true;
    else if (!session->is_snapshot)
        terminal_resize();
}

static void take_message(struct recorder *recorder, struct browser *browser)
{
    g_autofree char *line = recorder_read(recorder);

    if (line)
        notice_set(line);
    browser->is_done |= recorder->messages_fd < 0;
}

static void wait_for_input(const struct session *session, struct browser *browser, int signals_fd,
                           int timeout_ms)
{
    struct recorder *recorder = session->recorder;
    struct pollfd watches[WATCH_COUNT] = {
        [WATCH_SIGNALS] = {signals_fd, POLLIN, 0},
        [WATCH_MESSAGES] = {recorder ? recorder->messages_fd : -1, POLLIN, 0},
        [WATCH_KEYS] = {session->is_snapshot ? -1 : STDIN_FILENO, POLLIN, 0},
    };

    if (poll(watches, WATCH_COUNT, timeout_ms) <= 0)
        return;
    if (watches[WATCH_SIGNALS].revents)
        take_signal(session, browser, signals_fd);
    if (recorder && watches[WATCH_MESSAGES].revents)
        take_message(recorder, browser);
    if (watches[WATCH_KEYS].revents & ~POLLIN)
        browser->is_done = true;
    else if (watches[WATCH_KEYS].revents)
        terminal_read_keys(browser);
}

static bool has_enough(const struct session *session, const struct browser *browser)
{
    return browser->overview.recorded_ns >= MIN(session->delay_ns, session->window_ns);
}

/* Top's own agent may take long to start, and says so itself if it fails. */
static bool is_snapshot_due(const struct session *session, const struct browser *browser)
{
    const enum feed_state state = session->feed->state;

    return has_enough(session, browser) || state == FEED_FIXED ||
           (!session->recorder && (state == FEED_ENDED || feed_is_silent(session->feed)));
}

static bool run_loop(const struct session *session, struct browser *browser, int signals_fd,
                     GError **error)
{
    const int64_t delay_us = (int64_t)(session->delay_ns / 1000);
    int64_t due_us = 0;

    while (!browser->is_done) {
        const bool is_running = !browser->is_paused && session->feed->state != FEED_FIXED;
        const int64_t now_us = g_get_monotonic_time();
        bool has_news;

        if (is_running && now_us >= due_us) {
            if (!feed_poll(session->feed, &has_news, error))
                return false;
            if (has_news)
                browser_refresh(browser);
            due_us =
                now_us + (has_enough(session, browser) ? delay_us : MIN(delay_us, EAGER_DELAY_US));
        }
        if (!session->is_snapshot)
            terminal_draw(browser);
        else if (is_snapshot_due(session, browser))
            break;
        wait_for_input(session, browser, signals_fd,
                       is_running ? (int)(MAX(due_us - g_get_monotonic_time(), 0) / 1000 + 1) : -1);
    }
    return true;
}

static bool print_snapshot(const struct session *session, struct browser *browser, GError **error)
{
    const char *trouble = feed_trouble(session->feed);

    if (browser->is_done)
        return true;
    if (feed_newest(session->feed))
        page_print(browser);
    return !trouble || failure(error, "%s", trouble);
}

bool session_run(const struct session *session, GError **error)
{
    bool has_news;

    if (!feed_poll(session->feed, &has_news, error))
        return false;
    if (session->needs_file && !feed_newest(session->feed))
        return failure(error, "%s", feed_trouble(session->feed));

    const sigset_t held = held_signals();
    const int signals_fd = signalfd(-1, &held, SFD_CLOEXEC);

    if (signals_fd < 0)
        return failure(error, "cannot wait for signals: %s", g_strerror(errno));

    struct browser *browser = browser_new(session->feed, session->source);
    const bool ok = (session->is_snapshot || terminal_open(error)) &&
                    run_loop(session, browser, signals_fd, error) &&
                    (!session->is_snapshot || print_snapshot(session, browser, error));

    terminal_close();
    browser_free(browser);
    close(signals_fd);
    return ok;
}
