/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What one guest's user code may cost. Work is counted in bytes read, and a read
 * counts as at least a page. A guest that uses its allowance up loses only names.
 */
#pragma once

#include "agent/linux/reader.h"

/* The most that one load takes from one file, and about the most that it keeps. */
#define ALLOWANCE_MAX_LOAD_BYTES (UINT64_C(24) << 20)

/* Rules for unwinding that are kept, of all files together. */
#define ALLOWANCE_MAX_RULES 81920U

/* Caches are swept this often, and when they are full drop what has lain unused this long. */
#define SWEEP_ROUNDS 16
/* They drop it in any case after this long. */
#define KEEP_ROUNDS 1024

struct allowance {
    struct kernel_reader reader;
    uint64_t round;      /* From 1. */
    uint64_t held_bytes; /* Of symbols and call frame information. */
    bool lacked_memory;  /* For something that was wanted, at any time. */
};

void allowance_init(struct allowance *allowance, const struct linux_kernel *kernel);

void allowance_begin_round(struct allowance *allowance);

/* If not, the few reads that are left serve the sampled addresses of known files. */
bool allowance_has_spare_reads(const struct allowance *allowance);

bool allowance_memory_is_full(const struct allowance *allowance);

/* Whether symbols or frames that are wanted may be held, and else notes the lack. */
bool allowance_grant_memory(struct allowance *allowance);

/* Headers are small and give the build-id, so they have room beyond a full memory. */
bool allowance_has_room_for_headers(const struct allowance *allowance);

/* Whether that many bytes may be read and parsed now. Charges for the parsing. */
bool allowance_grant_load(struct allowance *allowance, uint64_t bytes);

void allowance_charge(struct allowance *allowance, uint64_t bytes);
