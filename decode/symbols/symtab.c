/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/symbols/symtab.h"

#include "decode/base/choose.h"

#include <glib.h>
#include <string.h>

#define NAME_BLOCK_SIZE 4096

struct symbol {
    uint64_t address;
    uint64_t size;
    const char *name;
};

struct symtab {
    GArray *symbols; /* Once sealed, ascending and one to an address. */
    guint most_symbols;

    /* A GStringChunk would not tell how much it has allocated. */
    GPtrArray *name_blocks;
    uint64_t name_block_bytes;
    char *next_name;
    size_t name_room_bytes;

    bool unsorted;
};

static struct symbol *symbol_at(const struct symtab *symtab, guint index)
{
    return &g_array_index(symtab->symbols, struct symbol, index);
}

struct symtab *symtab_new(void)
{
    struct symtab *symtab = g_new0(struct symtab, 1);

    symtab->symbols = g_array_new(false, false, sizeof(struct symbol));
    symtab->name_blocks = g_ptr_array_new_with_free_func(g_free);
    return symtab;
}

void symtab_free(struct symtab *symtab)
{
    if (!symtab)
        return;
    g_array_unref(symtab->symbols);
    g_ptr_array_unref(symtab->name_blocks);
    g_free(symtab);
}

static const char *copy_name(struct symtab *symtab, const char *name)
{
    const size_t size = strlen(name) + 1;

    if (size > symtab->name_room_bytes) {
        symtab->name_room_bytes = MAX(size, NAME_BLOCK_SIZE);
        symtab->name_block_bytes += symtab->name_room_bytes;
        symtab->next_name = g_malloc(symtab->name_room_bytes);
        g_ptr_array_add(symtab->name_blocks, symtab->next_name);
    }

    const char *copy = memcpy(symtab->next_name, name, size);

    symtab->next_name += size;
    symtab->name_room_bytes -= size;
    return copy;
}

void symtab_add(struct symtab *symtab, uint64_t address, uint64_t size, const char *name)
{
    const guint count = symtab->symbols->len;
    const struct symbol symbol = {
        .address = address,
        .size = size,
        .name = name ? copy_name(symtab, name) : nullptr,
    };

    if (count > 0 && address < symbol_at(symtab, count - 1)->address)
        symtab->unsorted = true;
    g_array_append_val(symtab->symbols, symbol);
    symtab->most_symbols = MAX(symtab->most_symbols, count + 1);
}

uint64_t symtab_bytes(const struct symtab *symtab)
{
    if (!symtab)
        return 0;

    /* A GArray grows by powers of two, and never shrinks. */
    const unsigned array_bits = g_bit_storage(symtab->most_symbols * sizeof(struct symbol));

    return sizeof(*symtab) + (UINT64_C(1) << array_bits) + symtab->name_block_bytes;
}

static int compare_addresses(const void *left, const void *right)
{
    const struct symbol *a = left;
    const struct symbol *b = right;

    return (a->address > b->address) - (a->address < b->address);
}

void symtab_seal(struct symtab *symtab)
{
    guint kept = 0;

    /* GLib's sort is stable, so the first added stays first. */
    if (symtab->unsorted)
        g_array_sort(symtab->symbols, compare_addresses);
    symtab->unsorted = false;

    for (guint i = 0; i < symtab->symbols->len; i++) {
        if (kept == 0 || symbol_at(symtab, i)->address != symbol_at(symtab, kept - 1)->address)
            *symbol_at(symtab, kept++) = *symbol_at(symtab, i);
    }
    g_array_set_size(symtab->symbols, kept);
}

bool symtab_equal(const struct symtab *a, const struct symtab *b)
{
    if (a->symbols->len != b->symbols->len || symtab_bytes(a) != symtab_bytes(b))
        return false;
    for (guint i = 0; a != b && i < a->symbols->len; i++) {
        const struct symbol *left = symbol_at(a, i), *right = symbol_at(b, i);

        if (left->address != right->address || left->size != right->size ||
            g_strcmp0(left->name, right->name) != 0)
            return false;
    }
    return true;
}

uint64_t symtab_hash(const struct symtab *symtab,
                     uint64_t (*hash)(const void *bytes, size_t size, uint64_t salt))
{
    uint64_t sum = symtab_bytes(symtab);

    for (guint i = 0; i < symtab->symbols->len; i++) {
        const struct symbol *symbol = symbol_at(symtab, i);

        sum = hash(symbol, offsetof(struct symbol, name), sum);
        if (symbol->name)
            sum = hash(symbol->name, strlen(symbol->name), sum);
    }
    return sum;
}

const char *symtab_find(const struct symtab *symtab, uint64_t address, uint64_t *start)
{
    const guint count = symtab->symbols->len;

    if (count == 0 || address < symbol_at(symtab, 0)->address)
        return nullptr;

    const struct symbol *symbol = symbol_at(symtab, 0);

    /* Without branches, which would be mispredicted at every other step. */
    for (size_t left = count; left > 1; left -= left / 2) {
        __builtin_prefetch(symbol + left / 4);
        __builtin_prefetch(symbol + left / 2 + left / 4);
        symbol += choose(symbol[left / 2].address <= address, left / 2, 0);
    }

    if (!symbol->name || (symbol->size != 0 && address - symbol->address >= symbol->size))
        return nullptr;
    /* With no size and no successor, nothing says how far a symbol reaches. */
    if (symbol->size == 0 && symbol == symbol_at(symtab, count - 1) && address != symbol->address)
        return nullptr;
    *start = symbol->address;
    return symbol->name;
}
