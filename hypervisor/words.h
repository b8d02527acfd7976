/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef DOMPROF_WORDS_H
#define DOMPROF_WORDS_H

#include <xen/types.h>

/* Compares a multiple of 8 bytes. Xen's memcmp() takes them one by one. */
static inline bool same_words(const void *a, const void *b, size_t size)
{
    uint64_t differences = 0;

#pragma GCC unroll 8
    for ( size_t i = 0; i < size; i += sizeof(uint64_t) )
    {
        uint64_t first, second;

        __builtin_memcpy(&first, (const char *)a + i, sizeof(first));
        __builtin_memcpy(&second, (const char *)b + i, sizeof(second));
        differences |= first ^ second;
    }

    return !differences;
}

#endif
