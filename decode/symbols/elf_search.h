/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds files by build-id: in /usr/lib/debug/.build-id, first under `symfs`
 * (which may be NULL), and in perf's cache, ~/.debug.
 */
#pragma once

#include "decode/symbols/elf_file.h"
#include "decode/symbols/symtab.h"

/* The path of `name` in the cache's folder for a build-id; g_free() it. */
char *elf_search_cache_path(const char *build_id, const char *name);

/* The cache's copy of a program, or NULL. */
struct elf_file *elf_search_program(const char *build_id);

/* As elf_symbols_read(), with the debug file of a stripped program if there is one. */
struct symtab *elf_search_symbols(const struct elf_file *file, const char *symfs);

/* Whether `path` lies in `symfs`, which may be NULL, or in another place that is searched. */
bool elf_search_covers(const char *path, const char *symfs);
