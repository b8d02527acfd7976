/* SPDX-License-Identifier: GPL-2.0-or-later */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "decode/symbols/symtab.h"

static void assert_named(const struct symtab *symtab, uint64_t address, const char *name,
                         uint64_t expected_start)
{
    uint64_t start = 0;
    const char *found = symtab_find(symtab, address, &start);

    assert_non_null(found);
    assert_string_equal(found, name);
    assert_int_equal(start, expected_start);
}

static void assert_unnamed(const struct symtab *symtab, uint64_t address)
{
    uint64_t start;

    assert_null(symtab_find(symtab, address, &start));
}

static void empty_table_names_nothing(void **)
{
    struct symtab *symtab = symtab_new();

    symtab_seal(symtab);
    assert_unnamed(symtab, 0);
    assert_unnamed(symtab, UINT64_MAX);
    symtab_free(symtab);
    symtab_free(nullptr);
}

static void gaps_have_no_name(void **)
{
    struct symtab *symtab = symtab_new();

    symtab_add(symtab, 0x400, 0, "last");
    symtab_add(symtab, 0x100, 0x10, "sized");
    symtab_add(symtab, 0x300, 0, nullptr);
    symtab_add(symtab, 0x200, 0, "open");
    symtab_seal(symtab);
    assert_unnamed(symtab, 0xff);
    assert_named(symtab, 0x10f, "sized", 0x100);
    assert_unnamed(symtab, 0x110);
    assert_named(symtab, 0x2ff, "open", 0x200);
    assert_unnamed(symtab, 0x300);
    assert_named(symtab, 0x400, "last", 0x400);
    assert_unnamed(symtab, 0x401);
    symtab_free(symtab);
}

static void first_alias_stays(void **)
{
    struct symtab *symtab = symtab_new();
    char name[] = "first";

    symtab_add(symtab, UINT64_MAX - 7, 0x100, name);
    name[0] = '?';
    symtab_add(symtab, 0x100, 8, "lower");
    symtab_add(symtab, UINT64_MAX - 7, 8, "second");
    symtab_seal(symtab);
    assert_named(symtab, UINT64_MAX, "first", UINT64_MAX - 7);
    assert_unnamed(symtab, 0);
    symtab_free(symtab);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(empty_table_names_nothing),
        cmocka_unit_test(gaps_have_no_name),
        cmocka_unit_test(first_alias_stays),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
