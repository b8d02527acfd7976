/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a kallsyms table as the builds of various kernels do. */
#pragma once

#include <glib.h>
#include <stdint.h>

enum fake_kallsyms_layout {
    FAKE_KALLSYMS_5_10, /* Offsets first. */
    FAKE_KALLSYMS_6_1,  /* And the order by name before the tokens. */
    FAKE_KALLSYMS_6_12, /* Offsets last. */
    FAKE_KALLSYMS_6_15, /* And unsigned, with per-CPU symbols inside the image. */
    FAKE_KALLSYMS_7_2,  /* Offsets from their own address, and parts aligned to 4. */
    FAKE_KALLSYMS_LAYOUT_COUNT,
};

/* Names may use this, which has a token of its own. */
#define FAKE_LONG_TOKEN "a_token_longer_than_most_"

struct fake_symbol {
    uint64_t va;
    char *name; /* Starts with the type letter. */
};

/* The symbols ascend. The table is to lie at `table_va`. */
GByteArray *fake_kallsyms_write(const GArray *symbols, enum fake_kallsyms_layout layout,
                                uint64_t base_va, uint64_t table_va);
