/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/base/pages.h"

#include <stdint.h>
#include <sys/mman.h>

#define PAGE_BYTES      4096U
#define HUGE_PAGE_BYTES (2U << 20)

void *pages_extend_array(GArray *array, unsigned count)
{
    const size_t element_bytes = g_array_get_element_size(array);
    const size_t old_bytes = array->len * element_bytes;
    const size_t new_bytes = old_bytes + count * element_bytes;

    g_array_set_size(array, array->len + count);
    /* A GArray grows by powers of two. */
    if (g_bit_storage(new_bytes) > g_bit_storage(old_bytes))
        pages_prefer_huge(array->data, (size_t)1 << g_bit_storage(new_bytes - 1));
    return array->data + old_bytes;
}

void pages_prefer_huge(void *block, size_t size)
{
    const size_t lead = (uintptr_t)block % PAGE_BYTES;

    /* The whole block, since realloc() must copy one whose mapping is split. */
    if (size >= HUGE_PAGE_BYTES)
        (void)madvise((char *)block - lead, size + lead, MADV_HUGEPAGE);
}
