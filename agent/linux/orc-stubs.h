/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Rules for the stubs that ORC leaves out or gets wrong. Most are those through
 * which a guest enters and leaves Xen, so they are in every stack that goes there.
 */
#pragma once

#include "agent/linux/view.h"
#include "decode/unwind/unwind.h"

/* `name` is that of `code_va`, in the kernel image. Fails for ordinary code. */
bool orc_stub_find(struct kernel_view *view, const struct code_name *name, uint64_t code_va,
                   struct unwind_rule *rule);
