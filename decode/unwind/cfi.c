/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/unwind/cfi.h"

#include "decode/unwind/cfi_rule.h"
#include "decode/unwind/rule_cache.h"

struct cfi_table {
    const struct elf_file *file;
    struct cfi_section *eh_frame, *debug_frame; /* Either may be NULL. */
    struct rule_cache *rules;
};

bool cfi_table_compile(struct cfi_table *table, uint64_t address, struct unwind_rule *rule)
{
    struct cfi_entry entry;

    if (!cfi_section_find(table->eh_frame, address, &entry) &&
        !cfi_section_find(table->debug_frame, address, &entry))
        return false;
    *rule = cfi_rule_compile(&entry, address);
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
        return nullptr;

    struct cfi_table *table = g_new0(struct cfi_table, 1);

    table->file = file;
    table->eh_frame = cfi_section_open_eh_frame(file->elf, header.e_machine == EM_386);
    table->debug_frame = cfi_section_open_debug_frame(file->elf, header.e_machine == EM_386);
    table->rules = rule_cache_new(compile_at_offset, table);
    if (!table->eh_frame && !table->debug_frame) {
        cfi_table_free(table);
        return nullptr;
    }
    return table;
}

void cfi_table_free(struct cfi_table *table)
{
    if (!table)
        return;
    rule_cache_free(table->rules);
    cfi_section_free(table->eh_frame);
    cfi_section_free(table->debug_frame);
    g_free(table);
}

bool cfi_table_find(struct cfi_table *table, uint64_t file_offset, struct unwind_rule *rule)
{
    return rule_cache_find(table->rules, file_offset, rule);
}
