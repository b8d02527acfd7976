/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One image's DWARF call frame information, from .eh_frame or .debug_frame. */
#pragma once

#include "decode/symbols/elf_file.h"
#include "decode/unwind/unwind.h"

struct cfi_table;

/* NULL if the file has none. The file must outlive the table. x86-64 and i386. */
struct cfi_table *cfi_table_new(const struct elf_file *file);

/* Accepts NULL. */
void cfi_table_free(struct cfi_table *table);

/*
 * The rule for the instruction at a file offset; fast from the second time. Fails
 * if the table does not cover it. A rule that needs other registers is UNWIND_RULE_UNKNOWN.
 */
bool cfi_table_find(struct cfi_table *table, uint64_t file_offset, struct unwind_rule *rule);

/* The same by the address that the code was linked at, and without the cache. */
bool cfi_table_compile(struct cfi_table *table, uint64_t address, struct unwind_rule *rule);
