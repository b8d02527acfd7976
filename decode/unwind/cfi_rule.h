/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns one row of DWARF call frame information into a rule. Private to the CFI code. */
#pragma once

#include "decode/unwind/unwind.h"

#include <elfutils/libdw.h>

/* `address` is the instruction's, on which the row of a PLT depends. */
struct unwind_rule cfi_rule_compile(Dwarf_Frame *row, uint64_t address, bool is_32_bit);
