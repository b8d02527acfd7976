/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An .eh_frame or a .debug_frame: finds the entry for an address. Private to the CFI code. */
#pragma once

#include "decode/symbols/elf_file.h"
#include "decode/unwind/cfi_numbers.h"

/* An FDE, with what it takes from its CIE. It is borrowed from the file. */
struct cfi_entry {
    uint64_t address, size; /* Of the code. */
    struct wire_cursor initial_instructions, instructions;
    uint64_t code_factor, data_factor;
    uint64_t ip_column;
    bool is_signal;
    bool is_32_bit;
};

struct cfi_section;

/* Both give NULL if the file has no such section. */
struct cfi_section *cfi_section_open_eh_frame(Elf *elf, bool is_32_bit);
struct cfi_section *cfi_section_open_debug_frame(Elf *elf, bool is_32_bit);

/* Accepts NULL. */
void cfi_section_free(struct cfi_section *section);

/* Accepts NULL. */
bool cfi_section_find(struct cfi_section *section, uint64_t address, struct cfi_entry *entry);
