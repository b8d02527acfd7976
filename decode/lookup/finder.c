/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/lookup/finder.h"

#include "decode/lookup/debuginfod.h"
#include "decode/symbols/elf_search.h"

#include <stdlib.h>
#include <string.h>

#define DEBUG_FOLDER        "/usr/lib/debug"
#define MIN_BUILD_ID_DIGITS 4
#define MAX_BUILD_ID_DIGITS 128

struct search {
    struct finder *finder;
    const char *build_id;
    unsigned needs;
    struct binary *binary;
};

char *finder_resolve(const char *root, const char *untrusted)
{
    if (!untrusted || *untrusted != '/')
        return nullptr;

    /* This drops each "..", so that the path stays under the root. */
    g_autofree char *plain = g_canonicalize_filename(untrusted, nullptr);
    g_autofree char *joined = g_strconcat(root, plain, nullptr);
    g_autofree char *real = realpath(joined, nullptr);

    /* Files there look plain, but reading them can block or act on a device. */
    if (!real || g_str_has_prefix(real, "/proc/") || g_str_has_prefix(real, "/sys/"))
        return nullptr;
    return g_steal_pointer(&joined);
}

static bool is_done(const struct search *search)
{
    return !(search->needs & ~search->binary->parts);
}

/* Frees `path`, which may be NULL. Only a file that was meant for the image is worth a warning. */
static void try_file(const struct search *search, char *path, bool is_meant)
{
    g_autoptr(GError) error = nullptr;

    if (path && !is_done(search) && g_file_test(path, G_FILE_TEST_EXISTS)) {
        g_autoptr(ElfFile) file = elf_file_open(path, &error);

        if (file && elf_file_check_build_id(file, search->build_id, &error))
            binary_add(search->binary, g_steal_pointer(&file));
    }
    if (error && is_meant) {
        g_prefix_error(&error, "warning: a symbol file is refused: ");
        search->finder->warn(error->message);
    }
    g_free(path);
}

static void try_id_folder(const struct search *search, const char *root, const char *folder)
{
    static const char *const endings[] = {".debug", ""};

    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        try_file(search,
                 g_strdup_printf("%s%s/.build-id/%.2s/%s%s", root, folder, search->build_id,
                                 search->build_id + 2, endings[i]),
                 true);
}

static void try_debuginfod(const struct search *search)
{
    struct finder *finder = search->finder;
    g_autoptr(GError) error = nullptr;

    if (!finder->tried_debuginfod)
        finder->debuginfod = debuginfod_open(&error);
    finder->tried_debuginfod = true;
    if (error)
        finder->warn(error->message);
    for (int part = 0; finder->debuginfod && part < DEBUGINFOD_PARTS && !is_done(search); part++)
        try_file(search, debuginfod_fetch(finder->debuginfod, part, search->build_id), true);
}

void finder_search(struct finder *finder, const char *build_id, const char *name, unsigned needs,
                   struct binary *binary)
{
    static const char *const cached[] = {"elf", "debug", "vdso"};
    const struct search search = {finder, build_id, needs, binary};
    const size_t digits = strspn(build_id, "0123456789abcdef");

    if (build_id[digits] || digits < MIN_BUILD_ID_DIGITS || digits > MAX_BUILD_ID_DIGITS)
        return;
    if (finder->symfs) {
        try_id_folder(&search, finder->symfs, "");
        try_id_folder(&search, finder->symfs, DEBUG_FOLDER);
        try_file(&search, finder_resolve(finder->symfs, name), true);
    }
    try_file(&search, finder_resolve("", name), false);
    try_id_folder(&search, "", DEBUG_FOLDER);
    for (size_t i = 0; i < G_N_ELEMENTS(cached); i++)
        try_file(&search, elf_search_cache_path(build_id, cached[i]), false);
    if (!is_done(&search))
        try_debuginfod(&search);
}

void finder_clear(struct finder *finder)
{
    debuginfod_close(finder->debuginfod);
}
