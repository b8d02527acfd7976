/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A guest's structures. An input is a byte of flags, and then blows to a made-up guest. */
#include <string.h>

#include "tests/support/busy-guest.h"

enum flag {
    IS_RECENT = 1,
    DAMAGES_KERNEL = 2,
    HAS_EXITED = 4, /* Then only its pages lead to a process's files. */
    ALL_FLAGS = 7,
};

static struct busy_guest guests[2];

/* Makes ASan look at every byte. */
static void touch(const struct code_name *name)
{
    g_free(g_strconcat(name->image, name->symbol ? name->symbol : "", name->build_id, nullptr));
}

/* Returns how many addresses lacked their name or their rule. */
static unsigned name_kernel_code(const struct busy_guest *busy, struct linux_kernel *kernel)
{
    const uint64_t addresses[] = {
        busy->guest->text_va + FAKE_FUNCTIONS,
        fake_linux_module_va(0),
        fake_linux_module_va(1) + FAKE_MODULE_SECOND,
        fake_linux_module_va(BUSY_MODULES - 1) + FAKE_MODULE_FUNCTION_SIZE - 1,
        BUSY_BPF_VA,
        BUSY_BPF_VA + 64,
    };
    unsigned unnamed = G_N_ELEMENTS(addresses);

    for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++) {
        struct code_name name;
        struct unwind_rule rule;
        const bool has_rule = linux_kernel_find_rule(kernel, addresses[i], &rule);

        if (linux_kernel_find_code(kernel, addresses[i], &name)) {
            touch(&name);
            unnamed -= name.symbol && (has_rule || addresses[i] >= BUSY_BPF_VA);
        }
    }
    return unnamed;
}

static bool use_code(struct programs *programs, const struct user_code *code)
{
    struct code_name name;
    struct unwind_rule rule;

    for (uint64_t step = 0; code->cfi && step < 64; step += 16)
        cfi_table_find(code->cfi, code->file_offset + step, &rule);
    programs_name(programs, code, &name);
    touch(&name);
    return name.symbol;
}

/* Returns how many places had a name in the last round. */
static unsigned name_user_code(const struct busy_guest *busy, struct linux_kernel *kernel,
                               unsigned flags)
{
    struct programs *programs = programs_new(kernel, nullptr, true);
    struct user_task task = busy->task;
    unsigned named = 0;

    task.space.id += (flags & HAS_EXITED) != 0;
    /* The later rounds check what was learned, and try holes again. */
    for (int round = 0; round < 3; round++) {
        programs_begin_round(programs);
        named = 0;
        for (size_t i = 0; i < G_N_ELEMENTS(busy->places); i++) {
            const struct busy_place *place = &busy->places[i];
            struct user_code code;

            if (programs_find_leaf(programs, &task, place->ip, &place->page, &code))
                named += use_code(programs, &code);
            if (programs_find(programs, &task, place->ip + 16, &code))
                use_code(programs, &code);
        }
    }
    programs_free(programs);
    return named;
}

static void learn(const struct busy_guest *busy, unsigned flags)
{
    struct linux_kernel *kernel = linux_kernel_learn(&busy->guest->memory, nullptr);

    if (!kernel)
        return;
    for (int round = 0; round < 3; round++) {
        linux_kernel_refresh_modules(kernel);
        name_kernel_code(busy, kernel);
    }
    g_free(linux_kernel_cgroup_path(kernel, &busy->cgroup));
    if (linux_kernel_recipe(kernel, nullptr))
        name_user_code(busy, kernel, flags);
    linux_kernel_free(kernel);
}

static const struct damage *damage_of(unsigned flags)
{
    const struct busy_guest *busy = &guests[flags & IS_RECENT];

    return flags & DAMAGES_KERNEL ? &busy->kernel_damage : &busy->user_damage;
}

int LLVMFuzzerInitialize(int *, char ***)
{
    for (size_t i = 0; i < G_N_ELEMENTS(guests); i++) {
        struct busy_guest *busy = &guests[i];

        busy_guest_init(busy, i == IS_RECENT ? FAKE_KALLSYMS_6_12 : FAKE_KALLSYMS_5_10);
        /* Otherwise inputs would not get far. */
        g_assert_cmpuint(name_kernel_code(busy, busy->kernel), ==, 0);
        g_assert_cmpuint(name_user_code(busy, busy->kernel, 0), ==, G_N_ELEMENTS(busy->places));
    }
    for (unsigned flags = 0; flags <= ALL_FLAGS; flags++)
        damage_seed(damage_of(flags), flags);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};
    const unsigned flags = fuzz_take_number(&input, 1);
    const struct busy_guest *busy = &guests[flags & IS_RECENT];

    damage_begin(damage_of(flags), input);
    if (flags & DAMAGES_KERNEL)
        learn(busy, flags);
    else
        name_user_code(busy, busy->kernel, flags);
    damage_end();
    return 0;
}
