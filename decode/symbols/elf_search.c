/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/symbols/elf_search.h"

#include "decode/symbols/elf_symbols.h"

#include <string.h>

#define CACHE_FOLDER     "/.debug/.build-id/"
#define INSTALLED_FOLDER "/usr/lib/debug/.build-id/"

static bool is_in(const char *path, const char *root, const char *folder)
{
    g_autofree char *prefix = g_strconcat(root, folder, nullptr);

    return g_str_has_prefix(path, prefix) && !strstr(path + strlen(prefix) - 1, "/../");
}

bool elf_search_covers(const char *path, const char *symfs)
{
    return is_in(path, g_get_home_dir(), CACHE_FOLDER) || is_in(path, "", INSTALLED_FOLDER) ||
           (symfs && is_in(path, symfs, "/"));
}

char *elf_search_cache_path(const char *build_id, const char *name)
{
    return g_strdup_printf("%s" CACHE_FOLDER "%.2s/%s/%s", g_get_home_dir(), build_id, build_id + 2,
                           name);
}

/* Frees `path`. */
static struct elf_file *open_matching(char *path, const char *build_id)
{
    g_autoptr(ElfFile) file = elf_file_open(path, nullptr);

    g_free(path);
    return file && elf_file_check_build_id(file, build_id, nullptr) ? g_steal_pointer(&file)
                                                                    : nullptr;
}

static struct elf_file *open_cached(const char *build_id, const char *name)
{
    return open_matching(elf_search_cache_path(build_id, name), build_id);
}

static struct elf_file *open_installed(const char *root, const char *build_id)
{
    return open_matching(
        g_strdup_printf("%s" INSTALLED_FOLDER "%.2s/%s.debug", root, build_id, build_id + 2),
        build_id);
}

struct elf_file *elf_search_program(const char *build_id)
{
    struct elf_file *file = open_cached(build_id, "elf");

    return file ? file : open_cached(build_id, "vdso");
}

struct symtab *elf_search_symbols(const struct elf_file *file, const char *symfs)
{
    g_autoptr(ElfFile) debug = nullptr;

    if (file->build_id && !elf_file_section(file, SHT_SYMTAB)) {
        if (symfs)
            debug = open_installed(symfs, file->build_id);
        if (!debug)
            debug = open_installed("", file->build_id);
        if (!debug)
            debug = open_cached(file->build_id, "debug");
        if (!debug)
            debug = open_cached(file->build_id, "elf");
    }
    return elf_symbols_read(file, debug);
}
