/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Chooses the next period of an NMI source. A fixed period is lengthened while
 * it would pass DOMPROF_MAX_RATE_HZ; one that was asked for as a rate follows
 * the workload.
 */
#ifndef DOMPROF_PACE_H
#define DOMPROF_PACE_H

#include <xen/types.h>

#include <domprof-control.h>

#define PACE_WINDOW_SAMPLES 16U

struct pace {
    uint32_t period;
    uint32_t least, most;
    bool adaptive;

    uint64_t window_tsc; /* What a window should last, at the least. */
    uint64_t start_tsc;
    uint64_t start_idle_epoch;
    unsigned int samples;
};

void pace_init(struct pace *pace, const struct domprof_event *event,
               uint32_t least, uint32_t most, uint64_t tsc_hz);

/* `idle_epoch` changes whenever the CPU has been idle. */
void pace_note_interrupt(struct pace *pace, uint64_t tsc, uint64_t idle_epoch);

static inline bool pace_is_throttled(const struct pace *pace)
{
    return !pace->adaptive && pace->period > pace->least;
}

#endif
