/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells the sampler how to find the current task in this kernel. */
#pragma once

#include "agent/linux/layout.h"

/* The view must be pinned. */
bool recipe_make(struct domprof_recipe *recipe, struct kernel_view *view,
                 const struct kernel_image *image, const struct btf *types, GError **error);

/* Adds the optional parts that this kernel has: stack, address space, cgroup and pages. */
void recipe_extend(struct domprof_recipe *recipe, const struct kernel_image *image,
                   const struct kernel_layout *layout);
