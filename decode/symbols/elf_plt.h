/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names for the stubs through which x86-64 code calls other files. Private to the ELF code. */
#pragma once

#include "decode/symbols/elf_file.h"
#include "decode/symbols/symtab.h"

/* Adds to a sealed table of the file's own functions, up to `max_bytes`, and seals it again. */
void elf_plt_add(struct symtab *symtab, const struct elf_file *file, uint64_t max_bytes);
