/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <stdint.h>

/* Spells a DOMPROF_REASON(), such as "hypercall:mmu_update"; g_free() it. NULL if unknown. */
char *reason_name(uint32_t reason);
