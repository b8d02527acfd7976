/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * libdw's own searches need .debug_aranges, which clang leaves out, and walk a
 * whole unit for each address. So units, their functions and the scopes in them are indexed here.
 */
#include "decode/lookup/lines.h"

#include "decode/base/names.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>

struct range {
    uint64_t start, end;
    Dwarf_Die die;
};

struct lines {
    Dwarf *dwarf, *shared;
    struct elf_file *shared_file;
    GArray *units;      /* struct range, by start. Made on first use. */
    GHashTable *within; /* The same for each unit and scope that was met, by its DIE's address. */
    GHashTable *paths;
};

struct lines *lines_open(const struct elf_file *file)
{
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, nullptr);

    if (!dwarf)
        return nullptr;

    struct lines *lines = g_new0(struct lines, 1);

    lines->dwarf = dwarf;
    lines->within = g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)g_array_unref);
    lines->paths = name_set_new();
    return lines;
}

char *lines_shared_id(const struct lines *lines, const char **path)
{
    const void *id;
    const ssize_t size = dwelf_dwarf_gnu_debugaltlink(lines->dwarf, path, &id);

    return size > 0 ? build_id_to_hex(id, size) : nullptr;
}

bool lines_add_shared(struct lines *lines, const char *path)
{
    lines->shared_file = elf_file_open(path, nullptr);
    if (lines->shared_file)
        lines->shared = dwarf_begin_elf(lines->shared_file->elf, DWARF_C_READ, nullptr);
    dwarf_setalt(lines->dwarf, lines->shared);
    return lines->shared;
}

static void add_ranges(GArray *ranges, Dwarf_Die *die)
{
    struct range range = {.die = *die};
    Dwarf_Addr base;

    for (ptrdiff_t next = 0;
         (next = dwarf_ranges(die, next, &base, &range.start, &range.end)) > 0;) {
        /* The linker puts the code that it discards at 0. */
        if (range.start > 0 && range.start < range.end)
            g_array_append_val(ranges, range);
    }
}

static int compare_starts(const void *left, const void *right)
{
    const struct range *a = left;
    const struct range *b = right;

    return (a->start > b->start) - (a->start < b->start);
}

static Dwarf_Die *find_range(const GArray *ranges, uint64_t address)
{
    struct range *all = (struct range *)ranges->data;
    guint low = 0;

    for (guint high = ranges->len; low < high;) {
        const guint middle = low + (high - low) / 2;

        if (all[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && address < all[low - 1].end ? &all[low - 1].die : nullptr;
}

static GArray *index_units(Dwarf *dwarf)
{
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
    Dwarf_Die die;

    for (Dwarf_CU *unit = nullptr;
         dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0;)
        add_ranges(ranges, &die);
    g_array_sort(ranges, compare_starts);
    return ranges;
}

/* Functions may lie in namespaces, types and other functions. */
static GArray *index_functions(Dwarf_Die *unit)
{
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
    Dwarf_Die parents[LINES_MAX_LEVELS];
    Dwarf_Off last_offset = 0;
    size_t depth = 0;
    Dwarf_Die die;

    /* Offsets rise along a sound tree. A false sibling link could make the walk go over it again.
     */
    for (bool has_die = dwarf_child(unit, &die) == 0;
         has_die && dwarf_dieoffset(&die) > last_offset;) {
        last_offset = dwarf_dieoffset(&die);
        if (dwarf_tag(&die) == DW_TAG_subprogram)
            add_ranges(ranges, &die);
        parents[depth] = die;
        if (depth + 1 < LINES_MAX_LEVELS && dwarf_child(&parents[depth], &die) == 0) {
            depth++;
            continue;
        }
        while (!(has_die = dwarf_siblingof(&parents[depth], &die) == 0) && depth > 0)
            depth--;
    }
    g_array_sort(ranges, compare_starts);
    return ranges;
}

static GArray *index_scopes(Dwarf_Die *parent)
{
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
    Dwarf_Die die;

    for (bool has_die = dwarf_child(parent, &die) == 0; has_die;
         has_die = dwarf_siblingof(&die, &die) == 0) {
        if (dwarf_tag(&die) == DW_TAG_inlined_subroutine || dwarf_tag(&die) == DW_TAG_lexical_block)
            add_ranges(ranges, &die);
    }
    g_array_sort(ranges, compare_starts);
    return ranges;
}

static Dwarf_Die *find_within(struct lines *lines, Dwarf_Die *parent, GArray *(*index)(Dwarf_Die *),
                              uint64_t address)
{
    GArray *ranges = g_hash_table_lookup(lines->within, parent->addr);

    if (!ranges) {
        ranges = index(parent);
        g_hash_table_insert(lines->within, parent->addr, ranges);
    }
    return find_range(ranges, address);
}

/* Fills `calls` with the inlined calls around an address, outermost first. */
static size_t find_calls(struct lines *lines, Dwarf_Die *unit, uint64_t address, Dwarf_Die *calls)
{
    Dwarf_Die *scope = find_within(lines, unit, index_functions, address);
    size_t count = 0;

    while (scope && count + 1 < LINES_MAX_LEVELS &&
           (scope = find_within(lines, scope, index_scopes, address))) {
        if (dwarf_tag(scope) == DW_TAG_inlined_subroutine)
            calls[count++] = *scope;
    }
    return count;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;

    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

static struct source_level place(struct lines *lines, Dwarf_Die *unit, const char *path,
                                 unsigned line)
{
    const char *folder = text_of(unit, DW_AT_comp_dir);

    if (!path || line == 0)
        return (struct source_level){};
    if (folder && g_path_is_absolute(folder)) {
        g_autofree char *whole = g_canonicalize_filename(path, folder);

        path = name_set_keep(lines->paths, whole);
    }
    return (struct source_level){.path = path, .line = line};
}

size_t lines_find(struct lines *lines, uint64_t address,
                  struct source_level levels[LINES_MAX_LEVELS])
{
    Dwarf_Die calls[LINES_MAX_LEVELS];
    Dwarf_Files *files = nullptr;
    int line_number = 0;

    if (!lines->units)
        lines->units = index_units(lines->dwarf);

    Dwarf_Die *unit = find_range(lines->units, address);
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, address) : nullptr;

    if (!line || dwarf_lineno(line, &line_number) != 0 ||
        dwarf_getsrcfiles(unit, &files, nullptr) != 0)
        return 0;

    const size_t count = find_calls(lines, unit, address, calls);

    levels[0] = place(lines, unit, dwarf_linesrc(line, nullptr, nullptr), line_number);
    for (size_t i = 0; i < count; i++) {
        Dwarf_Die *call = &calls[count - 1 - i];
        const char *name = text_of(call, DW_AT_linkage_name);

        if (!name)
            name = text_of(call, DW_AT_name);
        levels[i].inlined = name ? name : "[unknown]";
        levels[i + 1] = place(
            lines, unit, dwarf_filesrc(files, number_of(call, DW_AT_call_file), nullptr, nullptr),
            number_of(call, DW_AT_call_line));
    }
    return count + 1;
}

void lines_free(struct lines *lines)
{
    if (!lines)
        return;
    if (lines->units)
        g_array_unref(lines->units);
    g_hash_table_unref(lines->within);
    g_hash_table_unref(lines->paths);
    dwarf_end(lines->dwarf);
    dwarf_end(lines->shared);
    elf_file_free(lines->shared_file);
    g_free(lines);
}
