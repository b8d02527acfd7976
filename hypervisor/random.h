/* SPDX-License-Identifier: GPL-2.0-only */
/* Jitter for sampling periods. Takes no lock, so it serves in an NMI too. */
#ifndef DOMPROF_RANDOM_H
#define DOMPROF_RANDOM_H

#include <xen/types.h>

/* A linear congruential step, scaled so that its good, high bits decide. */
static inline uint32_t random_below(uint32_t *state, uint32_t limit)
{
    *state = *state * 1664525U + 1013904223U;

    return ((uint64_t)*state * limit) >> 32;
}

#endif
