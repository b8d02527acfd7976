/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/kernel.h"

#include "agent/linux/bpf-list.h"
#include "agent/linux/cgroup.h"
#include "agent/linux/image.h"
#include "agent/linux/module-list.h"
#include "agent/linux/orc.h"
#include "agent/linux/recipe.h"

#define LEARN_BUDGET_BYTES ((uint64_t)128 << 20)

struct linux_kernel {
    struct kernel_view view;
    struct kernel_image image;
    struct module_list *modules; /* NULL if they cannot be followed. */
    struct kernel_layout layout; /* Zeroed if there is no recipe. */
    struct bpf_list *bpf;
    struct orc *orc;
    struct domprof_recipe recipe;
    GError *no_recipe;
};

static bool has_types(const struct linux_kernel *kernel, GError **reason)
{
    const struct kernel_image *image = &kernel->image;

    if (!kernel->view.pinned)
        return failure(reason, "the guest's kernel has no data symbols: use one that was built "
                               "with CONFIG_KALLSYMS_ALL");
    if (!image->has[LANDMARK_BTF_START] ||
        image->va[LANDMARK_BTF_END] <= image->va[LANDMARK_BTF_START])
        return failure(reason, "the guest's kernel has no BTF: use one that was built with "
                               "CONFIG_DEBUG_INFO_BTF");
    if (image->va[LANDMARK_BTF_END] - image->va[LANDMARK_BTF_START] > KERNEL_TYPES_MAX_SIZE)
        return failure(reason, "the guest kernel's BTF is larger than the limit of %zu MiB",
                       KERNEL_TYPES_MAX_SIZE >> 20);
    return true;
}

/* Fails only where another try could do better. What a kernel lacks goes to no_recipe. */
static bool learn_from_types(struct linux_kernel *kernel, GError **error)
{
    const struct kernel_image *image = &kernel->image;

    if (!has_types(kernel, &kernel->no_recipe))
        return true;

    const size_t size = image->va[LANDMARK_BTF_END] - image->va[LANDMARK_BTF_START];
    g_autofree void *bytes = kernel_view_copy(&kernel->view, image->va[LANDMARK_BTF_START], size);

    if (!bytes)
        return failure(error, "the guest kernel's BTF is not in its memory");

    struct btf *types = kernel_types_parse(bytes, size);

    if (!types) {
        (void)failure(&kernel->no_recipe, "the guest kernel's BTF is damaged, or newer than this "
                                          "host's libbpf can read");
        return true;
    }
    if (recipe_make(&kernel->recipe, &kernel->view, image, types, &kernel->no_recipe) &&
        image->has[LANDMARK_MODULES])
        kernel->modules = module_list_new(&kernel->view, types, image->va[LANDMARK_MODULES]);
    if (!kernel->no_recipe) {
        kernel_layout_learn(&kernel->layout, &kernel->view, image, types);
        recipe_extend(&kernel->recipe, image, &kernel->layout);
    }
    kernel_types_free(types);
    return true;
}

struct linux_kernel *linux_kernel_learn(const struct guest_memory *memory, GError **error)
{
    struct linux_kernel *kernel = g_new0(struct linux_kernel, 1);

    if (!kernel_view_open(&kernel->view, memory, LEARN_BUDGET_BYTES, error) ||
        !kernel_image_learn(&kernel->image, &kernel->view, error) ||
        !learn_from_types(kernel, error)) {
        linux_kernel_free(kernel);
        return nullptr;
    }
    kernel->bpf = bpf_list_new(kernel, kernel->image.va[LANDMARK_BPF_SYMBOLS]);
    kernel->orc = orc_new(&kernel->view, &kernel->image, kernel->modules);
    linux_kernel_refresh_modules(kernel);
    return kernel;
}

void linux_kernel_free(struct linux_kernel *kernel)
{
    if (!kernel)
        return;
    bpf_list_free(kernel->bpf);
    orc_free(kernel->orc);
    module_list_free(kernel->modules);
    kernel_image_clear(&kernel->image);
    g_clear_error(&kernel->no_recipe);
    g_free(kernel);
}

uint64_t linux_kernel_entry_va(const struct linux_kernel *kernel)
{
    return kernel->view.entry_va;
}

const struct domprof_recipe *linux_kernel_recipe(const struct linux_kernel *kernel, GError **error)
{
    if (kernel->no_recipe) {
        g_propagate_error(error, g_error_copy(kernel->no_recipe));
        return nullptr;
    }
    return &kernel->recipe;
}

bool linux_kernel_is_core(const struct linux_kernel *kernel, uint64_t guest_va)
{
    return kernel_image_contains(&kernel->image, guest_va);
}

bool linux_kernel_refresh_modules(struct linux_kernel *kernel)
{
    const bool bpf_changed = bpf_list_refresh(kernel->bpf);

    if (!kernel->modules || !module_list_refresh(kernel->modules))
        return bpf_changed;
    orc_forget_modules(kernel->orc);
    return true;
}

bool linux_kernel_find_code(struct linux_kernel *kernel, uint64_t guest_va, struct code_name *name)
{
    if (linux_kernel_is_core(kernel, guest_va))
        return kernel_image_find_code(&kernel->image, guest_va, name);
    return (kernel->modules && module_list_find_code(kernel->modules, guest_va, name)) ||
           bpf_list_find_code(kernel->bpf, guest_va, name);
}

bool linux_kernel_find_rule(struct linux_kernel *kernel, uint64_t guest_va,
                            struct unwind_rule *rule)
{
    return orc_find_rule(kernel->orc, guest_va, rule);
}

void linux_kernel_open_reader(const struct linux_kernel *kernel, struct kernel_reader *reader)
{
    *reader = (struct kernel_reader){.view = kernel->view, .layout = &kernel->layout};
    reader->view.budget_bytes = 0;
}

char *linux_kernel_cgroup_path(struct linux_kernel *kernel, const struct domprof_object *cgroup)
{
    struct kernel_reader reader;

    linux_kernel_open_reader(kernel, &reader);
    return cgroup_read_path(&reader, cgroup);
}
