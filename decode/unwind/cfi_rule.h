/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Runs an entry's instructions up to an address. Private to the CFI code.
 *
 * libdw can do this too, but allocates for each register number and remembered
 * state that it meets: ten bytes in a guest's file can cost it gigabytes.
 */
#pragma once

#include "decode/unwind/cfi_section.h"
#include "decode/unwind/unwind.h"

struct unwind_rule cfi_rule_compile(const struct cfi_entry *entry, uint64_t address);
