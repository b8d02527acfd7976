/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Chooses the next period of an NMI source. One that was asked for as a rate
 * follows the workload. Any is lengthened while it would pass the limits on
 * rate and cost, so that the sampler cannot keep a CPU busy with sampling
 * itself.
 */
#ifndef DOMPROF_PACE_H
#define DOMPROF_PACE_H

#include <xen/types.h>

#include <domprof-control.h>

#define PACE_WINDOW_SAMPLES 16U

/* How far a CPU has come. */
struct pace_clock {
    uint64_t tsc;
    uint64_t cost_tsc;   /* The sampler's, for all events. */
    uint64_t idle_epoch; /* Changes whenever the CPU has been idle. */
};

struct pace {
    uint32_t period;
    uint32_t least, most;
    bool adaptive;
    bool throttled;

    uint64_t window_tsc; /* What a window should last, at the least. */
    struct pace_clock start;
    unsigned int samples;
};

void pace_init(struct pace *pace, const struct domprof_event *event,
               uint32_t least, uint32_t most, uint64_t tsc_hz);

void pace_note_interrupt(struct pace *pace, const struct pace_clock *now);

#endif
