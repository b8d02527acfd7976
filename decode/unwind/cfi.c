/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/unwind/cfi.h"

#include "decode/unwind/cfi_rule.h"
#include "decode/unwind/rule_cache.h"

#include <stdlib.h>
#include <string.h>

/* libdw unpacks all of a file's debug sections in order to give us one of them. */
#define MAX_DEBUG_BYTES (64U << 20)

struct cfi_table {
    const struct elf_file *file;
    bool is_32_bit;
    Dwarf_CFI *eh_frame;
    bool has_unopened_debug_frame;
    Dwarf *debug_info;
    Dwarf_CFI *debug_frame; /* Belongs to debug_info. */
    struct rule_cache *rules;
};

static bool has_usable_debug_frame(Elf *elf)
{
    uint64_t room_bytes = MAX_DEBUG_BYTES;
    bool found = false;
    size_t names;

    if (elf_getshdrstrndx(elf, &names) != 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Chdr packed;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;

        if (!name || !strstr(name, "debug_"))
            continue;

        const bool is_packed = (header.sh_flags & SHF_COMPRESSED) && gelf_getchdr(section, &packed);
        const uint64_t size = is_packed ? packed.ch_size : header.sh_size;

        /* The header of a .zdebug section does not tell its unpacked size. */
        if (size > room_bytes || g_str_has_prefix(name, ".zdebug"))
            return false;
        room_bytes -= size;
        found |= g_str_equal(name, ".debug_frame");
    }
    return found;
}

static Dwarf_CFI *debug_frame(struct cfi_table *table)
{
    if (table->has_unopened_debug_frame) {
        table->has_unopened_debug_frame = false;
        table->debug_info = dwarf_begin_elf(table->file->elf, DWARF_C_READ, NULL);
        table->debug_frame = dwarf_getcfi(table->debug_info);
    }
    return table->debug_frame;
}

static bool find_row(Dwarf_CFI *cfi, uint64_t address, Dwarf_Frame **row)
{
    return cfi && dwarf_cfi_addrframe(cfi, address, row) == 0;
}

bool cfi_table_compile(struct cfi_table *table, uint64_t address, struct unwind_rule *rule)
{
    Dwarf_Frame *row;

    if (!find_row(table->eh_frame, address, &row) && !find_row(debug_frame(table), address, &row))
        return false;
    *rule = cfi_rule_compile(row, address, table->is_32_bit);
    free(row);
    return true;
}

static bool compile_at_offset(void *context, uint64_t file_offset, struct unwind_rule *rule)
{
    struct cfi_table *table = context;
    const GArray *segments = table->file->code_segments;

    for (guint i = 0; i < segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(segments, GElf_Phdr, i);
        const uint64_t inside = file_offset - segment->p_offset;

        if (inside < segment->p_filesz)
            return cfi_table_compile(table, segment->p_vaddr + inside, rule);
    }
    return false;
}

struct cfi_table *cfi_table_new(const struct elf_file *file)
{
    GElf_Ehdr header;

    if (!gelf_getehdr(file->elf, &header) ||
        (header.e_machine != EM_X86_64 && header.e_machine != EM_386))
        return NULL;

    struct cfi_table *table = g_new0(struct cfi_table, 1);

    table->file = file;
    table->is_32_bit = header.e_machine == EM_386;
    table->eh_frame = dwarf_getcfi_elf(file->elf);
    table->has_unopened_debug_frame = has_usable_debug_frame(file->elf);
    table->rules = rule_cache_new(compile_at_offset, table);
    if (!table->eh_frame && !debug_frame(table)) {
        cfi_table_free(table);
        return NULL;
    }
    return table;
}

void cfi_table_free(struct cfi_table *table)
{
    if (!table)
        return;
    rule_cache_free(table->rules);
    dwarf_cfi_end(table->eh_frame);
    dwarf_end(table->debug_info);
    g_free(table);
}

bool cfi_table_find(struct cfi_table *table, uint64_t file_offset, struct unwind_rule *rule)
{
    return rule_cache_find(table->rules, file_offset, rule);
}
