/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/orc-table.h"

/* A read costs much more than its bytes do, so a search ends by reading a whole block. */
#define BLOCK_ENTRIES  256
#define SAMPLE_ENTRIES 512

#define REGISTER_MASK 15
#define BP_SHIFT      4
#define TYPE_SHIFT    8

struct orc_registers {
    uint8_t sp, bp, previous_sp, sp_indirect, bp_indirect;
};

struct orc_types {
    uint8_t mask, call, registers, interrupt;
    uint16_t end_bits; /* Set, with no base register, at the end of a stack. */
};

struct orc_format {
    const struct orc_registers *registers;
    const struct orc_types *types;
};

static const struct orc_registers first_registers = {
    .sp = 5, .bp = 4, .previous_sp = 1, .sp_indirect = 9, .bp_indirect = 8};
static const struct orc_registers registers_of_7 = {
    .sp = 3, .bp = 4, .previous_sp = 8, .sp_indirect = 9, .bp_indirect = 10};

/* 6.3 moved the end flag up by one bit. */
static const struct orc_types first_types = {
    .mask = 3, .call = 0, .registers = 1, .interrupt = 2, .end_bits = 0xc00};
static const struct orc_types types_of_6_4 = {
    .mask = 7, .call = 2, .registers = 3, .interrupt = 4, .end_bits = 0x100};

static const struct orc_format formats[] = {
    {&first_registers, &first_types},
    {&first_registers, &types_of_6_4},
    {&registers_of_7, &types_of_6_4},
};

/* The commonest entry by far is that for a function's first instruction. */
const struct orc_format *orc_table_format(const struct orc_table *table, struct kernel_view *view)
{
    const uint32_t count = MIN(table->count, SAMPLE_ENTRIES);
    const uint64_t middle = (table->count - count) / 2;
    struct orc_entry entries[SAMPLE_ENTRIES];
    const struct orc_format *best = nullptr;
    uint32_t best_votes = count / 32;

    if (!kernel_view_read(view, table->entries_va + middle * sizeof(*entries), entries,
                          count * sizeof(*entries)))
        return nullptr;
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        const uint16_t bits = formats[i].registers->sp | formats[i].types->call << TYPE_SHIFT;
        uint32_t votes = 0;

        for (uint32_t j = 0; j < count; j++)
            votes += entries[j].bits == bits && entries[j].sp_offset == sizeof(uint64_t);
        if (votes > best_votes) {
            best = &formats[i];
            best_votes = votes;
        }
    }
    return best;
}

static uint32_t block_count(const struct orc_table *table)
{
    return (table->count + BLOCK_ENTRIES - 1) / BLOCK_ENTRIES;
}

void orc_table_index(struct orc_table *table)
{
    table->block_starts = g_new0(uint64_t, block_count(table));
}

static uint64_t slot_va(const struct orc_table *table, uint64_t index)
{
    return table->addresses_va + index * sizeof(int32_t);
}

static bool find_block_start(const struct orc_table *table, struct kernel_view *view,
                             uint64_t block, uint64_t *code_va)
{
    const uint64_t va = slot_va(table, block * BLOCK_ENTRIES);
    int32_t relative;

    *code_va = table->block_starts ? table->block_starts[block] : 0;
    if (*code_va != 0)
        return true;
    if (!kernel_view_read(view, va, &relative, sizeof(relative)))
        return false;
    *code_va = va + (uint64_t)relative;
    if (table->block_starts)
        table->block_starts[block] = *code_va;
    return true;
}

/* Of several entries for one address the last counts: those before it end other code. */
static bool find_entry(const struct orc_table *table, struct kernel_view *view, uint64_t code_va,
                       struct orc_entry *entry)
{
    uint32_t block = 0;

    for (uint32_t end = block_count(table); end - block > 1;) {
        const uint32_t middle = block + (end - block) / 2;
        uint64_t start_va;

        if (!find_block_start(table, view, middle, &start_va))
            return false;
        if (start_va <= code_va)
            block = middle;
        else
            end = middle;
    }

    const uint64_t first = (uint64_t)block * BLOCK_ENTRIES;
    const size_t count = MIN(table->count - first, BLOCK_ENTRIES);
    int32_t relative[BLOCK_ENTRIES];
    size_t passed = 0;

    if (!kernel_view_read(view, slot_va(table, first), relative, count * sizeof(*relative)))
        return false;
    while (passed < count && slot_va(table, first + passed) + (uint64_t)relative[passed] <= code_va)
        passed++;
    return passed > 0 &&
           kernel_view_read(view, table->entries_va + (first + passed - 1) * sizeof(*entry), entry,
                            sizeof(*entry));
}

static struct unwind_rule compile_call(const struct orc_entry *entry,
                                       const struct orc_registers *registers)
{
    const uint8_t base = entry->bits & REGISTER_MASK;
    const bool from_bp = base == registers->bp || base == registers->bp_indirect;
    struct unwind_rule rule =
        unwind_call_rule(from_bp ? UNWIND_BASE_BP : UNWIND_BASE_SP, entry->sp_offset);

    if (base == registers->bp_indirect) {
        rule.cfa_is_loaded = true;
    } else if (base == registers->sp_indirect) {
        /* The top of an interrupt stack holds the sp of the stack before it. */
        rule.cfa_is_loaded = true;
        rule.cfa.offset = 0;
        rule.cfa_addend = entry->sp_offset;
    } else if (base != registers->sp && base != registers->bp) {
        rule.kind = UNWIND_RULE_UNKNOWN;
    }
    return rule;
}

static struct unwind_rule compile(const struct orc_entry *entry, const struct orc_format *format)
{
    const struct orc_registers *registers = format->registers;
    const struct orc_types *types = format->types;
    const uint8_t sp_base = entry->bits & REGISTER_MASK;
    const uint8_t bp_base = entry->bits >> BP_SHIFT & REGISTER_MASK;
    const uint8_t type = entry->bits >> TYPE_SHIFT & types->mask;
    struct unwind_rule rule = {.kind = UNWIND_RULE_UNKNOWN};

    /* Entry code that has no stack yet is marked like the start of a thread, but calls nothing. */
    if (sp_base == 0 && (entry->bits & types->end_bits))
        rule.kind = UNWIND_RULE_OUTERMOST_CALLER;
    else if (type == types->call)
        rule = compile_call(entry, registers);
    else if (type == types->registers && sp_base == registers->sp)
        rule =
            unwind_saved_registers_rule(UNWIND_RULE_LINUX_ENTRY, UNWIND_BASE_SP, entry->sp_offset);
    else if (type == types->interrupt && sp_base == registers->sp)
        rule = unwind_interrupt_rule(UNWIND_RULE_LINUX_ENTRY, UNWIND_BASE_SP, entry->sp_offset);

    if (bp_base == registers->bp)
        rule.bp = (struct unwind_place){entry->bp_offset, UNWIND_BASE_BP};
    else if (bp_base == registers->previous_sp && type == types->call)
        rule.bp = (struct unwind_place){entry->bp_offset, UNWIND_BASE_CFA};
    else if (bp_base != 0)
        rule.bp.base = UNWIND_BASE_NONE;
    return rule;
}

struct unwind_rule orc_table_find(const struct orc_table *table, const struct orc_format *format,
                                  struct kernel_view *view, uint64_t code_va)
{
    struct orc_entry entry;

    if (!format || table->count > ORC_MAX_ENTRIES || !find_entry(table, view, code_va, &entry))
        return (struct unwind_rule){.kind = UNWIND_RULE_UNKNOWN};
    return compile(&entry, format);
}
