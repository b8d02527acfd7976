/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/annotate/sources.h"

#include "decode/base/names.h"
#include "decode/lookup/finder.h"
#include "decode/symbols/plain_file.h"

#include <string.h>

#define MAX_LINE_BYTES 200

struct sources {
    const char *symfs;
    GHashTable *files; /* By path: the file's whole text, and then the start of each other line. */
};

static void free_file(void *data)
{
    GPtrArray *lines = data;

    if (lines->len > 0)
        g_free(lines->pdata[0]);
    g_ptr_array_unref(lines);
}

struct sources *sources_new(const char *symfs)
{
    struct sources *sources = g_new(struct sources, 1);

    sources->symfs = symfs;
    sources->files = g_hash_table_new_full(name_hash, g_str_equal, g_free, free_file);
    return sources;
}

static GPtrArray *read_file(const struct sources *sources, const char *untrusted)
{
    g_autofree char *path = sources->symfs ? finder_resolve(sources->symfs, untrusted) : nullptr;
    GPtrArray *lines = g_ptr_array_new();
    size_t size;

    if (!path)
        path = finder_resolve("", untrusted);
    for (char *text = path ? plain_file_read(path, &size, nullptr) : nullptr; text;)
        g_ptr_array_add(lines, strsep(&text, "\n"));
    return lines;
}

char *sources_line(struct sources *sources, const char *path, unsigned line)
{
    GPtrArray *lines = g_hash_table_lookup(sources->files, path);

    if (!lines) {
        lines = read_file(sources, path);
        g_hash_table_insert(sources->files, g_strdup(path), lines);
    }
    if (line == 0 || line > lines->len)
        return nullptr;
    return g_strdelimit(g_strstrip(g_strndup(lines->pdata[line - 1], MAX_LINE_BYTES)), "\t", ' ');
}

void sources_free(struct sources *sources)
{
    g_hash_table_unref(sources->files);
    g_free(sources);
}
