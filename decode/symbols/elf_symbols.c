/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/symbols/elf_symbols.h"

#include "decode/symbols/elf_plt.h"
#include "decode/symbols/elf_table.h"

#include <string.h>

struct function {
    uint64_t file_offset, size;
    uint64_t section_bytes_left;
    const char *name;
    uint8_t binding;
};

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Of several names for one address, the one that perf shows comes first. */
static int compare_functions(const void *left, const void *right)
{
    const struct function *a = left;
    const struct function *b = right;
    int order = ORDER(a->file_offset, b->file_offset);

    if (!order)
        order = ORDER(a->size == 0, b->size == 0);
    if (!order)
        order = ORDER(a->binding == STB_WEAK, b->binding == STB_WEAK);
    if (!order)
        order = ORDER(a->binding != STB_GLOBAL, b->binding != STB_GLOBAL);
    if (!order)
        order = ORDER(strspn(a->name, "_"), strspn(b->name, "_"));
    return order ? order : ORDER(strlen(b->name), strlen(a->name));
}

static bool may_be_code(const GElf_Sym *symbol)
{
    const unsigned type = GELF_ST_TYPE(symbol->st_info);
    const bool is_label = type == STT_NOTYPE && GELF_ST_VISIBILITY(symbol->st_other) != STV_HIDDEN;

    return (type == STT_FUNC || type == STT_GNU_IFUNC || is_label) &&
           symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < SHN_LORESERVE;
}

/* Adds the table of `source`, which is `file` or its debug file. */
static bool add_table(struct symtab *symtab, const struct elf_file *file,
                      const struct elf_file *source, uint32_t type)
{
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct function));
    bool is_complete = type == SHT_SYMTAB;
    struct elf_table table;
    GElf_Sym symbol;

    if (!source || !elf_table_open(&table, source, type))
        return false;
    for (int i = 1; gelf_getsym(table.symbols, i, &symbol); i++) {
        struct function function = {.size = symbol.st_size,
                                    .binding = GELF_ST_BIND(symbol.st_info)};
        GElf_Shdr section;

        if (!symbol.st_name && !symbol.st_info)
            is_complete = false;
        if (!may_be_code(&symbol) ||
            !gelf_getshdr(elf_getscn(source->elf, symbol.st_shndx), &section) ||
            !(section.sh_flags & SHF_EXECINSTR) ||
            symbol.st_value - section.sh_addr >= section.sh_size ||
            !elf_file_code_offset(file, symbol.st_value, &function.file_offset))
            continue;
        function.section_bytes_left = section.sh_size - (symbol.st_value - section.sh_addr);
        function.name = elf_table_name(&table, &symbol);
        if (function.name)
            g_array_append_val(functions, function);
        else
            is_complete = false;
    }

    g_array_sort(functions, compare_functions);
    for (guint i = 0; i < functions->len; i++) {
        const struct function *function = &g_array_index(functions, struct function, i);
        /* One without a size reaches to the next, but only if none between can be missing. */
        const uint64_t reach = is_complete ? function->section_bytes_left : 1;

        symtab_add(symtab, function->file_offset, function->size ? function->size : reach,
                   function->name);
    }
    return functions->len > 0;
}

struct symtab *elf_symbols_read(const struct elf_file *file, const struct elf_file *debug)
{
    struct symtab *symtab = symtab_new();

    if (!add_table(symtab, file, file, SHT_SYMTAB) && !add_table(symtab, file, debug, SHT_SYMTAB))
        add_table(symtab, file, file, SHT_DYNSYM);
    symtab_seal(symtab);
    elf_plt_add(symtab, file);
    return symtab;
}

bool elf_symbols_find(const struct elf_file *file, const char *name, uint64_t *file_offset)
{
    struct elf_table table;
    GElf_Sym symbol;

    if (!elf_table_open(&table, file, SHT_SYMTAB))
        return false;
    for (int i = 1; gelf_getsym(table.symbols, i, &symbol); i++) {
        if (g_strcmp0(elf_table_name(&table, &symbol), name) == 0)
            return elf_file_code_offset(file, symbol.st_value, file_offset);
    }
    return false;
}
