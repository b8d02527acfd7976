/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <setjmp.h>
#include <stdarg.h>

#include "tests/support/fake-process.h"

#include <cmocka.h>

#define CODE_VA UINT64_C(0xffffffffc8000000)

static const char *symbol_at(struct linux_kernel *kernel, uint64_t va)
{
    struct code_name name;

    return linux_kernel_find_code(kernel, va, &name) ? name.symbol : "(no code)";
}

static void program_is_named_only_while_it_is_known_to_be_there(void **)
{
    struct fake_linux *guest = fake_linux_new(&(struct fake_linux_options){.with_processes = true});
    struct linux_kernel *kernel = linux_kernel_learn(&guest->memory, nullptr);
    const uint64_t head_va = guest->text_va + FAKE_BPF_LIST;
    struct fake_link *head = fake_linux_at(guest, head_va);
    struct fake_bpf_symbol *symbol = fake_alloc(guest, sizeof(*symbol));

    *symbol = (struct fake_bpf_symbol){CODE_VA, CODE_VA + 64, "first", {head_va, head_va}};
    head->next = fake_va(guest, &symbol->lnode);
    for (int turn = 0; turn < 2; turn++) {
        if (turn == 0)
            assert_string_equal(symbol_at(kernel, CODE_VA), "(no code)");
        else
            g_strlcpy(symbol->name, "second", sizeof(symbol->name));
        assert_true(linux_kernel_refresh_modules(kernel));
        assert_string_equal(symbol_at(kernel, CODE_VA), "(no code)");
        assert_true(linux_kernel_refresh_modules(kernel));
        assert_string_equal(symbol_at(kernel, CODE_VA + 63), turn == 0 ? "first" : "second");
        assert_string_equal(symbol_at(kernel, CODE_VA + 64), "(no code)");
        assert_false(linux_kernel_refresh_modules(kernel));
    }

    symbol->lnode.next = head->next;
    guest->reads = 0;
    linux_kernel_refresh_modules(kernel);
    assert_in_range(guest->reads, 1, 1100);

    head->next = head_va;
    assert_true(linux_kernel_refresh_modules(kernel));
    assert_string_equal(symbol_at(kernel, CODE_VA), "(no code)");
    linux_kernel_free(kernel);
    fake_linux_free(guest);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(program_is_named_only_while_it_is_known_to_be_there),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
