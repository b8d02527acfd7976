/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names that a JIT runtime lists in /tmp/perf-PID.map, as its own process sees that path. */
#pragma once

#include "agent/user/allowance.h"
#include "agent/user/file-copy.h"
#include "decode/symbols/symtab.h"

/* Zeroed, it has not been looked for yet. */
struct jit_map {
    struct symtab *symbols;
    uint64_t held_bytes;
    struct guest_inode inode; /* As it was when it was read. */
    uint64_t next_round;
    uint32_t wait_rounds;
};

/* Reads the file if it is new or has changed. Does nothing a second time in one round. */
void jit_map_refresh(struct jit_map *map, struct allowance *allowance, uint32_t pid,
                     uint64_t mm_va);

void jit_map_clear(struct jit_map *map, struct allowance *allowance);
