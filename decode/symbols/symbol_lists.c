/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/symbols/symbol_lists.h"

#include "decode/base/names.h"

#include <string.h>

#define MAX_MODULES 4096U

#define BLANKS          " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct listed_symbol {
    uint64_t address, size;
    const char *name;
    const char *module;
};

/* Takes a hex number and the blanks after it. */
static bool take_hex(char **text, uint64_t *value)
{
    char *start = *text;

    *value = g_ascii_strtoull(start, text, 16);

    const size_t blanks = strspn(*text, BLANKS);
    const bool has_digits = *text != start;

    *text += blanks;
    return has_digits && blanks > 0;
}

/* Lists come last line first, because a symtab keeps the first name of an address. */
static GArray *parse_lines(char *text, bool (*parse)(char *line, struct listed_symbol *symbol))
{
    GArray *symbols = g_array_new(FALSE, FALSE, sizeof(struct listed_symbol));

    if (g_str_has_prefix(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    for (char *line; (line = strsep(&text, "\r\n"));) {
        struct listed_symbol symbol = {};

        if (take_hex(&line, &symbol.address) && parse(line, &symbol))
            g_array_append_val(symbols, symbol);
    }

    struct listed_symbol *all = (struct listed_symbol *)symbols->data;

    for (guint i = 0; i < symbols->len / 2; i++) {
        const struct listed_symbol first = all[i];

        all[i] = all[symbols->len - 1 - i];
        all[symbols->len - 1 - i] = first;
    }
    return symbols;
}

static bool parse_map_line(char *line, struct listed_symbol *symbol)
{
    if (!take_hex(&line, &symbol->size))
        return false;
    symbol->name = line;
    return symbol->size > 0 && *line;
}

struct symtab *perf_map_parse(char *text)
{
    g_autoptr(GArray) symbols = parse_lines(text, parse_map_line);
    struct symtab *symtab = symtab_new();

    for (guint i = 0; i < symbols->len; i++) {
        const struct listed_symbol *symbol = &g_array_index(symbols, struct listed_symbol, i);

        symtab_add(symtab, symbol->address, symbol->size, symbol->name);
    }
    symtab_seal(symtab);
    return symtab;
}

static bool parse_kallsyms_line(char *line, struct listed_symbol *symbol)
{
    const char *type = strsep(&line, BLANKS);

    line = line ? g_strchug(line) : nullptr;

    const char *name = strsep(&line, BLANKS);

    /* Readers without the privilege see every address as 0. */
    if (!name || !*name || strlen(type) != 1 || symbol->address == 0)
        return false;
    /* Data only ends the function before it. */
    symbol->name = strchr("tTwW", *type) ? name : nullptr;
    symbol->module = line ? g_strstrip(line) : "";
    return true;
}

static void free_image(void *data)
{
    struct listed_image *image = data;

    symtab_free(image->symtab);
    g_free(image);
}

GHashTable *kallsyms_text_parse(char *text, const char *anchor, uint64_t *anchor_address,
                                GError **error)
{
    g_autoptr(GArray) symbols = parse_lines(text, parse_kallsyms_line);
    GHashTable *images = g_hash_table_new_full(name_hash, g_str_equal, g_free, free_image);
    struct listed_image *image;
    GHashTableIter iterator;

    *anchor_address = 0;
    for (guint i = 0; i < symbols->len; i++) {
        const struct listed_symbol *symbol = &g_array_index(symbols, struct listed_symbol, i);

        image = g_hash_table_lookup(images, symbol->module);
        if (!image && g_hash_table_size(images) > MAX_MODULES) {
            (void)failure(error, "the symbol list has over %u modules", MAX_MODULES);
            g_hash_table_unref(images);
            return nullptr;
        }
        if (!image) {
            image = g_new(struct listed_image, 1);
            *image = (struct listed_image){symtab_new(), UINT64_MAX};
            g_hash_table_insert(images, g_strdup(symbol->module), image);
        }
        symtab_add(image->symtab, symbol->address, 0, symbol->name);
        if (symbol->name)
            image->lowest_address = MIN(image->lowest_address, symbol->address);
        if (!*symbol->module && g_strcmp0(symbol->name, anchor) == 0)
            *anchor_address = symbol->address;
    }
    g_hash_table_iter_init(&iterator, images);
    while (g_hash_table_iter_next(&iterator, nullptr, (void **)&image))
        symtab_seal(image->symtab);
    return images;
}
