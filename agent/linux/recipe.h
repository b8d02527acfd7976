/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells the sampler how to find the current task in this kernel. */
#pragma once

#include "agent/linux/image.h"
#include "agent/linux/types.h"

/* The view must be pinned. */
bool recipe_make(struct domprof_recipe *recipe, struct kernel_view *view,
                 const struct kernel_image *image, const struct btf *types, GError **error);
