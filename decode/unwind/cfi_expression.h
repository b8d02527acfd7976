/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Works out a DWARF expression with the registers left open. Private to the CFI code. */
#pragma once

#include "decode/unwind/cfi_numbers.h"
#include "decode/unwind/unwind.h"

/* base + offset, or the word there plus an addend. With UNWIND_BASE_NONE, just `offset`. */
struct cfi_term {
    enum unwind_base base;
    uint64_t offset;
    bool is_loaded;
    uint64_t addend;
};

/* For DWARF's number of sp or bp; UNWIND_BASE_NONE for any other. */
enum unwind_base cfi_register_base(uint64_t number, bool is_32_bit);

/*
 * `address` is the instruction's, on which the expression of a PLT depends. The
 * result has no base if no term can stand for it.
 */
struct cfi_term cfi_expression_evaluate(struct wire_cursor code, uint64_t address, bool is_32_bit);
