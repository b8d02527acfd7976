/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One ELF file, from a path or from memory. It is untrusted, and pages of it may
 * be missing, which read as zeros. Only the parts that are asked for are read.
 */
#pragma once

#include "decode/base/error.h"

#include <gelf.h>
#include <stdint.h>

#define ELF_MAX_SECTION_BYTES (512U << 20)

struct elf_file {
    char *name;     /* For messages. */
    char *build_id; /* In hex, or NULL. */
    Elf *elf;
    int fd; /* -1 for a file in memory. */

    /* Private. */
    void *copy;
    GArray *code_segments; /* GElf_Phdr */
};

typedef struct elf_file ElfFile; /* For g_autoptr(). */

struct elf_file *elf_file_open(const char *path, GError **error);
/* The bytes are copied. */
struct elf_file *elf_file_from_memory(const char *name, const void *bytes, size_t size,
                                      GError **error);
/* The bytes must outlive the result, and libelf may write to them. */
struct elf_file *elf_file_in_place(const char *name, void *bytes, size_t size, GError **error);
/* Accepts NULL. */
void elf_file_free(struct elf_file *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ElfFile, elf_file_free)

/* Fails, naming both ids, unless the file has `build_id`. */
bool elf_file_check_build_id(const struct elf_file *file, const char *build_id, GError **error);

/* Where the code that was linked at `address` lies in the file. False if it is not code. */
bool elf_file_code_offset(const struct elf_file *file, uint64_t address, uint64_t *file_offset);
/* The other way. */
bool elf_file_code_address(const struct elf_file *file, uint64_t file_offset, uint64_t *address);

/* The first section of a type, or NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, uint32_t type);

/* A section's header and contents. NULL if the section is, or is unreadable or over the limit. */
Elf_Data *elf_section_read(Elf_Scn *section, GElf_Shdr *header);

/* The GNU build-id among notes that are aligned to 4 bytes, in hex, or NULL; g_free() it. */
char *build_id_from_notes(const void *notes, size_t size);
char *build_id_to_hex(const uint8_t *bytes, size_t size);
