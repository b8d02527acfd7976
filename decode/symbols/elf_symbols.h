/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The functions of an ELF program by file offset, which is what a mapping of it gives. */
#pragma once

#include "decode/symbols/elf_file.h"
#include "decode/symbols/symtab.h"

/* Where a table of symbols and its strings lie in a file. */
struct elf_table_place {
    uint64_t symbols_offset, symbols_bytes;
    uint64_t strings_offset, strings_bytes;
};

/*
 * A sealed table, which may be empty, and outlives the files. Its names are not
 * demangled. They come from the .symtab of `file`, else from that of `debug`
 * (which may be NULL), else from .dynsym. PLT entries are called NAME@plt.
 */
struct symtab *elf_symbols_read(const struct elf_file *file, const struct elf_file *debug);

/*
 * The same from the file alone, and failing its sections from the table at `dynamic`, which
 * may be zeroed. Names are left out from the moment that symtab_bytes() passes `max_bytes`.
 */
struct symtab *elf_symbols_read_within(const struct elf_file *file,
                                       const struct elf_table_place *dynamic, uint64_t max_bytes);

/* The file offset of the code that the .symtab calls `name`. */
bool elf_symbols_find(const struct elf_file *file, const char *name, uint64_t *file_offset);
