/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One copy of a symbol table for all the guests that have an equal one. Tables are told apart
 * by a SHA-256 of all that went into them, and never by anything that a guest claims.
 * Any thread may use these.
 */
#pragma once

#include "decode/symbols/symtab.h"

struct shared_symbols;

/* Takes the sealed table over, and may put an equal one in its place. */
struct shared_symbols *shared_symbols_join(struct symtab **symbols, const char *digest);

/* Frees the table once nobody has it. */
void shared_symbols_leave(struct shared_symbols *shared);
