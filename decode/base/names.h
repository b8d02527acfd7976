/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Hash tables of untrusted names. With GLib's own string hash, names that all collide are easy
 * to make, and that includes g_string_chunk_insert_const().
 */
#pragma once

#include <glib.h>

/* In place of g_str_hash(). Its seed is random. */
guint name_hash(const void *name);

/* A set that owns one copy of each name. */
GHashTable *name_set_new(void);

/* The set's copy, which is the same for equal names. Accepts NULL. */
char *name_set_keep(GHashTable *set, const char *name);
