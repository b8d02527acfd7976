/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/status.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define TERMINAL_PERIOD_US (G_USEC_PER_SEC / 4)
#define LOG_PERIOD_US      ((int64_t)5 * G_USEC_PER_SEC)

void status_start(struct status *status, bool quiet, uint32_t cpu_count, bool until_interrupted)
{
    *status = (struct status){
        .quiet = quiet,
        .on_terminal = isatty(STDERR_FILENO),
        .start_us = g_get_monotonic_time(),
    };
    status->next_us = status->start_us + (status->on_terminal ? 0 : LOG_PERIOD_US);
    if (!quiet)
        fprintf(stderr, "domprof: sampling %u CPU%s%s\n", cpu_count, cpu_count == 1 ? "" : "s",
                until_interrupted ? "; Ctrl-C ends the recording" : "");
}

void status_update(struct status *status, const struct worker_totals *totals)
{
    const int64_t now_us = g_get_monotonic_time();
    const int64_t elapsed_us = now_us - status->start_us;

    if (status->quiet || now_us < status->next_us)
        return;

    /* A log gets ever fewer lines. On a terminal, whatever comes next overwrites this one. */
    status->next_us =
        now_us + (status->on_terminal ? TERMINAL_PERIOD_US : MAX(LOG_PERIOD_US, elapsed_us / 4));
    fprintf(stderr, "domprof: %" PRId64 " s, %" PRIu64 " samples, %" PRIu64 " lost%s",
            elapsed_us / G_USEC_PER_SEC, totals->recorded, totals->lost,
            status->on_terminal ? "\r" : "\n");
}

void status_finish(const struct status *status, const struct worker_totals *totals,
                   const char *path)
{
    if (!status->quiet)
        fprintf(stderr,
                "domprof: wrote %" PRIu64 " samples to %s (%" PRIu64 " KiB), %" PRIu64 " lost%s\n",
                totals->recorded, path, (totals->file_bytes + 1023) / 1024, totals->lost,
                totals->lost > 0 ? "; larger rings (-m) or a lower rate lose fewer" : "");
}
