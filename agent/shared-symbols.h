/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One copy of a symbol table for all the guests that have an equal one. Tables are told apart
 * by all that they hold, and never by anything that a guest claims. Any thread may use these.
 */
#pragma once

#include "decode/symbols/symtab.h"

/* Takes a sealed table over, and returns it or an equal one. Accepts NULL. */
struct symtab *shared_symbols_join(struct symtab *symbols);

/* Frees the table unless somebody else has it. Accepts NULL, and a table that never joined. */
void shared_symbols_leave(struct symtab *symbols);
