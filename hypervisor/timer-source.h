/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The timer event. Xen's timers run in a softirq and never see the interrupted
 * frame. So our timer only makes the APIC fire; the sample is taken by a
 * wrapper around that interrupt's handler, once the deadline has passed.
 */
#ifndef DOMPROF_TIMER_SOURCE_H
#define DOMPROF_TIMER_SOURCE_H

#include <xen/timer.h>

#include "throttle.h"

struct timer_source {
    struct timer timer;
    unsigned int cpu;
    uint8_t event;
    bool running;
    s_time_t period_ns;
    const struct throttle *throttle;
    uint32_t stretch; /* How many periods the sample that is due stands for, */
    s_time_t stretch_end_ns; /* and when they end. */
    uint64_t throttled;
    s_time_t deadline_ns;
    uint32_t random;
};

/* For hooks.c. */
void timer_source_hook(void);
void timer_source_unhook(void);

void timer_source_init(struct timer_source *source, unsigned int cpu,
                       uint8_t event, s_time_t period_ns,
                       const struct throttle *throttle);
void timer_source_destroy(struct timer_source *source);

/* On the source's CPU, with interrupts off. */
void timer_source_start(struct timer_source *source);
void timer_source_stop(struct timer_source *source);

/* Likewise. Starts again if the CPU has been offline. */
void timer_source_check(struct timer_source *source);

#endif
