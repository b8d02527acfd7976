/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names code in Xen. The running Xen's own table is sure to fit, and knows the live patches. */
#pragma once

#include "agent/control.h"
#include "decode/symbols/symtab.h"

struct xen_symbols;

struct xen_symbols *xen_symbols_new(struct control *control);

/* Accepts NULL. */
void xen_symbols_free(struct xen_symbols *symbols);

/* The name is borrowed until the next call. */
struct code_name xen_symbols_find(struct xen_symbols *symbols, uint64_t xen_va);
