/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/xen-symbols.h"

#include <string.h>

struct xen_symbols {
    struct control *control;
    GTree *known; /* struct domprof_xen_symbol, so that each function costs one hypercall. */
};

static int locate(const void *symbol_pointer, const void *va_pointer)
{
    const struct domprof_xen_symbol *symbol = symbol_pointer;
    const uint64_t xen_va = *(const uint64_t *)va_pointer;

    return xen_va < symbol->symbol_va ? -1 : xen_va - symbol->symbol_va >= symbol->size;
}

static int compare(const void *a, const void *b, void *)
{
    const uint64_t a_va = ((const struct domprof_xen_symbol *)a)->symbol_va;
    const uint64_t b_va = ((const struct domprof_xen_symbol *)b)->symbol_va;

    return (a_va > b_va) - (a_va < b_va);
}

struct xen_symbols *xen_symbols_new(struct control *control)
{
    struct xen_symbols *symbols = g_new(struct xen_symbols, 1);

    *symbols = (struct xen_symbols){control, g_tree_new_full(compare, nullptr, g_free, nullptr)};
    return symbols;
}

void xen_symbols_free(struct xen_symbols *symbols)
{
    if (!symbols)
        return;
    g_tree_unref(symbols->known);
    g_free(symbols);
}

static const struct domprof_xen_symbol *ask_xen(struct xen_symbols *symbols, uint64_t xen_va)
{
    struct domprof_request request = {.op = DOMPROF_OP_XEN_SYMBOL, .u.xen_symbol.xen_va = xen_va};
    struct domprof_xen_symbol *symbol;

    if (control_call(symbols->control, &request, nullptr, 0) != 0)
        return nullptr;
    symbol = g_memdup2(&request.u.xen_symbol, sizeof(*symbol));
    g_tree_replace(symbols->known, symbol, symbol);
    return symbol;
}

struct code_name xen_symbols_find(struct xen_symbols *symbols, uint64_t xen_va)
{
    const struct domprof_xen_symbol *symbol = g_tree_search(symbols->known, locate, &xen_va);
    const char *file_end;

    if (!symbol && !(symbol = ask_xen(symbols, xen_va)))
        return (struct code_name){.image = "[xen]"};

    file_end = strrchr(symbol->name, '#');
    return (struct code_name){
        .image = symbol->image_va ? "[xen]" : "[livepatch]",
        .offset = xen_va - symbol->image_va,
        .symbol = file_end ? file_end + 1 : symbol->name,
        .symbol_offset = symbol->symbol_va - symbol->image_va,
    };
}
