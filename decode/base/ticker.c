/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/base/ticker.h"

#include "decode/base/terminal.h"
#include "decode/base/text.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define DELAY_US  G_USEC_PER_SEC
#define PERIOD_US (G_USEC_PER_SEC / 4)

#define ERASE_LINE "\r\033[K"
/* A line that wrapped could not be erased. */
#define WRAP_OFF "\033[?7l"
#define WRAP_ON  "\033[?7h"

static struct {
    GThread *thread;
    int is_running; /* Atomic. */
    GMutex lock;    /* Covers the rest, and the terminal. */
    GCond stopped;
    bool is_drawn;
    char name[64]; /* Of the file that was read since the last tick, or empty. */
    uint64_t done_bytes, total_bytes;
} ticker;

static void erase(void)
{
    if (ticker.is_drawn)
        fputs(ERASE_LINE, stderr);
    ticker.is_drawn = false;
}

static char *describe_work(void)
{
    g_autofree char *name = text_printable(ticker.name);

    if (!*name)
        return g_strdup("working");
    if (ticker.total_bytes == TICKER_NO_TOTAL || ticker.done_bytes >= ticker.total_bytes)
        return g_strdup_printf("reading %s, %" PRIu64 " MiB", name, ticker.done_bytes >> 20);
    return g_strdup_printf("reading %s, %d%%", name,
                           (int)(100 * (double)ticker.done_bytes / (double)ticker.total_bytes));
}

static void draw(int64_t elapsed_us)
{
    g_autofree char *work = describe_work();

    ticker.name[0] = '\0';
    /* A job in the background keeps quiet. */
    if (tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;
    fprintf(stderr, ERASE_LINE WRAP_OFF "domprof: %" PRId64 " s, %s" WRAP_ON "\r",
            elapsed_us / G_USEC_PER_SEC, work);
    ticker.is_drawn = true;
}

static void *tick(void *)
{
    const int64_t start_us = g_get_monotonic_time();
    int64_t next_us = start_us + DELAY_US;

    g_mutex_lock(&ticker.lock);
    while (g_atomic_int_get(&ticker.is_running)) {
        if (g_cond_wait_until(&ticker.stopped, &ticker.lock, next_us))
            continue;
        draw(g_get_monotonic_time() - start_us);
        next_us = g_get_monotonic_time() + PERIOD_US;
    }
    erase();
    g_mutex_unlock(&ticker.lock);
    return nullptr;
}

void ticker_start(void)
{
    if (ticker.thread || !terminal_is_capable(STDERR_FILENO))
        return;
    g_atomic_int_set(&ticker.is_running, true);
    ticker.thread = g_thread_try_new("ticker", tick, nullptr, nullptr);
}

void ticker_note_reading(const char *path, uint64_t done_bytes, uint64_t total_bytes)
{
    if (!g_atomic_int_get(&ticker.is_running) || !g_mutex_trylock(&ticker.lock))
        return;

    const char *slash = strrchr(path, '/');

    g_strlcpy(ticker.name, slash ? slash + 1 : path, sizeof(ticker.name));
    ticker.done_bytes = done_bytes;
    ticker.total_bytes = total_bytes;
    g_mutex_unlock(&ticker.lock);
}

void ticker_hide(void)
{
    g_mutex_lock(&ticker.lock);
    erase();
}

void ticker_show(void)
{
    g_mutex_unlock(&ticker.lock);
}

void ticker_stop(void)
{
    if (!ticker.thread)
        return;
    g_mutex_lock(&ticker.lock);
    g_atomic_int_set(&ticker.is_running, false);
    g_cond_signal(&ticker.stopped);
    g_mutex_unlock(&ticker.lock);
    g_thread_join(g_steal_pointer(&ticker.thread));
}

void ticker_give_way_to(FILE *stream)
{
    struct stat status;

    if (fstat(fileno(stream), &status) == 0 && !S_ISREG(status.st_mode))
        ticker_stop();
}
