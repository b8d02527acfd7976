/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "tests/support/fake-linux.h"

#include <cmocka.h>

#define DAMAGE_ROUNDS 300

static const struct fake_linux_options recent = {.layout = FAKE_KALLSYMS_6_12};

static struct linux_kernel *learn(const struct fake_linux *guest)
{
    g_autoptr(GError) error = nullptr;
    struct linux_kernel *kernel = linux_kernel_learn(&guest->memory, &error);

    if (!kernel)
        fail_msg("%s", error->message);
    return kernel;
}

static void assert_refused(const struct fake_linux *guest, const char *cause)
{
    g_autoptr(GError) error = nullptr;

    assert_null(linux_kernel_learn(&guest->memory, &error));
    if (!strstr(error->message, cause))
        fail_msg("%s", error->message);
}

static const char *symbol_at(struct linux_kernel *kernel, uint64_t va)
{
    struct code_name name;

    if (!linux_kernel_find_code(kernel, va, &name))
        return "(no code)";
    return name.symbol ? name.symbol : "(no symbol)";
}

static void assert_functions_named(struct linux_kernel *kernel, const struct fake_linux *guest)
{
    for (unsigned i = 0; i < FAKE_FUNCTION_COUNT; i++) {
        const uint64_t offset = FAKE_FUNCTIONS + (uint64_t)i * FAKE_FUNCTION_SIZE;
        g_autofree char *expected = g_strdup_printf("function_%u", i);
        struct code_name name;

        assert_true(linux_kernel_find_code(kernel, guest->text_va + offset + 5, &name));
        assert_string_equal(name.image, "[kernel]");
        assert_string_equal(name.symbol, expected);
        assert_int_equal(name.offset, offset + 5);
        assert_int_equal(name.symbol_offset, offset);
    }
}

static void assert_learned_whole(const struct fake_linux *guest)
{
    struct linux_kernel *kernel = learn(guest);
    const struct domprof_recipe expected = {
        .entry_va = guest->entry_va,
        .root_frame = fake_linux_kernel_root(),
        .percpu_self = guest->percpu_va + FAKE_PERCPU_SELF,
        .percpu_current = guest->percpu_va + FAKE_PERCPU_CURRENT,
        .task_pid = offsetof(struct fake_task, tgid),
        .task_tid = offsetof(struct fake_task, pid),
        .task_start = offsetof(struct fake_task, start_time),
        .task_comm = offsetof(struct fake_task, comm),
    };
    struct code_name name;

    assert_non_null(linux_kernel_recipe(kernel, nullptr));
    assert_memory_equal(linux_kernel_recipe(kernel, nullptr), &expected, sizeof(expected));
    assert_int_equal(linux_kernel_entry_va(kernel), guest->entry_va);
    assert_true(linux_kernel_find_code(kernel, guest->entry_va, &name));
    assert_string_equal(name.build_id, FAKE_BUILD_ID);
    assert_functions_named(kernel, guest);
    linux_kernel_free(kernel);
}

/* Frees the guest. */
static void assert_symbols_only(struct fake_linux *guest, const char *cause)
{
    struct linux_kernel *kernel = learn(guest);
    g_autoptr(GError) error = nullptr;

    assert_null(linux_kernel_recipe(kernel, &error));
    if (!strstr(error->message, cause))
        fail_msg("%s", error->message);
    assert_functions_named(kernel, guest);
    assert_false(linux_kernel_refresh_modules(kernel));
    linux_kernel_free(kernel);
    fake_linux_free(guest);
}

static void every_layout_is_learned_with_and_without_kaslr_and_pti(void **)
{
    for (int variant = 0; variant < 4 * FAKE_KALLSYMS_LAYOUT_COUNT; variant++) {
        const struct fake_linux_options options = {.layout = variant / 4,
                                                   .slide = variant & 1 ? 0x2a600000 : 0};
        struct fake_linux *guest = fake_linux_new(&options);

        guest->pti_user_mode = variant & 2;
        assert_learned_whole(guest);
        fake_linux_free(guest);
    }
}

static void roots_may_die_at_any_read(void **)
{
    struct fake_linux *guest = fake_linux_new(&recent);

    for (unsigned lifetime = 1; lifetime <= 12; lifetime++) {
        guest->process_lifetime_reads = lifetime;
        guest->pti_user_mode = lifetime % 2;
        assert_learned_whole(guest);
    }
    fake_linux_free(guest);
}

static void what_a_borrowed_root_showed_is_checked(void **)
{
    struct fake_linux *guest = fake_linux_new(&recent);
    const uint8_t *name = memmem(guest->image, FAKE_IMAGE_SIZE, "function_77", 11);

    guest->misread_va = guest->text_va + (name - guest->image);
    assert_refused(guest, "changed while it was read");
    fake_linux_free(guest);
}

static void other_guests_are_refused_without_a_read(void **)
{
    struct fake_linux *guest = fake_linux_new(&recent);
    const uint64_t entries[] = {0, UINT64_C(0xfffff80002a7b640), UINT64_MAX};

    for (size_t i = 0; i < G_N_ELEMENTS(entries); i++) {
        guest->entry_va = entries[i];
        assert_refused(guest, "still booting");
    }
    assert_int_equal(guest->reads, 0);
    fake_linux_free(guest);
}

static void a_table_must_name_the_entry_point(void **)
{
    struct fake_linux *guest = fake_linux_new(&recent);

    guest->entry_va = guest->text_va + FAKE_FUNCTIONS;
    assert_refused(guest, "CONFIG_KALLSYMS");
    fake_linux_free(guest);
}

