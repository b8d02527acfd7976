/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Source lines and inlined functions, from a file's DWARF. */
#pragma once

#include "decode/symbols/elf_file.h"

#define LINES_MAX_LEVELS 64

/* A function that an address is in, and the line in that function. */
struct source_level {
    const char *inlined; /* Its name, not demangled. NULL for the one that is not inlined. */
    const char *path;    /* NULL if the line is not known. */
    unsigned line;
};

/* Borrows the file. NULL if its DWARF cannot be read. */
struct lines *lines_open(const struct elf_file *file);

/*
 * dwz moves what files share into one more file. This gives its build-id, for
 * g_free(), and its path; or NULL. That file must be handed over before any look-up.
 */
char *lines_shared_id(const struct lines *lines, const char **path);
/* Opens a file of its own. */
bool lines_add_shared(struct lines *lines, const char *path);

/* Fills `levels`, innermost first, and returns their count. The texts live as long as `lines`. */
size_t lines_find(struct lines *lines, uint64_t address,
                  struct source_level levels[LINES_MAX_LEVELS]);

/* Accepts NULL. */
void lines_free(struct lines *lines);
