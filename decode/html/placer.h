/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the place of a recording's samples in each kind of cube. Each id is named once. */
#pragma once

#include "decode/html/cube.h"
#include "decode/recording/recording.h"

enum cube_kind {
    CUBE_STACKS,    /* Domain, comm, callers, function. */
    CUBE_FUNCTIONS, /* Domain, comm, function. */
    CUBE_TASKS,     /* Domain, thread. */
    CUBE_CPUS,      /* CPU, domain. */

    /* Of IBS events. */
    CUBE_INSTRUCTIONS, /* Domain, comm, instruction. */
    CUBE_LATENCIES,    /* Domain, range of latencies. */
    CUBE_SOURCES,      /* Domain, where the data came from. */
    CUBE_KINDS,
};

/*
 * Borrows its arguments. The tails of CUBE_STACKS go into `stacks`, and all else into `paths`.
 * `with_hosts` keeps the domains and CPUs of several hosts apart.
 */
struct placer *placer_new(const struct recording *recording, struct labels *labels,
                          struct paths *paths, struct paths *stacks, bool with_hosts);
/* Fills the samples' places. */
void placer_place(struct placer *placer, enum cube_kind kind, struct placed_samples *samples);
uint32_t placer_domain_label(struct placer *placer, uint32_t domain_id);
/* Without a host, which a CPU's number does not tell. */
uint32_t placer_cpu_label(struct placer *placer, uint32_t cpu);
/* Accepts NULL. */
void placer_free(struct placer *placer);
