/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/unwind/cfi_expression.h"

#include <dwarf.h>

#define MAX_DEPTH 8

enum {
    I386_SP = 4,
    I386_BP = 5,
    I386_IP = 8,
    X86_64_BP = 6,
    X86_64_SP = 7,
    X86_64_IP = 16,
};

struct evaluator {
    uint64_t address;
    bool is_32_bit;
    struct cfi_term stack[MAX_DEPTH];
    size_t depth;
};

enum unwind_base cfi_register_base(uint64_t number, bool is_32_bit)
{
    if (number == (is_32_bit ? I386_SP : X86_64_SP))
        return UNWIND_BASE_SP;
    return number == (is_32_bit ? I386_BP : X86_64_BP) ? UNWIND_BASE_BP : UNWIND_BASE_NONE;
}

static bool push(struct evaluator *evaluator, enum unwind_base base, uint64_t offset)
{
    if (evaluator->depth == MAX_DEPTH)
        return false;
    evaluator->stack[evaluator->depth++] = (struct cfi_term){.base = base, .offset = offset};
    return true;
}

static bool push_register(struct evaluator *evaluator, uint64_t number, uint64_t offset)
{
    const enum unwind_base base = cfi_register_base(number, evaluator->is_32_bit);

    /* Only its low bits are ever used, and loading keeps those. */
    if (number == (evaluator->is_32_bit ? I386_IP : X86_64_IP))
        return push(evaluator, UNWIND_BASE_NONE, evaluator->address + offset);
    return base != UNWIND_BASE_NONE && push(evaluator, base, offset);
}

static bool dereference(struct evaluator *evaluator)
{
    if (evaluator->depth == 0)
        return false;

    struct cfi_term *top = &evaluator->stack[evaluator->depth - 1];

    if (top->is_loaded || top->base == UNWIND_BASE_NONE)
        return false;
    top->is_loaded = true;
    return true;
}

static bool combine(struct evaluator *evaluator, uint8_t operation)
{
    if (evaluator->depth < 2 || evaluator->stack[evaluator->depth - 1].base != UNWIND_BASE_NONE)
        return false;

    const uint64_t right = evaluator->stack[--evaluator->depth].offset;
    struct cfi_term *left = &evaluator->stack[evaluator->depth - 1];
    uint64_t *number = left->is_loaded ? &left->addend : &left->offset;
    const bool is_constant = left->base == UNWIND_BASE_NONE;

    if (operation == DW_OP_plus)
        *number += right;
    else if (operation == DW_OP_minus)
        *number -= right;
    else if (operation == DW_OP_and && is_constant)
        *number &= right;
    else if (operation == DW_OP_ge && is_constant)
        *number = (int64_t)*number >= (int64_t)right;
    else if (operation == DW_OP_shl && is_constant && right < 64)
        *number <<= right;
    else
        return false;
    return true;
}

static bool execute(struct evaluator *evaluator, struct wire_cursor *code)
{
    const uint8_t operation = cfi_unsigned(code, 1);

    switch (operation) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(evaluator, UNWIND_BASE_NONE, operation - DW_OP_lit0);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(evaluator, operation - DW_OP_breg0, cfi_signed_leb(code));
    case DW_OP_plus_uconst:
        return push(evaluator, UNWIND_BASE_NONE, wire_number(code)) &&
               combine(evaluator, DW_OP_plus);
    case DW_OP_deref:
        return dereference(evaluator);
    default:
        return combine(evaluator, operation);
    }
}

struct cfi_term cfi_expression_evaluate(struct wire_cursor code, uint64_t address, bool is_32_bit)
{
    struct evaluator evaluator = {.address = address, .is_32_bit = is_32_bit};

    while (wire_has_more(&code)) {
        if (!execute(&evaluator, &code))
            wire_fail(&code);
    }
    if (code.failed || evaluator.depth == 0)
        return (struct cfi_term){.base = UNWIND_BASE_NONE};
    return evaluator.stack[evaluator.depth - 1];
}
