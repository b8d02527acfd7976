/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/aliases.h"

#include <string.h>

enum name_kind {
    NAME_BOUNDARY, /* The linker's mark for the edge of a section, which names no code. */
    NAME_PADDING,
    NAME_SECONDARY,
    NAME_FUNCTION,
};

static bool ends_with(const char *name, size_t length, const char *suffix)
{
    const size_t suffix_length = strlen(suffix);

    return length >= suffix_length &&
           memcmp(name + length - suffix_length, suffix, suffix_length) == 0;
}

static bool is_boundary(const char *name, size_t length)
{
    if (name[0] != '_')
        return false;
    if (name[1] == '_')
        return ends_with(name, length, "_text_start") || ends_with(name, length, "_text_end") ||
               ends_with(name, length, "_thunk_start") || ends_with(name, length, "_thunk_end");
    return ends_with(name, length, "text") &&
           (g_str_equal(name, "_text") || g_str_equal(name, "_stext") ||
            g_str_equal(name, "_etext") || g_str_equal(name, "_sinittext") ||
            g_str_equal(name, "_einittext"));
}

static enum name_kind kind_of(const char *name, size_t length)
{
    if (is_boundary(name, length))
        return NAME_BOUNDARY;
    if (g_str_has_prefix(name, "__pfx_") || g_str_has_prefix(name, "__cfi_"))
        return NAME_PADDING;
    /* A system call's 32-bit twin, a name for early boot, and arrays of stubs that each have a
     * name. */
    if (g_str_has_prefix(name, "__ia32_") || g_str_has_prefix(name, "__pi_") ||
        g_str_equal(name, "hypercall_page") || ends_with(name, length, "_thunk_array"))
        return NAME_SECONDARY;
    return NAME_FUNCTION;
}

static int binding_rank(char type)
{
    if (g_ascii_tolower(type) == 'w')
        return 0;
    return g_ascii_isupper(type) ? 2 : 1;
}

/* After the kind, perf's order: sized, strong, global, fewer underscores, longer. */
static bool beats_held(const struct alias_picker *picker, const struct kallsyms_symbol *symbol,
                       uint64_t size)
{
    const int leads[] = {
        (int)kind_of(symbol->name, symbol->name_length) -
            (int)kind_of(picker->name, picker->name_length),
        (size != 0) - (picker->size != 0),
        binding_rank(symbol->type) - binding_rank(picker->type),
        (int)strspn(picker->name, "_") - (int)strspn(symbol->name, "_"),
        (int)symbol->name_length - (int)picker->name_length,
    };

    for (size_t i = 0; i < G_N_ELEMENTS(leads); i++) {
        if (leads[i] != 0)
            return leads[i] > 0;
    }
    return false;
}

static void add_held(struct alias_picker *picker)
{
    if (picker->holding)
        symtab_add(picker->symtab, picker->va, picker->size,
                   is_boundary(picker->name, picker->name_length) ? nullptr : picker->name);
    picker->holding = false;
}

void alias_picker_offer(struct alias_picker *picker, const struct kallsyms_symbol *symbol,
                        uint64_t size)
{
    g_assert(symbol->name_length <= KALLSYMS_MAX_NAME);
    if (symbol->va != picker->va)
        add_held(picker);
    if (picker->holding && !beats_held(picker, symbol, size))
        return;
    picker->holding = true;
    picker->va = symbol->va;
    picker->size = size;
    picker->type = symbol->type;
    picker->name_length = symbol->name_length;
    memcpy(picker->name, symbol->name, symbol->name_length + 1);
}

void alias_picker_finish(struct alias_picker *picker)
{
    add_held(picker);
    symtab_seal(picker->symtab);
}
