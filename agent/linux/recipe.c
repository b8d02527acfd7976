/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/recipe.h"

#include <string.h>

#define TASK_COMM_SIZE 16

/* From 6.2 to 6.14 the pointer is a member of pcpu_hot. */
static bool locate_percpu(struct domprof_recipe *recipe, const struct kernel_image *image,
                          const struct btf *types)
{
    uint32_t offset;

    recipe->percpu_self = image->va[LANDMARK_PERCPU_SELF];
    if (image->has[LANDMARK_PERCPU_CURRENT])
        recipe->percpu_current = image->va[LANDMARK_PERCPU_CURRENT];
    else if (image->has[LANDMARK_PERCPU_HOT] &&
             kernel_types_offset(types, kernel_types_struct(types, "pcpu_hot"), "current_task",
                                 sizeof(uint64_t), &offset))
        recipe->percpu_current = image->va[LANDMARK_PERCPU_HOT] + offset;
    else
        return false;
    return image->has[LANDMARK_PERCPU_SELF];
}

static bool locate_members(struct domprof_recipe *recipe, const struct btf *types)
{
    const uint32_t task = kernel_types_struct(types, "task_struct");

    return kernel_types_offset(types, task, "tgid", sizeof(uint32_t), &recipe->task_pid) &&
           kernel_types_offset(types, task, "pid", sizeof(uint32_t), &recipe->task_tid) &&
           kernel_types_offset(types, task, "start_time", sizeof(uint64_t), &recipe->task_start) &&
           kernel_types_offset(types, task, "comm", TASK_COMM_SIZE, &recipe->task_comm);
}

static bool fits_first_task(const struct domprof_recipe *recipe, struct kernel_view *view,
                            uint64_t task_va)
{
    static const char name[] = "swapper";
    const uint32_t id = 0;

    return kernel_view_holds(view, task_va + recipe->task_pid, &id, sizeof(id)) &&
           kernel_view_holds(view, task_va + recipe->task_tid, &id, sizeof(id)) &&
           kernel_view_holds(view, task_va + recipe->task_comm, name, strlen(name));
}

bool recipe_make(struct domprof_recipe *recipe, struct kernel_view *view,
                 const struct kernel_image *image, const struct btf *types, GError **error)
{
    *recipe = (struct domprof_recipe){.entry_va = view->entry_va, .root_frame = view->root_frame};

    if (!locate_percpu(recipe, image, types))
        return failure(error, "the guest's kernel keeps its current task in an unknown place");
    if (!locate_members(recipe, types))
        return failure(error, "the guest kernel's BTF does not describe a task");
    if (!image->has[LANDMARK_INIT_TASK] ||
        !fits_first_task(recipe, view, image->va[LANDMARK_INIT_TASK]))
        return failure(error, "the guest kernel's BTF does not fit its first task");
    return true;
}
