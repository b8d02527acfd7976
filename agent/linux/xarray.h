/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's sparse array of pointers: a tree with 64 slots to a node. */
#pragma once

#include "agent/linux/reader.h"

/*
 * The pointers at the 64 indices from `first_index`, a multiple of 64. An entry
 * that spans several indices appears at each. Whatever is no pointer becomes 0.
 */
bool xarray_read_group(struct kernel_reader *reader, uint64_t head_va, uint64_t first_index,
                       uint64_t pointers[XA_NODE_SLOT_COUNT]);

/* The low bits of an entry tell its kind, in maple trees too. */
static inline bool xarray_is_node(uint64_t entry)
{
    return (entry & 3) == 2 && is_kernel_address(entry);
}
