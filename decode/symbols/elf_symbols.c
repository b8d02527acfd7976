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

/* One table on its way into a symtab. */
struct load {
    struct symtab *symtab;
    uint64_t max_bytes;
    const struct elf_file *file;
    const struct elf_file *source; /* Has the table's sections; NULL if they are not known. */
    struct elf_table table;
    bool is_complete; /* No function of the file is missing from it. */
};

/* False if the symbol is not in code. */
static bool place_function(const struct load *load, const GElf_Sym *symbol,
                           struct function *function)
{
    GElf_Shdr section;

    if (!may_be_code(symbol) ||
        !elf_file_code_offset(load->file, symbol->st_value, &function->file_offset))
        return false;
    /* A segment of code can also hold data with labels, and the 0 that a missing page gives. */
    if (!load->source)
        return GELF_ST_TYPE(symbol->st_info) != STT_NOTYPE && symbol->st_value != 0;
    if (!gelf_getshdr(elf_getscn(load->source->elf, symbol->st_shndx), &section) ||
        !(section.sh_flags & SHF_EXECINSTR) ||
        symbol->st_value - section.sh_addr >= section.sh_size)
        return false;
    function->section_bytes_left = section.sh_size - (symbol->st_value - section.sh_addr);
    return true;
}

static GArray *list_functions(struct load *load)
{
    GArray *functions = g_array_new(FALSE, FALSE, sizeof(struct function));
    uint64_t bytes = 0;
    GElf_Sym symbol;

    for (int i = 1; gelf_getsym(load->table.symbols, i, &symbol); i++) {
        struct function function = {.size = symbol.st_size,
                                    .binding = GELF_ST_BIND(symbol.st_info)};

        if (bytes > load->max_bytes) {
            load->is_complete = false;
            break;
        }
        if (!symbol.st_name && !symbol.st_info)
            load->is_complete = false;
        if (!place_function(load, &symbol, &function))
            continue;
        function.name = elf_table_name(&load->table, &symbol);
        /* The compiler's own labels, which i386 jump tables leave behind, are inside functions. */
        if (function.name && g_str_has_prefix(function.name, ".L"))
            continue;
        if (function.name) {
            g_array_append_val(functions, function);
            bytes += sizeof(function) + strlen(function.name);
        } else {
            load->is_complete = false;
        }
    }
    g_array_sort(functions, compare_functions);
    return functions;
}

static bool add_functions(struct load *load)
{
    g_autoptr(GArray) functions = list_functions(load);

    for (guint i = 0; i < functions->len; i++) {
        const struct function *function = &g_array_index(functions, struct function, i);
        /* One without a size reaches to the next, but only if none between can be missing. */
        const uint64_t reach = load->is_complete ? function->section_bytes_left : 1;

        if (i > 0 && function->file_offset == function[-1].file_offset)
            continue;
        if (symtab_bytes(load->symtab) > load->max_bytes) {
            /* The last one must not reach over those that are left out. */
            symtab_add(load->symtab, function->file_offset, 0, nullptr);
            break;
        }
        symtab_add(load->symtab, function->file_offset, function->size ? function->size : reach,
                   function->name);
    }
    return functions->len > 0;
}

/* Adds a table of `source`, which is the file or its debug file. */
static bool add_section(struct load *load, const struct elf_file *source, uint32_t type)
{
    load->source = source;
    load->is_complete = type == SHT_SYMTAB;
    return source && elf_table_open(&load->table, source, type) && add_functions(load);
}

static void add_dynamic(struct load *load, const struct elf_table_place *dynamic)
{
    load->source = nullptr;
    load->is_complete = false;
    if (dynamic->symbols_bytes > 0 && elf_table_open_at(&load->table, load->file, dynamic))
        add_functions(load);
}

static struct symtab *read_best(const struct elf_file *file, const struct elf_file *debug,
                                const struct elf_table_place *dynamic, uint64_t max_bytes)
{
    struct load load = {.symtab = symtab_new(), .max_bytes = max_bytes, .file = file};

    if (!add_section(&load, file, SHT_SYMTAB) && !add_section(&load, debug, SHT_SYMTAB) &&
        !add_section(&load, file, SHT_DYNSYM))
        add_dynamic(&load, dynamic);
    symtab_seal(load.symtab);
    elf_plt_add(load.symtab, file, max_bytes);
    return load.symtab;
}

struct symtab *elf_symbols_read(const struct elf_file *file, const struct elf_file *debug)
{
    return read_best(file, debug, &(struct elf_table_place){}, UINT64_MAX);
}

struct symtab *elf_symbols_read_within(const struct elf_file *file,
                                       const struct elf_table_place *dynamic, uint64_t max_bytes)
{
    return read_best(file, nullptr, dynamic, max_bytes);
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
