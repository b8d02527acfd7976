/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/unwind/cfi_rule.h"

#include <dwarf.h>

#define MAX_DEPTH 8

/* DWARF's numbers for the registers. */
struct machine {
    uint64_t sp, bp, ip;
    bool is_32_bit;
};

static const struct machine x86_64_machine = {.sp = 7, .bp = 6, .ip = 16};
static const struct machine i386_machine = {.sp = 4, .bp = 5, .ip = 8, .is_32_bit = true};

/*
 * Expressions are worked out with the registers left open. A term is base + offset,
 * or the word there plus an addend. With UNWIND_BASE_NONE it is the constant `offset`.
 */
struct term {
    enum unwind_base base;
    uint64_t offset;
    bool is_loaded;
    uint64_t addend;
};

struct evaluator {
    const struct machine *machine;
    uint64_t address;
    struct term stack[MAX_DEPTH];
    size_t depth;
};

static bool push(struct evaluator *evaluator, enum unwind_base base, uint64_t offset)
{
    if (evaluator->depth == MAX_DEPTH)
        return false;
    evaluator->stack[evaluator->depth++] = (struct term){.base = base, .offset = offset};
    return true;
}

static bool push_register(struct evaluator *evaluator, uint64_t number, uint64_t offset)
{
    const struct machine *machine = evaluator->machine;

    /* Only its low bits are ever used, and loading keeps those. */
    if (number == machine->ip)
        return push(evaluator, UNWIND_BASE_NONE, evaluator->address + offset);
    if (number == machine->sp)
        return push(evaluator, UNWIND_BASE_SP, offset);
    return number == machine->bp && push(evaluator, UNWIND_BASE_BP, offset);
}

static bool dereference(struct evaluator *evaluator)
{
    if (evaluator->depth == 0)
        return false;

    struct term *top = &evaluator->stack[evaluator->depth - 1];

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
    struct term *left = &evaluator->stack[evaluator->depth - 1];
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

static bool execute(struct evaluator *evaluator, const Dwarf_Op *op)
{
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(evaluator, UNWIND_BASE_NONE, op->atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(evaluator, UNWIND_BASE_NONE, op->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(evaluator, op->atom - DW_OP_breg0, op->number);
    case DW_OP_bregx:
        return push_register(evaluator, op->number, op->number2);
    case DW_OP_call_frame_cfa:
        return push(evaluator, UNWIND_BASE_CFA, 0);
    case DW_OP_plus_uconst:
        return push(evaluator, UNWIND_BASE_NONE, op->number) && combine(evaluator, DW_OP_plus);
    case DW_OP_deref:
        return dereference(evaluator);
    default:
        return combine(evaluator, op->atom);
    }
}

static bool fits(uint64_t number)
{
    return (int64_t)number == (int32_t)number;
}

/* `evaluator` is a fresh one. */
static bool evaluate(struct evaluator evaluator, const Dwarf_Op *ops, size_t count,
                     struct term *result)
{
    for (size_t i = 0; i < count; i++) {
        if (!execute(&evaluator, &ops[i]))
            return false;
    }
    if (evaluator.depth == 0)
        return false;
    *result = evaluator.stack[evaluator.depth - 1];
    return result->base != UNWIND_BASE_NONE && fits(result->offset) && fits(result->addend);
}

/* Fails for a register that is kept anywhere but in memory. An undefined one has no base. */
static bool find_register(const struct evaluator *evaluator, Dwarf_Frame *row, int number,
                          struct unwind_place *place)
{
    Dwarf_Op room[3];
    Dwarf_Op *ops;
    size_t count;
    struct term term;

    if (dwarf_frame_register(row, number, room, &ops, &count) != 0)
        return false;
    if (count == 0) {
        *place = (struct unwind_place){0, ops ? UNWIND_BASE_NONE : UNWIND_BASE_SAME};
        return true;
    }
    if (!evaluate(*evaluator, ops, count, &term) || term.is_loaded)
        return false;
    *place = (struct unwind_place){(int32_t)term.offset, term.base};
    return true;
}

struct unwind_rule cfi_rule_compile(Dwarf_Frame *row, uint64_t address, bool is_32_bit)
{
    const struct machine *machine = is_32_bit ? &i386_machine : &x86_64_machine;
    const struct evaluator evaluator = {.machine = machine, .address = address};
    struct unwind_rule rule = {.kind = UNWIND_RULE_UNKNOWN, .is_32_bit = machine->is_32_bit};
    bool is_signal;
    const int ip_column = dwarf_frame_info(row, NULL, NULL, &is_signal);
    Dwarf_Op *ops;
    size_t count;
    struct term cfa;

    if (dwarf_frame_cfa(row, &ops, &count) != 0 || !evaluate(evaluator, ops, count, &cfa) ||
        !find_register(&evaluator, row, ip_column, &rule.ip))
        return rule;

    rule.cfa = (struct unwind_place){(int32_t)cfa.offset, cfa.base};
    rule.cfa_is_loaded = cfa.is_loaded;
    rule.cfa_addend = (int32_t)cfa.addend;
    if (!find_register(&evaluator, row, (int)machine->bp, &rule.bp))
        rule.bp.base = UNWIND_BASE_NONE;
    if (rule.ip.base == UNWIND_BASE_NONE)
        rule.kind = UNWIND_RULE_OUTERMOST;
    else
        rule.kind = is_signal ? UNWIND_RULE_SIGNAL : UNWIND_RULE_CALL;
    return rule;
}
