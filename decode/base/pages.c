/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/base/pages.h"

#include <stdint.h>
#include <sys/mman.h>

#define PAGE_BYTES      4096U
#define HUGE_PAGE_BYTES (2U << 20)

void pages_prefer_huge(void *block, size_t size)
{
    const size_t lead = (uintptr_t)block % PAGE_BYTES;

    /* The whole block, since realloc() must copy one whose mapping is split. */
    if (size >= HUGE_PAGE_BYTES)
        (void)madvise((char *)block - lead, size + lead, MADV_HUGEPAGE);
}
