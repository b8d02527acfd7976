/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns a sample's address and call chain into a location and a frame, defining each only once. */
#pragma once

#include "decode/perf/machine.h"
#include "decode/recording/recording.h"

struct step {
    uint64_t ip;
    struct placement *placement;
    uint64_t path_key; /* A hash of this step and all that call it. */
    bool is_return;
};

/* A stack whose addresses have been placed, so that later mappings do not change it. */
struct placed_stack {
    struct step leaf;
    size_t depth;
    struct step callers[RECORDING_MAX_CALLERS]; /* Innermost first. */
};

struct stacks;

/* Borrows its arguments. */
struct stacks *stacks_new(struct machine *machine, struct writer *writer);
/* Accepts NULL. */
void stacks_free(struct stacks *stacks);

/*
 * `cpu_mode` is that of `ip`, as in a record's misc. This starts the cache misses of
 * stacks_resolve(), so place a few more stacks before that.
 */
void stacks_place(struct stacks *stacks, const struct thread *thread, unsigned cpu_mode,
                  uint64_t ip, struct wire_cursor chain, struct placed_stack *stack);
/* Sets the location and caller of `sample`. */
void stacks_resolve(struct stacks *stacks, const struct placed_stack *stack, struct sample *sample);

/* Where the interrupt landed, or 0 if the chain is empty. */
uint64_t stacks_first_address(struct wire_cursor chain);
