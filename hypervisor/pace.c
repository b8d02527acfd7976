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
    const uint64_t affordable_tsc =
        (now->cost_tsc - pace->start.cost_tsc) * 100 / DOMPROF_MAX_COST_PERCENT;
    const bool costly = affordable_tsc > pace->window_tsc;
    const uint64_t period =
        scale_period(pace->period, costly ? affordable_tsc : pace->window_tsc,
                     now->tsc - pace->start.tsc);

    /* An idle CPU has few events. Do not make up for that by sampling its
     * wake-ups. */
    if ( period > pace->period || !pace->adaptive ||
         now->idle_epoch == pace->start.idle_epoch )
        pace->period = period < pace->least  ? pace->least
                       : period > pace->most ? pace->most
                                             : period;

    pace->throttled = pace->period > pace->least && (costly || !pace->adaptive);
    pace->samples = 0;
}

void pace_note_interrupt(struct pace *pace, const struct pace_clock *now)
{
    if ( pace->samples == PACE_WINDOW_SAMPLES )
        end_window(pace, now);
    if ( pace->samples++ == 0 )
        pace->start = *now;
}
