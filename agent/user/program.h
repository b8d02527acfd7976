/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is known of the contents of one file that holds code. Each part is read when first needed.
 */
#pragma once

#include "agent/user/guest-elf.h"
#include "decode/symbols/symtab.h"
#include "decode/unwind/cfi.h"

struct program_loader {
    struct allowance *allowance;
    const char *symfs;
    bool with_cfi;
};

struct program_part {
    bool tried;
    enum fetch_result result;
    uint64_t held_bytes;
};

/* In the order in which they are asked. */
enum symbol_source {
    SYMBOLS_OF_DOM0,  /* From the same build, or its debug file. */
    SYMBOLS_OF_GUEST, /* A whole .symtab, else the dynamic symbols. */
    SYMBOLS_PARTIAL,  /* What is left of a .symtab with holes. */
    SYMBOL_SOURCES
};

struct program {
    struct file_source source;
    char *path;

    struct program_part headers_part;
    bool is_elf;
    bool is_32_bit;
    char *build_id;
    GArray *code_segments; /* GElf_Phdr; NULL unless it is ELF. */

    struct program_part symbols_part;
    struct symtab *symbols[SYMBOL_SOURCES];

    struct program_part frames_part;
    struct guest_elf frames_file;
    struct cfi_table *cfi;

    uint64_t tried_cached_pages;
    uint64_t retry_round;
    uint32_t retry_wait_rounds;
};

/* Reads the headers, and the frames if they are wanted, unless that was tried. Needs the path. */
void program_prepare(struct program *program, const struct program_loader *loader);

/*
 * Forgets the parts that were incomplete, if it is time to try them again. Returns true if
 * names or frames may then differ.
 */
bool program_retry(struct program *program, const struct program_loader *loader);

/* Frees the rules that were compiled from its frames, and replaces `cfi`. */
void program_forget_rules(struct program *program);

/* The symbol that covers a file offset, with its start; or NULL. */
const char *program_find_symbol(struct program *program, const struct program_loader *loader,
                                uint64_t file_offset, uint64_t *start);

/* The pages of the file that a loader maps together with the one at `file_offset`. */
void program_find_extent(const struct program *program, uint64_t file_offset, uint64_t *start,
                         uint64_t *end);

void program_clear(struct program *program, const struct program_loader *loader);
