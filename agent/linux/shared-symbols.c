/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/shared-symbols.h"

#include <glib.h>

struct shared_symbols {
    char *digest;
    struct symtab *symbols;
    unsigned int users;
};

static GMutex lock; /* Covers the list and the counts of users. */
static GSList *all;

static int compare_digest(const void *shared, const void *digest)
{
    return g_strcmp0(((const struct shared_symbols *)shared)->digest, digest);
}

struct shared_symbols *shared_symbols_join(struct symtab **symbols, const char *digest)
{
    struct shared_symbols *shared;

    g_mutex_lock(&lock);

    const GSList *equal = g_slist_find_custom(all, digest, compare_digest);

    if (equal) {
        shared = equal->data;
        symtab_free(*symbols);
        *symbols = shared->symbols;
    } else {
        shared = g_new(struct shared_symbols, 1);
        *shared = (struct shared_symbols){.digest = g_strdup(digest), .symbols = *symbols};
        all = g_slist_prepend(all, shared);
    }
    shared->users++;
    g_mutex_unlock(&lock);
    return shared;
}

void shared_symbols_leave(struct shared_symbols *shared)
{
    g_mutex_lock(&lock);
    if (--shared->users == 0) {
        all = g_slist_remove(all, shared);
        symtab_free(shared->symbols);
        g_free(shared->digest);
        g_free(shared);
    }
    g_mutex_unlock(&lock);
}
