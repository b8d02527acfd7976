/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns a sample's address and call chain into a location and a frame, defining each only once. */
#pragma once

#include "decode/perf/machine.h"

struct stacks;

/* Borrows its arguments. */
struct stacks *stacks_new(struct machine *machine, struct writer *writer);
/* Accepts NULL. */
void stacks_free(struct stacks *stacks);

/* Sets the location and caller of `sample`. `cpu_mode` is that of `ip`, as in a record's misc. */
void stacks_resolve(struct stacks *stacks, const struct thread *thread, unsigned cpu_mode,
                    uint64_t ip, struct wire_cursor chain, struct sample *sample);

/* Where the interrupt landed, or 0 if the chain is empty. */
uint64_t stacks_first_address(struct wire_cursor chain);
