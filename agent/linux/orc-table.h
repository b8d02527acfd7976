/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One ORC table, of the kernel or of a module, searched where it lies in the
 * guest. It is two arrays of equal length: ascending code addresses, each relative
 * to its own place, and the entries that hold from those addresses on.
 */
#pragma once

#include "agent/linux/view.h"
#include "decode/unwind/unwind.h"

#define ORC_MAX_ENTRIES (1U << 22)

struct orc_entry {
    int16_t sp_offset;
    int16_t bp_offset;
    uint16_t bits; /* sp's base register : 4, bp's : 4, then the type and flags. */
};

struct orc_table {
    uint64_t addresses_va;
    uint64_t entries_va;
    uint32_t count;
    uint64_t *block_starts; /* From orc_table_index(), to spare reads; or NULL. */
};

/* The meaning of an entry's bits, which has changed twice. */
struct orc_format;

/* Told from the entries, since distributions take such changes into older versions. Or NULL. */
const struct orc_format *orc_table_format(const struct orc_table *table, struct kernel_view *view);

/* Makes room for block_starts, which fills as it is used; g_free() it. */
void orc_table_index(struct orc_table *table);

/* UNWIND_RULE_UNKNOWN if the table has nothing to say, or cannot be read. */
struct unwind_rule orc_table_find(const struct orc_table *table, const struct orc_format *format,
                                  struct kernel_view *view, uint64_t code_va);
