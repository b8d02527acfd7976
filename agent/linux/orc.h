/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The rules for unwinding a guest's kernel: by its ORC tables, or by frame pointers
 * if it was built for those. Nothing is read from the guest until a rule is asked for.
 */
#pragma once

#include "agent/linux/image.h"
#include "agent/linux/module-list.h"
#include "decode/unwind/unwind.h"

struct orc;

/* All three are borrowed; `modules` may be NULL. */
struct orc *orc_new(const struct kernel_view *view, const struct kernel_image *image,
                    struct module_list *modules);

/* Accepts NULL. */
void orc_free(struct orc *orc);

/* To be called whenever module_list_refresh() reports a change. */
void orc_forget_modules(struct orc *orc);

/* As linux_kernel_find_rule(). */
bool orc_find_rule(struct orc *orc, uint64_t guest_va, struct unwind_rule *rule);
