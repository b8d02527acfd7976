/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <glib.h>
#include <math.h>
#include <stdint.h>

/* From 0 to count - 1, where n is about as likely as 1 / (n + 1). */
static inline uint32_t long_tailed(GRand *random, uint32_t count)
{
    return (uint32_t)pow(count + 1, g_rand_double(random)) - 1;
}
