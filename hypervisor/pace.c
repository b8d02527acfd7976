/* SPDX-License-Identifier: GPL-2.0-only */
#include "pace.h"

/* Short, since a period grows faster than it shrinks. */
#define FIRST_ADAPTIVE_PERIOD 65536U
#define MOST_GROWTH           16U

void pace_init(struct pace *pace, const struct domprof_event *event,
               uint32_t least, uint32_t most, uint64_t tsc_hz)
{
    const bool adaptive = event->rate_hz != 0;

    *pace = (struct pace){
        .period = adaptive ? FIRST_ADAPTIVE_PERIOD : event->period,
        .least = adaptive ? least : event->period,
        .most = most,
        .adaptive = adaptive,
        .window_tsc = tsc_hz * PACE_WINDOW_SAMPLES /
                      (adaptive ? event->rate_hz : DOMPROF_MAX_RATE_HZ),
    };
}

static uint64_t ideal_period(const struct pace *pace, uint64_t elapsed_tsc)
{
    if ( elapsed_tsc <= pace->window_tsc / MOST_GROWTH )
        return (uint64_t)pace->period * MOST_GROWTH;
    if ( elapsed_tsc >= pace->window_tsc * 2 )
        return pace->period / 2;

    return pace->period * (pace->window_tsc * 1024 / elapsed_tsc) / 1024;
}

void pace_note_interrupt(struct pace *pace, uint64_t tsc, uint64_t idle_epoch)
{
    if ( pace->samples == PACE_WINDOW_SAMPLES )
    {
        const uint64_t period = ideal_period(pace, tsc - pace->start_tsc);

        /* An idle CPU has few events. Do not make up for that by sampling its
         * wake-ups. */
        if ( period > pace->period || !pace->adaptive ||
             idle_epoch == pace->start_idle_epoch )
            pace->period = period < pace->least  ? pace->least
                           : period > pace->most ? pace->most
                                                 : period;
        pace->samples = 0;
    }

    if ( pace->samples++ == 0 )
    {
        pace->start_tsc = tsc;
        pace->start_idle_epoch = idle_epoch;
    }
}
