/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/shared-symbols.h"

#include <glib.h>

#include "agent/secret-hash.h"

struct shared {
    struct symtab *symbols;
    uint64_t hash;
    unsigned int users;
};

static GMutex lock; /* Covers both tables, and the counts of users. */
static GHashTable *by_contents, *by_pointer;

static guint hash_contents(const void *shared)
{
    return ((const struct shared *)shared)->hash;
}

static gboolean have_equal_contents(const void *left, const void *right)
{
    return symtab_equal(((const struct shared *)left)->symbols,
                        ((const struct shared *)right)->symbols);
}

struct symtab *shared_symbols_join(struct symtab *symbols)
{
    if (!symbols)
        return nullptr;

    const struct shared fresh = {symbols, symtab_hash(symbols, secret_hash), 0};
    [[maybe_unused]] g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);

    if (!by_contents) {
        by_contents = g_hash_table_new(hash_contents, have_equal_contents);
        by_pointer = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    }

    struct shared *shared = g_hash_table_lookup(by_contents, &fresh);

    if (shared) {
        symtab_free(symbols);
    } else {
        shared = g_memdup2(&fresh, sizeof(fresh));
        g_hash_table_add(by_contents, shared);
        g_hash_table_insert(by_pointer, symbols, shared);
    }
    shared->users++;
    return shared->symbols;
}

void shared_symbols_leave(struct symtab *symbols)
{
    [[maybe_unused]] g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    struct shared *shared = by_pointer ? g_hash_table_lookup(by_pointer, symbols) : nullptr;

    if (shared && --shared->users > 0)
        return;
    if (shared) {
        g_hash_table_remove(by_contents, shared);
        g_hash_table_remove(by_pointer, symbols);
    }
    symtab_free(symbols);
}
