/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/xarray.h"

#include <string.h>

#define BITS_PER_LEVEL 6
#define MAX_SHIFT      36

/* A sibling entry gives the number of an earlier slot, which holds the pointer for both. */
static uint64_t pointer_in(const struct kernel_object *node, unsigned slot)
{
    uint64_t entry = object_word(node, XA_NODE_SLOTS, slot);

    if ((entry & 3) == 2 && entry >> 2 < slot)
        entry = object_word(node, XA_NODE_SLOTS, entry >> 2);
    return entry & 3 ? 0 : entry;
}

bool xarray_read_group(struct kernel_reader *reader, uint64_t head_va, uint64_t first_index,
                       uint64_t pointers[XA_NODE_SLOT_COUNT])
{
    uint64_t entry = reader_value(reader, head_va, sizeof(entry));
    struct kernel_object node;

    memset(pointers, 0, XA_NODE_SLOT_COUNT * sizeof(*pointers));
    if (!xarray_is_node(entry)) {
        if (first_index == 0 && (entry & 3) == 0)
            pointers[0] = entry;
        return entry != 0;
    }
    if (!reader_load(reader, STRUCT_XA_NODE, entry - 2, &node))
        return false;

    uint64_t shift = object_get(&node, XA_NODE_SHIFT);

    if (shift > MAX_SHIFT || shift % BITS_PER_LEVEL || first_index >> shift >= XA_NODE_SLOT_COUNT)
        return false;
    while (shift > 0) {
        entry = object_word(&node, XA_NODE_SLOTS, (first_index >> shift) % XA_NODE_SLOT_COUNT);
        if (!xarray_is_node(entry))
            break;
        shift -= BITS_PER_LEVEL;
        if (!reader_load(reader, STRUCT_XA_NODE, entry - 2, &node) ||
            object_get(&node, XA_NODE_SHIFT) != shift)
            return false;
    }
    for (unsigned i = 0; i < XA_NODE_SLOT_COUNT; i++)
        pointers[i] = pointer_in(&node, ((first_index + i) >> shift) % XA_NODE_SLOT_COUNT);
    return true;
}
