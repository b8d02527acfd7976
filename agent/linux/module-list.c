/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/module-list.h"

#define MAX_MODULES       2048
#define MAX_SYMBOLS_BYTES ((size_t)32 << 20) /* Of all modules together. */
#define WALK_ATTEMPTS     3
/* For one refresh, and again for all symbols read until the next. */
#define READ_BUDGET_BYTES ((uint64_t)64 << 20)

struct module {
    struct module_record record;
    uint64_t serial;
    char *image;
    bool settled; /* Seen by the last refresh, and by one before it. */
    bool symbols_tried;
    struct symtab *symbols;
};

struct module_list {
    struct kernel_view *view;
    struct module_layout layout;
    uint64_t head_va;
    GTree *modules; /* By the address of their text. Each is its own key. */
};

static void module_free(void *data)
{
    struct module *module = data;

    symtab_free(module->symbols);
    g_free(module->image);
    g_free(module);
}

static int compare_text(const void *left, const void *right, void *)
{
    const struct module *a = left;
    const struct module *b = right;

    return (a->record.text_va > b->record.text_va) - (a->record.text_va < b->record.text_va);
}

static GTree *module_tree_new(void)
{
    return g_tree_new_full(compare_text, nullptr, nullptr, module_free);
}

struct module_list *module_list_new(struct kernel_view *view, const struct btf *types,
                                    uint64_t head_va)
{
    struct module_layout layout = {};

    if (!module_layout_learn(&layout, types))
        return nullptr;

    struct module_list *list = g_new(struct module_list, 1);

    *list = (struct module_list){view, layout, head_va, module_tree_new()};
    return list;
}

void module_list_free(struct module_list *list)
{
    if (!list)
        return;
    g_tree_destroy(list->modules);
    g_free(list);
}

/*
 * Collects the records, newest first. Each must point back at the one before:
 * that fails for a module unlinked meanwhile, and at the start of any cycle.
 */
static bool walk(struct module_list *list, GArray *records)
{
    uint64_t previous_va = list->head_va;
    uint64_t link_va;

    g_array_set_size(records, 0);
    if (!kernel_view_read(list->view, list->head_va, &link_va, sizeof(link_va)))
        return false;
    for (int count = 0; link_va != list->head_va; count++) {
        struct module_record record;

        if (count == MAX_MODULES || !module_read(list->view, &list->layout, link_va, &record) ||
            record.previous_va != previous_va)
            return false;
        if (record.formed)
            g_array_append_val(records, record);
        previous_va = link_va;
        link_va = record.next_va;
    }
    return true;
}

/* Returns true if a module became settled, or a settled one is gone. */
static bool adopt(struct module_list *list, const GArray *records, unsigned settled_before)
{
    GTree *modules = module_tree_new();
    bool passed_survivor = false;
    unsigned still_settled = 0;
    bool newly_settled = false;

    for (guint i = 0; i < records->len; i++) {
        const struct module key = {.record = g_array_index(records, struct module_record, i)};
        struct module *module = g_tree_lookup(list->modules, &key);
        const bool alike = module && module_alike(&module->record, &key.record);
        /* Modules join at the front, so none behind a survivor has been loaded again. */
        const uint64_t serial = alike && passed_survivor
                                    ? module->serial
                                    : module_read_serial(list->view, &list->layout, &key.record);

        if (g_tree_lookup(modules, &key))
            continue;
        if (alike && serial == module->serial) {
            g_tree_steal(list->modules, module);
            passed_survivor |= serial != 0;
            still_settled += module->settled;
            newly_settled |= !module->settled;
            module->settled = true;
        } else {
            module = g_memdup2(&key, sizeof(key));
            module->serial = serial;
            module->image = g_strdup_printf("[%s]", key.record.name);
        }
        g_tree_insert(modules, module, module);
    }
    g_tree_destroy(list->modules);
    list->modules = modules;
    return newly_settled || still_settled != settled_before;
}

static gboolean count_settled(void *, void *value, void *count)
{
    *(unsigned *)count += ((const struct module *)value)->settled;
    return false;
}

static gboolean unsettle(void *, void *value, void *)
{
    ((struct module *)value)->settled = false;
    return false;
}

bool module_list_refresh(struct module_list *list)
{
    g_autoptr(GArray) records = g_array_new(false, false, sizeof(struct module_record));
    unsigned settled_before = 0;
    bool walked = false;
    bool changed;

    g_tree_foreach(list->modules, count_settled, &settled_before);
    list->view->budget_bytes = READ_BUDGET_BYTES;
    for (int attempt = 0; attempt < WALK_ATTEMPTS && !walked; attempt++)
        walked = walk(list, records);
    if (walked) {
        changed = adopt(list, records, settled_before);
    } else {
        g_tree_foreach(list->modules, unsettle, nullptr);
        changed = settled_before > 0;
    }
    list->view->budget_bytes = READ_BUDGET_BYTES;
    return changed;
}

static gboolean sum_symbols_bytes(void *, void *value, void *sum)
{
    *(size_t *)sum += symtab_bytes(((const struct module *)value)->symbols);
    return false;
}

static void load_symbols(struct module_list *list, struct module *module)
{
    struct module_record now;
    size_t used_bytes = 0;

    g_tree_foreach(list->modules, sum_symbols_bytes, &used_bytes);
    module->symbols_tried = true;
    module->symbols = module_read_symbols(list->view, &module->record,
                                          MAX_SYMBOLS_BYTES - MIN(used_bytes, MAX_SYMBOLS_BYTES));

    /* They are this module's only if it is still there after they have been read. */
    if (module->symbols && !(module_read(list->view, &list->layout, module->record.link_va, &now) &&
                             module_alike(&module->record, &now) &&
                             module_read_serial(list->view, &list->layout, &now) == module->serial))
        g_clear_pointer(&module->symbols, symtab_free);
}

static int locate_va(const void *key, const void *wanted)
{
    const struct module_record *record = &((const struct module *)key)->record;
    const uint64_t va = *(const uint64_t *)wanted;

    return va < record->text_va ? -1 : va - record->text_va >= record->text_size;
}

const struct module_record *module_list_find(const struct module_list *list, uint64_t va)
{
    const struct module *module = g_tree_search(list->modules, locate_va, &va);

    return module && module->settled ? &module->record : nullptr;
}

bool module_list_find_code(struct module_list *list, uint64_t va, struct code_name *name)
{
    struct module *module = g_tree_search(list->modules, locate_va, &va);

    if (!module || !module->settled)
        return false;
    if (!module->symbols_tried)
        load_symbols(list, module);

    uint64_t symbol_va = module->record.text_va;

    *name = (struct code_name){.image = module->image, .offset = va - module->record.text_va};
    if (module->symbols)
        name->symbol = symtab_find(module->symbols, va, &symbol_va);
    name->symbol_offset = symbol_va - module->record.text_va;
    return true;
}
