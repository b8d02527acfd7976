/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fills a symtab with the most telling of the names that share each address. */
#pragma once

#include "agent/linux/kallsyms.h"

/* Starts as {.symtab = ...}. */
struct alias_picker {
    struct symtab *symtab;
    bool holding;
    uint64_t va;
    uint64_t size;
    char type;
    size_t name_length;
    char name[KALLSYMS_MAX_NAME + 1];
};

/* Symbols come in ascending order of address. `size` is 0 if it is not known. */
void alias_picker_offer(struct alias_picker *picker, const struct kallsyms_symbol *symbol,
                        uint64_t size);

/* Adds the last symbol, and seals the symtab. */
void alias_picker_finish(struct alias_picker *picker);
