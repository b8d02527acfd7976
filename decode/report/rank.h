/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <glib.h>
#include <stdint.h>

struct rank {
    uint64_t weight;
    uint32_t item;
};

/* Heaviest first; ties keep their order. May replace the array. */
void ranks_sort(GArray **ranks);
