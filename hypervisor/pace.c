/* SPDX-License-Identifier: GPL-2.0-only */
#include "pace.h"

/* Short, since a period grows faster than it shrinks. */
#define FIRST_ADAPTIVE_PERIOD 65536U
#define MOST_GROWTH           16U

void pace_init(struct pace *pace, const struct domprof_event *event,
               uint32_t least, uint32_t most, uint64_t tsc_hz)
{
    const bool adaptive = event->rate_hz != 0;
    const uint32_t period = adaptive ? FIRST_ADAPTIVE_PERIOD : event->period;

    *pace = (struct pace){
        .period = period,
        .stride = 1,
        .unstretched = period,
        .least = adaptive ? least : event->period,
        .most = most,
        .adaptive = adaptive,
        .window_tsc = tsc_hz * PACE_WINDOW_SAMPLES /
                      (adaptive ? event->rate_hz : DOMPROF_MAX_RATE_HZ),
    };
}

static uint64_t scale_period(uint32_t period, uint64_t wanted_tsc,
                             uint64_t elapsed_tsc)
{
    if ( elapsed_tsc <= wanted_tsc / MOST_GROWTH )
        return (uint64_t)period * MOST_GROWTH;
    if ( elapsed_tsc >= wanted_tsc * 2 )
        return period / 2;

    return period * (wanted_tsc * 1024 / elapsed_tsc) / 1024;
}

static void end_window(struct pace *pace, const struct pace_clock *now)
{
    /* As long as it would have lasted without the throttle. */
    const uint64_t elapsed_tsc = (now->tsc - pace->start.tsc) *
                                 PACE_WINDOW_SAMPLES /
                                 (pace->period_sum / pace->unstretched);
    const uint64_t period =
        scale_period(pace->unstretched, pace->window_tsc, elapsed_tsc);

    /* An idle CPU has few events. Do not make up for that by sampling its
     * wake-ups. */
    if ( period > pace->unstretched || !pace->adaptive ||
         now->idle_epoch == pace->start.idle_epoch )
        pace->unstretched = period < pace->least  ? pace->least
                            : period > pace->most ? pace->most
                                                  : period;

    pace->samples = 0;
    pace->period_sum = 0;
}

void pace_note_interrupt(struct pace *pace, const struct pace_clock *now,
                         uint32_t stretch)
{
    uint64_t stretched;

    if ( pace->samples == PACE_WINDOW_SAMPLES )
        end_window(pace, now);
    if ( pace->samples++ == 0 )
        pace->start = *now;

    stretched = (uint64_t)pace->unstretched * stretch;
    pace->period = stretched < pace->most ? stretched : pace->most;
    pace->stride = (stretched + pace->period - 1) / pace->period;
    pace->period_sum += pace->period;
    pace->throttled =
        stretch > 1 || (!pace->adaptive && pace->unstretched > pace->least);
}
