/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Loops whose one costly instruction or cache line is known. The self-test runs
 * them in dom0, and the lab's tests in guests.
 */
#pragma once

#include <stdint.h>

enum workload_kind {
    WORKLOAD_CHASE,   /* A load that misses every cache. */
    WORKLOAD_BRANCH,  /* A branch on random bits. */
    WORKLOAD_ICACHE,  /* Jumps through more code than the instruction caches hold. */
    WORKLOAD_SHARING, /* Two threads that write to one cache line. */
    WORKLOAD_KINDS,
};

struct workload {
    const char *name;           /* Also that of its threads. */
    uintptr_t start_va, end_va; /* Of the culprit: an instruction, the code, or the line. */
};

/* Runs it on threads of this process. One workload at a time. */
struct workload workload_start(enum workload_kind kind);
void workload_stop(void);

const char *workload_name(enum workload_kind kind);
