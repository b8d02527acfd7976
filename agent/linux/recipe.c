/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/recipe.h"

#include <string.h>

#define TASK_COMM_SIZE  16
#define MAX_STACK_BYTES (128U << 10)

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

/* Every task's stack is laid out like the first one's, which the linker has marked. */
static void locate_stack(struct domprof_recipe *recipe, const struct kernel_image *image,
                         const struct kernel_layout *layout)
{
    const enum landmark end =
        image->has[LANDMARK_INIT_STACK_END] ? LANDMARK_INIT_STACK_END : LANDMARK_INIT_TASK_END;
    const uint64_t start_va = image->va[LANDMARK_INIT_STACK];
    const uint64_t size = image->va[end] - start_va;
    const uint32_t regs_size = layout->structures[STRUCT_PT_REGS].size;
    /* Kernels that may pad the top of the stack, for FRED, say where the registers are. */
    const uint64_t regs_offset = image->has[LANDMARK_INIT_USER_REGS]
                                     ? image->va[LANDMARK_INIT_USER_REGS] - start_va
                                     : size - regs_size;

    if (!kernel_layout_has(layout, TASK_STACK) || regs_size == 0 || size > MAX_STACK_BYTES ||
        size < regs_size || regs_offset > size - regs_size)
        return;
    recipe->task_stack = layout->members[TASK_STACK].offset;
    recipe->stack_bytes = size;
    recipe->user_regs = regs_offset;
}

static bool has_all(const struct kernel_layout *layout, const enum member *members, size_t count)
{
    while (count > 0 && kernel_layout_has(layout, members[count - 1]))
        count--;
    return count == 0;
}

static void locate_chain(struct domprof_chain *chain, const struct kernel_layout *layout,
                         const enum member *members, size_t count)
{
    if (!has_all(layout, members, count))
        return;
    chain->hops = count;
    for (size_t i = 0; i < count; i++)
        chain->offsets[i] = layout->members[members[i]].offset;
}

void recipe_extend(struct domprof_recipe *recipe, const struct kernel_image *image,
                   const struct kernel_layout *layout)
{
    static const enum member space[] = {TASK_MM, MM_ID};
    static const enum member cgroup[] = {TASK_CGROUPS, CSS_SET_CGROUP, CGROUP_NODE, KERNFS_ID};
    static const enum member page[] = {PAGE_HEAD, PAGE_MAPPING, PAGE_INDEX};

    locate_stack(recipe, image, layout);
    locate_chain(&recipe->space, layout, space, G_N_ELEMENTS(space));
    locate_chain(&recipe->cgroup, layout, cgroup, G_N_ELEMENTS(cgroup));
    recipe->space_root = layout->members[MM_ROOT_TABLE].offset;
    recipe->space_stack = layout->members[MM_START_STACK].offset;
    /*
     * A tail page's compound_info may hold a mask for its own address instead of
     * its head's address. Taken for an address, a mask leads to no memory.
     */
    if (has_all(layout, page, G_N_ELEMENTS(page)))
        recipe->page = (struct domprof_page_recipe){
            .array_va = layout->page_array_va,
            .size = layout->structures[STRUCT_PAGE].size,
            .head = layout->members[PAGE_HEAD].offset,
            .mapping = layout->members[PAGE_MAPPING].offset,
            .index = layout->members[PAGE_INDEX].offset,
        };
}
