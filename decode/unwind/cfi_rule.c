/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/unwind/cfi_rule.h"

#include "decode/unwind/cfi_expression.h"

#include <dwarf.h>

#define MAX_REMEMBERED 8
/* Three instructions keep their operand in the low bits of the opcode. */
#define OPERAND_MASK 0x3f

/* All that matters of a row of the table. A register's term is the address that it is saved at. */
struct row {
    struct cfi_term cfa, ip, bp;
    bool is_outermost;
};

struct machine {
    const struct cfi_entry *entry;
    uint64_t address;
    uint64_t row_address;
    struct row row, initial;
    struct row remembered[MAX_REMEMBERED];
    size_t remembered_count;
};

static const struct cfi_term lost = {.base = UNWIND_BASE_NONE};
static const struct cfi_term same = {.base = UNWIND_BASE_SAME};

static bool is_bp(const struct machine *machine, uint64_t column)
{
    return cfi_register_base(column, machine->entry->is_32_bit) == UNWIND_BASE_BP;
}

static void set(struct machine *machine, uint64_t column, struct cfi_term term)
{
    if (column == machine->entry->ip_column) {
        machine->row.ip = term;
        machine->row.is_outermost = false;
    } else if (is_bp(machine, column)) {
        machine->row.bp = term;
    }
}

static void save_at(struct machine *machine, uint64_t column, uint64_t factored_offset)
{
    set(machine, column,
        (struct cfi_term){.base = UNWIND_BASE_CFA,
                          .offset = factored_offset * machine->entry->data_factor});
}

static void restore(struct machine *machine, uint64_t column)
{
    set(machine, column, is_bp(machine, column) ? machine->initial.bp : machine->initial.ip);
}

static struct cfi_term read_expression(const struct machine *machine, struct wire_cursor *code)
{
    return cfi_expression_evaluate(wire_block(code), machine->address, machine->entry->is_32_bit);
}

/* For the instructions that start with a column. */
static bool execute_on_column(struct machine *machine, uint8_t opcode, struct wire_cursor *code)
{
    const uint64_t column = wire_number(code);

    switch (opcode) {
    case DW_CFA_offset_extended:
        save_at(machine, column, wire_number(code));
        return true;
    case DW_CFA_offset_extended_sf:
        save_at(machine, column, cfi_signed_leb(code));
        return true;
    case DW_CFA_expression:
        set(machine, column, read_expression(machine, code));
        return true;
    case DW_CFA_restore_extended:
        restore(machine, column);
        return true;
    case DW_CFA_same_value:
        set(machine, column, same);
        return true;
    case DW_CFA_undefined:
        set(machine, column, lost);
        machine->row.is_outermost |= column == machine->entry->ip_column;
        return true;
    case DW_CFA_register:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        wire_number(code);
        set(machine, column, lost);
        return true;
    case DW_CFA_val_expression:
        read_expression(machine, code);
        set(machine, column, lost);
        return true;
    default:
        return false;
    }
}

static void define_cfa(struct machine *machine, uint8_t opcode, struct wire_cursor *code)
{
    struct cfi_term *cfa = &machine->row.cfa;

    *cfa = (struct cfi_term){.base = cfa->is_loaded ? UNWIND_BASE_NONE : cfa->base,
                             .offset = cfa->offset};
    if (opcode != DW_CFA_def_cfa_offset && opcode != DW_CFA_def_cfa_offset_sf)
        cfa->base = cfi_register_base(wire_number(code), machine->entry->is_32_bit);
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
        cfa->offset = wire_number(code);
    else if (opcode != DW_CFA_def_cfa_register)
        cfa->offset = cfi_signed_leb(code) * machine->entry->data_factor;
}

static bool execute(struct machine *machine, struct wire_cursor *code)
{
    const uint8_t opcode = cfi_unsigned(code, 1);

    switch (opcode) {
    case DW_CFA_nop:
        return true;
    case DW_CFA_advance_loc ... DW_CFA_advance_loc + OPERAND_MASK:
        machine->row_address += (opcode & OPERAND_MASK) * machine->entry->code_factor;
        return true;
    case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
        machine->row_address +=
            cfi_unsigned(code, 1U << (opcode - DW_CFA_advance_loc1)) * machine->entry->code_factor;
        return true;
    case DW_CFA_offset ... DW_CFA_offset + OPERAND_MASK:
        save_at(machine, opcode & OPERAND_MASK, wire_number(code));
        return true;
    case DW_CFA_restore ... DW_CFA_restore + OPERAND_MASK:
        restore(machine, opcode & OPERAND_MASK);
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        define_cfa(machine, opcode, code);
        return true;
    case DW_CFA_def_cfa_expression:
        machine->row.cfa = read_expression(machine, code);
        return true;
    case DW_CFA_remember_state:
        if (machine->remembered_count == MAX_REMEMBERED)
            return false;
        machine->remembered[machine->remembered_count++] = machine->row;
        return true;
    case DW_CFA_restore_state:
        if (machine->remembered_count == 0)
            return false;
        machine->row = machine->remembered[--machine->remembered_count];
        return true;
    case DW_CFA_GNU_args_size:
        wire_number(code);
        return true;
    default:
        return execute_on_column(machine, opcode, code);
    }
}

static bool run(struct machine *machine, struct wire_cursor code)
{
    while (wire_has_more(&code) && machine->row_address <= machine->address) {
        if (!execute(machine, &code))
            return false;
    }
    return !code.failed;
}

static bool fits(uint64_t number)
{
    return (int64_t)number == (int32_t)number;
}

static struct unwind_place place_of(const struct cfi_term *term, bool may_be_loaded)
{
    if (!fits(term->offset) || !fits(term->addend) || (term->is_loaded && !may_be_loaded))
        return (struct unwind_place){0, UNWIND_BASE_NONE};
    return (struct unwind_place){(int32_t)term->offset, term->base};
}

struct unwind_rule cfi_rule_compile(const struct cfi_entry *entry, uint64_t address)
{
    struct machine machine = {
        .entry = entry, .address = address, .row_address = entry->address, .row.bp = same};
    const struct row *row = &machine.row;
    const bool started = run(&machine, entry->initial_instructions);

    machine.initial = *row;
    if (!started || !run(&machine, entry->instructions))
        return (struct unwind_rule){.kind = UNWIND_RULE_UNKNOWN};
    if (row->is_outermost)
        return (struct unwind_rule){.kind = UNWIND_RULE_OUTERMOST};

    const struct unwind_rule rule = {
        .kind = entry->is_signal ? UNWIND_RULE_SIGNAL : UNWIND_RULE_CALL,
        .is_32_bit = entry->is_32_bit,
        .cfa_is_loaded = row->cfa.is_loaded,
        .cfa_addend = (int32_t)row->cfa.addend,
        .cfa = place_of(&row->cfa, true),
        .ip = place_of(&row->ip, false),
        .bp = place_of(&row->bp, false),
    };

    if (rule.cfa.base == UNWIND_BASE_NONE || rule.ip.base == UNWIND_BASE_NONE)
        return (struct unwind_rule){.kind = UNWIND_RULE_UNKNOWN};
    return rule;
}
