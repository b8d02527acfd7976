/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A .symtab or .dynsym with its strings. Private to the ELF code. */
#pragma once

#include "decode/symbols/elf_symbols.h"

struct elf_table {
    Elf_Data *symbols, *strings;
    uint64_t strings_file_offset;
    uint64_t name_bytes_left; /* Names can overlap, so a small file could spell endless text. */
};

/* False if `file` has no readable table of that section type. */
bool elf_table_open(struct elf_table *table, const struct elf_file *file, uint32_t type);

/* The same for a table that no section describes. */
bool elf_table_open_at(struct elf_table *table, const struct elf_file *file,
                       const struct elf_table_place *place);

/* NULL if the name is empty, too long or not whole. It lives as long as the file. */
const char *elf_table_name(struct elf_table *table, const GElf_Sym *symbol);
