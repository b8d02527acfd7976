/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The files of one image: a program, its debug file, or both. Everything here is
 * by link address, which binary_address() makes of a location's offset.
 */
#pragma once

#include "decode/lookup/lines.h"
#include "decode/symbols/elf_file.h"

enum binary_part {
    BINARY_SYMBOLS = 1 << 0, /* A .symtab. */
    BINARY_LINES = 1 << 1,
    BINARY_CODE = 1 << 2,
};

struct binary {
    unsigned parts;
    /* The first file that has each part, or NULL. */
    const struct elf_file *symbols_file, *lines_file, *code_file;
    struct lines *lines; /* NULL until the owner sets it. It is freed with the binary. */

    /* Offsets count from `base_address` if this is set, and otherwise from the file's start. */
    bool is_by_address;
    uint64_t base_address;

    /* Private. */
    GPtrArray *files;
    struct symtab *symtab;
};

typedef struct binary Binary; /* For g_autoptr(). */

struct binary *binary_new(void);
/* Takes the file. All must be added before the first question. */
void binary_add(struct binary *binary, struct elf_file *file);

/* The address of the code that the .symtab calls `name`. */
bool binary_find(const struct binary *binary, const char *name, uint64_t *address);
/* False if the offset is not in the code. */
bool binary_address(const struct binary *binary, uint64_t offset, uint64_t *address);
/* The function that covers `address`, not demangled, with its start; or NULL. */
const char *binary_symbol(struct binary *binary, uint64_t address, uint64_t *start_address);
/* Reads up to `size` bytes of code, and returns how many. */
size_t binary_read(const struct binary *binary, uint64_t address, uint8_t *bytes, size_t size);

/* Accepts NULL. */
void binary_free(struct binary *binary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binary, binary_free)
