/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A made-up guest is too large to be an input, so an input is a list of blows to it. Each picks
 * a region and a word in use there, and changes that or a neighbour: at once, or between reads.
 */
#pragma once

#include "tests/support/fake-linux.h"
#include "tests/support/fuzzing.h"

struct damage {
    struct fake_linux *guest;
    GPtrArray *regions; /* Each is a GPtrArray of places. */
};

/* Adds a region: the 32-bit words of that memory that are not zero. */
void damage_add_region(struct damage *damage, uint64_t va, size_t size);

/* One guest at a time can be damaged. */
void damage_begin(const struct damage *damage, struct fuzz_input input);
/* Puts everything back. */
void damage_end(void);

/* Seeds of one blow to each region, after that first byte. */
void damage_seed(const struct damage *damage, uint8_t first_byte);
