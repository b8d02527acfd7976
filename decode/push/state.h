/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What push remembers between runs: a key file, which one process holds at a time. */
#pragma once

#include "decode/base/error.h"

#include <stdint.h>

typedef struct state {
    GKeyFile *keys;

    /* Private. */
    char *path;
    char *saved; /* The text of the file. */
    int lock_fd;
} State;

struct state *state_open(const char *path, GError **error);
/* Writes only if something has changed. */
bool state_save(struct state *state, GError **error);
/* Accepts NULL. */
void state_free(struct state *state);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(State, state_free)

/* A name may be any text. One that is not there has the number 0. */
uint64_t state_get(const struct state *state, const char *group, const char *name);
bool state_has(const struct state *state, const char *group, const char *name);
void state_set(struct state *state, const char *group, const char *name, uint64_t number);
void state_add(struct state *state, const char *group, const char *name, uint64_t more);
void state_remove(struct state *state, const char *group, const char *name);
/* In order, for g_strfreev(). */
char **state_names(const struct state *state, const char *group);
/* That order, for qsort(). */
int state_compare_names(const void *left, const void *right);
