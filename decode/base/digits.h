/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Numbers as text, where printf() would be most of a command's time. Each returns the text's end.
 */
#pragma once

#include <stdint.h>
#include <string.h>

#define DIGITS_MAX_BYTES 20

/* The last `count` digits, with leading zeros. */
static inline char *digits_put_exactly(char *at, uint64_t number, unsigned count)
{
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    unsigned left = count;

    for (; left >= 2; left -= 2, number /= 100)
        memcpy(at + left - 2, pairs + number % 100 * 2, 2);
    if (left)
        *at = (char)('0' + number % 10);
    return at + count;
}

static inline unsigned digits_count(uint64_t number)
{
    unsigned count = 1;

    for (; number >= 10000; number /= 10000)
        count += 4;
    return count + (number >= 10) + (number >= 100) + (number >= 1000);
}

static inline char *digits_put(char *at, uint64_t number)
{
    return digits_put_exactly(at, number, digits_count(number));
}

/* With "0x". */
static inline char *digits_put_hex(char *at, uint64_t number)
{
    char *const end = at + 2 + (67 - __builtin_clzll(number | 1)) / 4;

    at[0] = '0';
    at[1] = 'x';
    for (char *digit = end - 1; digit >= at + 2; digit--, number >>= 4)
        *digit = "0123456789abcdef"[number % 16];
    return end;
}
