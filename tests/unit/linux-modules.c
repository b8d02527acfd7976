/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <elf.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include "tests/support/fake-linux.h"

#include <cmocka.h>

enum {
    DISK,
    NET,
    SOUND,
    MODULE_COUNT
};

static struct fake_linux *guest;
static struct linux_kernel *kernel;
static struct fake_module *modules[MODULE_COUNT];

static int boot(enum fake_kallsyms_layout layout)
{
    guest = fake_linux_new(&(struct fake_linux_options){.layout = layout});
    modules[DISK] = fake_linux_load(guest, DISK, "disk");
    modules[NET] = fake_linux_load(guest, NET, "net");
    modules[SOUND] = fake_linux_load(guest, SOUND, "sound");
    kernel = linux_kernel_learn(&guest->memory, nullptr);
    return kernel && linux_kernel_refresh_modules(kernel) ? 0 : -1;
}

static int boot_old(void **)
{
    return boot(FAKE_KALLSYMS_6_1);
}

static int boot_recent(void **)
{
    return boot(FAKE_KALLSYMS_6_12);
}

static int shut_down(void **)
{
    linux_kernel_free(kernel);
    fake_linux_free(guest);
    return 0;
}

/* `expected` is "[image] symbol", "[image]" or "". */
static void assert_code(unsigned slot, uint64_t offset, const char *expected)
{
    g_autofree char *found = nullptr;
    struct code_name name;

    if (linux_kernel_find_code(kernel, fake_linux_module_va(slot) + offset, &name))
        found = g_strjoin(" ", name.image, name.symbol, nullptr);
    assert_string_equal(found ? found : "", expected);
}

static void settle(void)
{
    linux_kernel_refresh_modules(kernel);
    linux_kernel_refresh_modules(kernel);
}

static void functions_are_named_and_gaps_are_not(void **)
{
    const uint64_t va = fake_linux_module_va(NET) + FAKE_MODULE_SECOND + 3;
    struct code_name name;

    assert_code(DISK, 0, "[disk] disk_first");
    assert_code(DISK, FAKE_MODULE_FUNCTION_SIZE, "[disk]");
    assert_code(DISK, FAKE_MODULE_TEXT_SIZE, "");
    assert_code(SOUND, FAKE_MODULE_SECOND, "[sound] sound_second");
    assert_false(linux_kernel_is_core(kernel, va));
    assert_true(linux_kernel_find_code(kernel, va, &name));
    assert_int_equal(name.offset, FAKE_MODULE_SECOND + 3);
    assert_int_equal(name.symbol_offset, FAKE_MODULE_SECOND);
}

static void a_quiet_refresh_takes_one_read_a_module(void **)
{
    assert_code(NET, 0, "[net] net_first");
    guest->reads = 0;
    assert_false(linux_kernel_refresh_modules(kernel));
    assert_code(NET, 0, "[net] net_first");
    assert_int_equal(guest->reads, MODULE_COUNT + 2);
}

static void a_reused_address_has_no_name_until_it_settles(void **)
{
    assert_code(NET, 0, "[net] net_first");
    fake_linux_unload(guest, NET);
    fake_linux_load(guest, NET, "usb");
    assert_true(linux_kernel_refresh_modules(kernel));
    assert_code(NET, 0, "");
    assert_code(DISK, 0, "[disk] disk_first");
    assert_true(linux_kernel_refresh_modules(kernel));
    assert_code(NET, 0, "[usb] usb_first");
    fake_linux_unload(guest, NET);
    assert_true(linux_kernel_refresh_modules(kernel));
    assert_code(NET, 0, "");
}

static void a_module_that_came_back_unchanged_was_still_away(void **)
{
    fake_linux_unload(guest, SOUND);
    fake_linux_load(guest, SOUND, "sound");
    assert_true(linux_kernel_refresh_modules(kernel));
    assert_code(SOUND, 0, "");
}

static void a_successor_does_not_lend_its_symbols(void **)
{
    fake_linux_unload(guest, NET);
    fake_linux_load(guest, NET, "usb");
    assert_code(NET, 0, "[net]");
}

static void unload_net_as_it_is_read(struct fake_linux *running, uint64_t va)
{
    if (fake_linux_at(running, va) == modules[NET]) {
        fake_linux_unload(running, NET);
        running->before_read = nullptr;
    }
}

static void a_list_that_changes_is_read_again(void **)
{
    guest->before_read = unload_net_as_it_is_read;
    assert_true(linux_kernel_refresh_modules(kernel));
    assert_code(NET, 0, "");
    assert_code(DISK, 0, "[disk] disk_first");
}

static void a_broken_list_names_nothing_until_it_is_mended(void **)
{
    const uint64_t head_va = modules[DISK]->list.next;
    const uint64_t cycle_va = modules[DISK]->list.prev;
    const uint64_t bad_links[] = {cycle_va, 0, UINT64_MAX};

    for (size_t i = 0; i < G_N_ELEMENTS(bad_links); i++) {
        modules[DISK]->list.next = bad_links[i];
        guest->reads = 0;
        assert_true(linux_kernel_refresh_modules(kernel));
        assert_in_range(guest->reads, 1, 20);
        assert_code(NET, 0, "");
        modules[DISK]->list.next = head_va;
        assert_true(linux_kernel_refresh_modules(kernel));
        assert_code(NET, 0, "[net] net_first");
    }
}

static void absurd_symbols_leave_the_image_named(void **)
{
    Elf64_Sym *symbols = fake_linux_at(guest, modules[NET]->symtab);

    modules[DISK]->num_symtab = UINT32_MAX;
    symbols[1].st_name = UINT32_MAX;
    modules[SOUND]->strtab = UINT64_MAX - 8;
    settle();
    assert_code(DISK, 0, "[disk]");
    assert_code(NET, 0, "[net]");
    assert_code(SOUND, 0, "[sound]");
}

static void absurd_and_unformed_modules_are_passed_over(void **)
{
    struct code_name name;

    modules[SOUND]->text_size = UINT32_MAX;
    modules[NET]->state = 3;
    memset(modules[DISK]->name, 'x', sizeof(modules[DISK]->name));
    settle();
    assert_code(SOUND, 0, "");
    assert_code(NET, 0, "");
    assert_true(linux_kernel_find_code(kernel, fake_linux_module_va(DISK), &name));
    assert_int_equal(strlen(name.image), sizeof(modules[DISK]->name) + 2);
}

#define ON_RECENT(test) cmocka_unit_test_setup_teardown(test, boot_recent, shut_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(functions_are_named_and_gaps_are_not, boot_old, shut_down),
        ON_RECENT(functions_are_named_and_gaps_are_not),
        ON_RECENT(a_quiet_refresh_takes_one_read_a_module),
        ON_RECENT(a_reused_address_has_no_name_until_it_settles),
        ON_RECENT(a_module_that_came_back_unchanged_was_still_away),
        ON_RECENT(a_successor_does_not_lend_its_symbols),
        ON_RECENT(a_list_that_changes_is_read_again),
        ON_RECENT(a_broken_list_names_nothing_until_it_is_mended),
        ON_RECENT(absurd_symbols_leave_the_image_named),
        ON_RECENT(absurd_and_unformed_modules_are_passed_over),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
