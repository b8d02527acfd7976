/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Follows the kernel's list of modules. Only a module that two refreshes in a
 * row have seen is known to have owned its addresses all the time between.
 */
#pragma once

#include "agent/linux/module.h"

struct module_list;

/* NULL if the types do not describe a module. The view must outlive the result. */
struct module_list *module_list_new(struct kernel_view *view, const struct btf *types,
                                    uint64_t head_va);

/* Accepts NULL. */
void module_list_free(struct module_list *list);

/* As linux_kernel_refresh_modules() and linux_kernel_find_code(). */
bool module_list_refresh(struct module_list *list);
bool module_list_find_code(struct module_list *list, uint64_t va, struct code_name *name);

/* The module that module_list_find_code() would name, or NULL. Borrowed until the next refresh. */
const struct module_record *module_list_find(const struct module_list *list, uint64_t va);
