/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An ELF file in a guest, of which only the parts that serve one purpose are fetched. */
#pragma once

#include "agent/user/allowance.h"
#include "agent/user/file-copy.h"
#include "decode/symbols/elf_symbols.h"

/* From the best outcome to the worst. */
enum fetch_result {
    FETCH_WHOLE,
    FETCH_REFUSED,   /* The file is not of this kind, or is over a limit. */
    FETCH_HOLES,     /* Some of it is not in the guest's memory now. */
    FETCH_POSTPONED, /* The allowance does not cover it now. */
};

enum guest_elf_parts {
    GUEST_ELF_HEADERS, /* The segments and the build-id, which the others include. */
    GUEST_ELF_SYMBOLS,
    GUEST_ELF_FRAMES,
};

struct guest_elf {
    struct elf_file *file;  /* NULL if not even the headers could be had. */
    uint64_t fetched_bytes; /* With what it takes to keep track of them. */
    bool has_whole_symtab;
    struct elf_table_place dynamic; /* Zeroed unless symbols were found without sections. */
    struct file_copy *copy;
};

/* Sections that were not fetched appear empty. Clear `elf` whatever the result. */
enum fetch_result guest_elf_fetch(struct guest_elf *elf, struct allowance *allowance,
                                  const struct file_source *source, enum guest_elf_parts parts);

/* Accepts a zeroed one, and leaves it so. */
void guest_elf_clear(struct guest_elf *elf);

/*
 * Makes frames with holes safe to use, by erasing each entry that is not whole: it would
 * still parse, and mislead. Fails unless their index is whole.
 */
bool guest_elf_erase_torn_frames(struct guest_elf *elf);

/* The first of a type; if `holding` is not NULL, the first in which that one starts. */
bool guest_elf_find_segment(Elf *elf, uint32_t type, const GElf_Phdr *holding, GElf_Phdr *segment);

/* Makes a section appear empty. Accepts NULL. */
void guest_elf_hide(Elf_Scn *section);
