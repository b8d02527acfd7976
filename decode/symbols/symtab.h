/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The function names of one image, by address. Add, seal, then look up. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* What is known of the code at one address. */
struct code_name {
    const char *image;
    const char *build_id;   /* In hex, or NULL. */
    uint64_t offset;        /* Of the address, from the start of the image. */
    const char *symbol;     /* NULL if no symbol covers the address. */
    uint64_t symbol_offset; /* Of the symbol, from the start of the image. */
};

struct symtab;

struct symtab *symtab_new(void);

/* Accepts NULL. */
void symtab_free(struct symtab *symtab);

/*
 * The name is copied. A symbol of size 0 reaches to the next one, and a NULL
 * name only ends the one before it. Of several at one address, the first added stays.
 */
void symtab_add(struct symtab *symtab, uint64_t address, uint64_t size, const char *name);

void symtab_seal(struct symtab *symtab);

/* The memory that it has allocated. Cheap, and valid before sealing too. Accepts NULL. */
uint64_t symtab_bytes(const struct symtab *symtab);

/* Sealed tables are equal if they have the same symbols and take as much memory. */
bool symtab_equal(const struct symtab *a, const struct symtab *b);
uint64_t symtab_hash(const struct symtab *symtab,
                     uint64_t (*hash)(const void *bytes, size_t size, uint64_t salt));

/* The symbol that covers `address`, with its start; or NULL. */
const char *symtab_find(const struct symtab *symtab, uint64_t address, uint64_t *start);
