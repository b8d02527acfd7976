/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Chooses the next period of an NMI source. One that was asked for as a rate
 * follows the workload. Any is lengthened while it would pass the limit on the
 * rate, and then stretched by the throttle.
 */
#ifndef DOMPROF_PACE_H
#define DOMPROF_PACE_H

#include <xen/types.h>

#include <domprof-control.h>

#define PACE_WINDOW_SAMPLES 16U

/* How far a CPU has come. */
struct pace_clock {
    uint64_t tsc;
    uint64_t idle_epoch; /* Changes whenever the CPU has been idle. */
};

struct pace {
    uint32_t period;
    uint32_t
        stride; /* Past the hardware's longest period: keep one in so many. */
    bool throttled;

    uint32_t unstretched;
    uint32_t least, most;
    bool adaptive;

    uint64_t window_tsc; /* What a window should last, at the least. */
    struct pace_clock start;
    unsigned int samples;
    uint64_t period_sum;
};

void pace_init(struct pace *pace, const struct domprof_event *event,
               uint32_t least, uint32_t most, uint64_t tsc_hz);

void pace_note_interrupt(struct pace *pace, const struct pace_clock *now,
                         uint32_t stretch);

#endif
