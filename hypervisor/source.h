/* SPDX-License-Identifier: GPL-2.0-only */
/* A piece of hardware on one CPU that raises NMIs: an IBS unit or a counter. */
#ifndef DOMPROF_SOURCE_H
#define DOMPROF_SOURCE_H

#include "pace.h"

enum poll {
    POLL_NOTHING,
    POLL_REJECTED, /* It had fired, but a filter or an erratum voids the sample.
                    */
    POLL_SAMPLE,
};

struct counter {
    unsigned int select_msr, value_msr;
    uint32_t saved_lvt;
    uint64_t loaded;     /* The register's value when it was last set, */
    uint64_t total;      /* and all that was counted before then. */
    uint64_t mark;       /* The total when a handler of ours began. */
    uint64_t in_sampler; /* All that was counted in those handlers. */
    uint64_t weighed;    /* What the samples so far stand for. */
};

struct source {
    const struct source_ops *ops;
    struct domprof_event config;
    uint8_t event;
    uint32_t random;
    struct pace pace;
    uint64_t throttled;
    unsigned int fired, fired_at_check;
    struct counter counter;
};

/* All but check() and most_period() run on the source's CPU, with interrupts
 * off. */
struct source_ops {
    uint32_t least_period;
    uint32_t (*most_period)(const struct domprof_event *event);

    /* Whether this host can sample the event. */
    int (*check)(const struct domprof_event *event);

    /* Takes the hardware and clears it, without starting it. */
    int (*claim)(struct source *source);
    void (*start)(struct source *source);

    /* Stops it and gives it back. One NMI may still be on its way. */
    void (*release)(struct source *source);

    /* NMI context: if it has fired, fills in all but the frame, and restarts
     * it. */
    enum poll (*poll)(struct source *source, union domprof_any_sample *record);

    /* Whether it waits for an NMI handler, or has lost its settings. */
    bool (*is_stalled)(const struct source *source);
};

#endif