static void a_kernel_without_a_table_is_only_probed(void **)
{
    struct fake_linux *guest = fake_linux_new(&recent);

    memset(guest->image + FAKE_KALLSYMS, 0, guest->kallsyms_size);
    assert_refused(guest, "CONFIG_KALLSYMS");
    assert_in_range(guest->read_bytes, 1, FAKE_IMAGE_SIZE / 100);
    fake_linux_free(guest);
}

static void lookalikes_end_the_search(void **)
{
    struct fake_linux *guest = fake_linux_new(&recent);

    for (size_t i = FAKE_RODATA; i < FAKE_IMAGE_SIZE; i += 2) {
        guest->image[i] = '0' + i / 2 % 10;
        guest->image[i + 1] = 0;
    }
    for (uint32_t i = 0; i < 64; i++)
        memcpy(guest->image + FAKE_RODATA + i * sizeof(i), &i, sizeof(i));
    assert_refused(guest, "lookalikes");
    fake_linux_free(guest);
}

static void aliases_and_edges(void **)
{
    static const struct {
        int64_t offset;
        const char *symbol;
    } cases[] = {
        {-1, "(no code)"},
        {0, "startup"},
        {FAKE_ALIASES, "under_padding"},
        {FAKE_ALIASES + 0x10, "memcpy"},
        {FAKE_ALIASES + 0x20, "__x64_sys_getpid"},
        {FAKE_ALIASES + 0x30, "xen_hypercall_set_trap_table"},
        {FAKE_ALIASES + 0x40, "(no symbol)"},
        {FAKE_ALIASES + 0x60, FAKE_LONG_TOKEN "user"},
        {FAKE_ENTRY, "entry_SYSCALL_64"},
        {FAKE_CODE_END, "(no code)"},
        {FAKE_INIT_TASK, "(no code)"},
        {FAKE_INIT_CODE_END - 1, "start_kernel"},
        {FAKE_INIT_CODE_END, "(no code)"},
    };
    struct fake_linux *guest = fake_linux_new(&recent);
    struct linux_kernel *kernel = learn(guest);

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_string_equal(symbol_at(kernel, guest->text_va + cases[i].offset), cases[i].symbol);
    assert_int_equal(strlen(symbol_at(kernel, guest->text_va + FAKE_ALIASES + 0x50)), 199);
    assert_false(linux_kernel_is_core(kernel, guest->text_va - 1));
    assert_true(linux_kernel_is_core(kernel, guest->text_va + FAKE_IMAGE_SIZE - 1));
    assert_false(linux_kernel_is_core(kernel, guest->text_va + FAKE_IMAGE_SIZE));
    linux_kernel_free(kernel);
    fake_linux_free(guest);
}

static void symbols_remain_when_there_is_no_recipe(void **)
{
    static const struct {
        struct fake_linux_options options;
        const char *cause;
    } cases[] = {
        {{.without_data_symbols = true}, "CONFIG_KALLSYMS_ALL"},
        {{.without_btf = true}, "CONFIG_DEBUG_INFO_BTF"},
        {{.btf_size = 1 << 30}, "limit"},
        {{.btf_size = 100}, "damaged"},
        {{.cyclic_task = true}, "does not describe a task"},
    };
    struct fake_linux *guest = fake_linux_new(&recent);

    guest->image[FAKE_INIT_TASK + offsetof(struct fake_task, tgid)] = 1;
    assert_symbols_only(guest, "does not fit");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_symbols_only(fake_linux_new(&cases[i].options), cases[i].cause);
}

/* Aims at the BTF, and at the count, markers, tokens and index, which steer the parsing. */
static size_t pick_damage(GRand *random, const struct fake_linux *guest)
{
    const uint8_t *token = memmem(guest->image, FAKE_IMAGE_SIZE, FAKE_LONG_TOKEN, 8);

    switch (g_rand_int_range(random, 0, 4)) {
    case 0:
        return FAKE_BTF + g_rand_int_range(random, 0, 800);
    case 1:
        return FAKE_KALLSYMS + g_rand_int_range(random, 0, 400);
    case 2:
        return token - guest->image + g_rand_int_range(random, -700, 1000);
    default:
        return FAKE_KALLSYMS + g_rand_int_range(random, 0, (int)guest->kallsyms_size);
    }
}

static void damage_gives_a_kernel_or_an_error(void **)
{
    struct fake_linux *guest = fake_linux_new(&recent);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int refused = 0;

    for (int round = 0; round < DAMAGE_ROUNDS; round++) {
        uint8_t *byte = guest->image + pick_damage(random, guest);
        const uint8_t flip = g_rand_int_range(random, 1, 256);
        g_autoptr(GError) error = nullptr;

        *byte ^= flip;

        struct linux_kernel *kernel = linux_kernel_learn(&guest->memory, &error);

        assert_true(!kernel != !error);
        refused += !kernel;
        linux_kernel_free(kernel);
        *byte ^= flip;
    }
    assert_in_range(refused, 1, DAMAGE_ROUNDS - 1);
    fake_linux_free(guest);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_is_learned_with_and_without_kaslr_and_pti),
        cmocka_unit_test(roots_may_die_at_any_read),
        cmocka_unit_test(what_a_borrowed_root_showed_is_checked),
        cmocka_unit_test(other_guests_are_refused_without_a_read),
        cmocka_unit_test(a_table_must_name_the_entry_point),
        cmocka_unit_test(a_kernel_without_a_table_is_only_probed),
        cmocka_unit_test(lookalikes_end_the_search),
        cmocka_unit_test(aliases_and_edges),
        cmocka_unit_test(symbols_remain_when_there_is_no_recipe),
        cmocka_unit_test(damage_gives_a_kernel_or_an_error),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
