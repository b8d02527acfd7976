/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The kernel's own symbol table. No symbol leads to it, so it is found by its
 * shape. Its parts lie in the read-only data, after the code, in this order:
 *
 *   before 6.4   offsets base count names markers [order] tokens index
 *   from 6.4     count names markers tokens index offsets [base] order
 *
 * A name is a length and a row of token numbers, and spells a type letter and
 * the symbol. A marker is the position of every 256th name.
 */
#pragma once

#include "agent/linux/view.h"

#define KALLSYMS_MAX_SYMBOLS (1U << 20)
#define KALLSYMS_MAX_NAME    512
/* The tokens for the digits are the digits, which gives the table away. */
#define KALLSYMS_DIGIT_TOKENS "0\0001\0002\0003\0004\0005\0006\0007\0008\0009"

struct kallsyms;

struct kallsyms_symbol {
    uint64_t va;
    char type; /* As nm prints it. */
    const char *name;
    size_t name_length;
};

/* The symbol is borrowed for the call. */
typedef void kallsyms_visitor(const struct kallsyms_symbol *symbol, void *context);

/* Searches the image for a table that knows the view's entry point. */
struct kallsyms *kallsyms_search(struct kernel_view *view, GError **error);

/* The table whose digit tokens are at that address; or NULL. */
struct kallsyms *kallsyms_read(struct kernel_view *view, uint64_t digits_va);

/* Accepts NULL. */
void kallsyms_free(struct kallsyms *table);

/* In ascending order of address. Fails if the names are beyond the limits. */
bool kallsyms_visit(const struct kallsyms *table, kallsyms_visitor *visit, void *context);

/* Reads the table again, and tells whether it is the same. */
bool kallsyms_verify(const struct kallsyms *table, struct kernel_view *view);
