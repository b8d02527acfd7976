/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/orc.h"

#include "agent/linux/orc-stubs.h"
#include "agent/linux/orc-table.h"
#include "decode/unwind/rule_cache.h"

#define RULE_BUDGET_BYTES ((uint64_t)256 << 10)

struct orc {
    const struct kernel_view *view;
    const struct kernel_image *image;
    struct module_list *modules;
    struct orc_table core;
    const struct orc_format *format; /* NULL until it has been recognized. */
    struct rule_cache *core_rules;
    struct rule_cache *module_rules;
};

/* With a budget of its own, so that unwinding cannot starve the reading of symbols. */
static struct kernel_view fresh_view(const struct orc *orc)
{
    struct kernel_view view = *orc->view;

    view.budget_bytes = RULE_BUDGET_BYTES;
    return view;
}

static struct unwind_rule find_in(struct orc *orc, const struct orc_table *table, uint64_t va)
{
    /* The function is there with ORC alone, and has a symbol even where the tables have none. */
    if (!orc->image->has[LANDMARK_ORC_INIT]) {
        struct unwind_rule rule = unwind_frame_pointer_rule(false);

        rule.kind = UNWIND_RULE_LINUX_FRAME_POINTER;
        return rule;
    }

    struct kernel_view view = fresh_view(orc);

    if (!orc->format && orc->core.count > 0)
        orc->format = orc_table_format(&orc->core, &view);
    return orc_table_find(table, orc->format, &view, va);
}

/* The chain of frame pointers says nothing of where it starts. */
static void mark_chain_end(const char *symbol, struct unwind_rule *rule)
{
    static const char *const thread_starts[] = {
        "asm_cpu_bringup_and_idle",
        "common_startup_64",
        "ret_from_fork_asm",
        "secondary_startup_64",
        "startup_xen",
        "secondary_startup_64_no_verify",
        nullptr,
    };

    if (g_str_equal(symbol, "entry_SYSCALL_64_after_hwframe"))
        *rule = unwind_saved_registers_rule(UNWIND_RULE_LINUX_ENTRY, UNWIND_BASE_SP, 0);
    else if (g_strv_contains(thread_starts, symbol))
        rule->kind = UNWIND_RULE_OUTERMOST_CALLER;
}

/*
 * A retpoline returns to the start of a function, which looks like a call from the
 * padding before it. So code without a rule does not count as code, nor does padding.
 */
static bool is_padding(const struct code_name *name)
{
    return name->symbol && g_str_has_prefix(name->symbol, "__pfx_");
}

static bool compile_core_rule(void *context, uint64_t va, struct unwind_rule *rule)
{
    struct orc *orc = context;
    struct kernel_view view = fresh_view(orc);
    struct code_name name;

    if (!kernel_image_find_code(orc->image, va, &name) || is_padding(&name))
        return false;
    if (orc_stub_find(&view, &name, va, rule))
        return true;
    *rule = find_in(orc, &orc->core, va);
    if (rule->kind == UNWIND_RULE_LINUX_FRAME_POINTER && name.symbol)
        mark_chain_end(name.symbol, rule);
    return rule->kind != UNWIND_RULE_UNKNOWN;
}

static bool compile_module_rule(void *context, uint64_t va, struct unwind_rule *rule)
{
    struct orc *orc = context;
    const struct module_record *module =
        orc->modules ? module_list_find(orc->modules, va) : nullptr;
    struct code_name name;

    if (!module || !module_list_find_code(orc->modules, va, &name) || is_padding(&name))
        return false;

    const struct orc_table table = {module->orc_addresses_va, module->orc_entries_va,
                                    module->orc_count, nullptr};

    *rule = find_in(orc, &table, va);
    return rule->kind != UNWIND_RULE_UNKNOWN;
}

struct orc *orc_new(const struct kernel_view *view, const struct kernel_image *image,
                    struct module_list *modules)
{
    const uint64_t addresses_va = image->va[LANDMARK_ORC_ADDRESSES_START];
    const uint64_t count = (image->va[LANDMARK_ORC_ADDRESSES_END] - addresses_va) / sizeof(int32_t);
    struct orc *orc = g_new(struct orc, 1);

    *orc = (struct orc){
        .view = view,
        .image = image,
        .modules = modules,
        .core = {addresses_va, image->va[LANDMARK_ORC_ENTRIES],
                 count <= ORC_MAX_ENTRIES ? count : 0, nullptr},
        .core_rules = rule_cache_new(compile_core_rule, orc),
        .module_rules = rule_cache_new(compile_module_rule, orc),
    };
    orc_table_index(&orc->core);
    return orc;
}

void orc_free(struct orc *orc)
{
    if (!orc)
        return;
    rule_cache_free(orc->core_rules);
    rule_cache_free(orc->module_rules);
    g_free(orc->core.block_starts);
    g_free(orc);
}

void orc_forget_modules(struct orc *orc)
{
    rule_cache_clear(orc->module_rules);
}

bool orc_find_rule(struct orc *orc, uint64_t guest_va, struct unwind_rule *rule)
{
    if (guest_va < KERNEL_MAP_VA)
        return false;
    return rule_cache_find(kernel_image_contains(orc->image, guest_va) ? orc->core_rules
                                                                       : orc->module_rules,
                           guest_va, rule);
}
