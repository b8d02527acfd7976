/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tests/support/program.h"

#include "decode/symbols/demangle.h"
#include "decode/symbols/elf_search.h"
#include "decode/symbols/elf_symbols.h"

#include <string.h>

#define PAGE_BYTES 4096

/* Builds `full`, and from it `stripped` and a debug file under root/. Returns the first. */
static struct elf_file *build_library(void)
{
    program_output(
        "echo 'int puts(const char *); static int hidden(void) { return puts(\"\"); }"
        "int shown(void) { return hidden(); }"
        "int __shown(void) __attribute__((alias(\"shown\")));' >a.c &&"
        "cc -shared -nostdlib -fPIC -Wl,--build-id=0xabcdef01,-z,noseparate-code -o full a.c &&"
        "strip -o stripped full && mkdir -p root/usr/lib/debug/.build-id/ab &&"
        "objcopy --only-keep-debug full root/usr/lib/debug/.build-id/ab/cdef01.debug");
    return elf_file_open("full", nullptr);
}

/* The names in the first page, in order. Frees `symtab`. */
static void assert_names(struct symtab *symtab, const char *expected)
{
    g_autoptr(GString) names = g_string_new(nullptr);

    for (uint64_t offset = 0; offset < PAGE_BYTES; offset++) {
        uint64_t start;
        const char *name = symtab_find(symtab, offset, &start);

        if (name && start == offset)
            g_string_append_printf(names, "%s ", name);
    }
    assert_string_equal(names->str, expected);
    symtab_free(symtab);
}

static void the_best_table_is_used(void **)
{
    g_autoptr(ElfFile) full = build_library();
    g_autoptr(ElfFile) stripped = elf_file_open("stripped", nullptr);

    assert_string_equal(stripped->build_id, "abcdef01");
    assert_names(elf_search_symbols(full, nullptr), "puts@plt hidden shown ");
    assert_names(elf_search_symbols(stripped, nullptr), "puts@plt shown ");
    assert_names(elf_search_symbols(stripped, "root"), "puts@plt hidden shown ");
    program_output("cc -shared -nostdlib -fPIC -Wl,--build-id=0x12345678,-z,noseparate-code a.c "
                   "-o root/usr/lib/debug/.build-id/ab/cdef01.debug");
    assert_names(elf_search_symbols(stripped, "root"), "puts@plt shown ");
}

static bool read_bytes(const char *bytes, size_t size)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(ElfFile) file = elf_file_from_memory("bytes", bytes, size, &error);
    uint64_t offset;

    assert_true(!file != !error);
    if (!file)
        return false;
    symtab_free(elf_symbols_read(file, nullptr));
    return elf_symbols_find(file, "hidden", &offset);
}

static void damage_at_any_byte_is_survived(void **)
{
    g_autofree char *bytes = nullptr;
    size_t size;

    elf_file_free(build_library());
    assert_true(g_file_get_contents("full", &bytes, &size, nullptr));
    assert_true(read_bytes(bytes, size));
    for (size_t at = 0; at < size; at++) {
        const char original = bytes[at];

        read_bytes(bytes, at);
        bytes[at] = (char)~original;
        read_bytes(bytes, size);
        bytes[at] = (char)(original ^ 1);
        read_bytes(bytes, size);
        bytes[at] = original;
    }
}

static void a_missing_page_gives_no_wrong_name(void **)
{
    g_autofree char *bytes = nullptr;
    size_t size;

    program_output("for i in $(seq 400); do echo \"void function_with_a_long_name_$i(void) {}\"; "
                   "done | cc -xc -shared -nostdlib -o many -");
    assert_true(g_file_get_contents("many", &bytes, &size, nullptr));

    g_autoptr(ElfFile) whole = elf_file_from_memory("whole", bytes, size, nullptr);
    struct symtab *truth = elf_symbols_read(whole, nullptr);
    size_t named = 0;

    for (size_t page = PAGE_BYTES; page + PAGE_BYTES <= size; page += PAGE_BYTES) {
        g_autofree char *holed = g_memdup2(bytes, size);

        memset(holed + page, 0, PAGE_BYTES);

        g_autoptr(ElfFile) file = elf_file_from_memory("holed", holed, size, nullptr);
        struct symtab *symtab = elf_symbols_read(file, nullptr);

        for (uint64_t offset = 0, start; offset < size; offset++) {
            const char *name = symtab_find(symtab, offset, &start);

            if (name)
                assert_int_equal(g_strcmp0(name, symtab_find(truth, offset, &start)), 0);
            named += name != nullptr;
        }
        symtab_free(symtab);
    }
    assert_true(named > 0);
    symtab_free(truth);
}

static void a_limit_leaves_names_out_and_changes_none(void **)
{
    /* Labels have no size, so each reaches to the next that is known. */
    program_output("for i in $(seq 1000); do echo \"label_$i: ret\"; done |"
                   "cc -xassembler -shared -nostdlib -o labels -");

    g_autoptr(ElfFile) file = elf_file_open("labels", nullptr);
    struct symtab *truth = elf_symbols_read(file, nullptr);
    size_t named = 0;

    for (uint64_t limit = 0; limit < UINT64_C(64) << 10; limit += 1000) {
        struct symtab *symtab = elf_symbols_read_within(file, &(struct elf_table_place){}, limit);

        assert_in_range(symtab_bytes(symtab), 1, 2 * (limit + PAGE_BYTES));
        named = 0;
        for (uint64_t offset = 0, start; offset < UINT64_C(2) * PAGE_BYTES; offset++) {
            const char *name = symtab_find(symtab, offset, &start);

            if (name)
                assert_string_equal(name, symtab_find(truth, offset, &start));
            named += name != nullptr;
        }
        symtab_free(symtab);
    }
    assert_int_equal(named, 1000);
    symtab_free(truth);
}

static void names_are_demangled(void **)
{
    static const char *const cases[][2] = {
        {"main", "main"},
        {"_Z", "_Z"},
        {"_ZN3foo3barEi@plt", "foo::bar@plt"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_RNvCs1234_5crate4main", "crate::main"},
        {"_RNvC0_4main", "::main"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = demangle(cases[i][0]);

        assert_string_equal(name, cases[i][1]);
    }
}

static void assert_stays_mangled(const char *mangled)
{
    g_autofree char *name = demangle(mangled);
    g_autofree char *next = demangle("_ZN3foo3barEi");

    assert_string_equal(name, mangled);
    assert_string_equal(next, "foo::bar");
}

/* The first spells gigabytes. The others spell nothing for minutes: a pack, and Rust's lifetimes.
 */
static void endless_names_stay_mangled(void **)
{
    for (const char *const *start = (const char *const[]){"_Z1fI1pIiiE", "_Z1fIDp1tI1a", nullptr};
         *start; start++) {
        g_autoptr(GString) doubling = g_string_new(*start);

        for (const char *id = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *id; id++)
            g_string_append_printf(doubling, "S0_IS%c_S%c_E", *id, *id);
        assert_stays_mangled(g_string_append(doubling, strstr(*start, "Dp") ? "EEvv" : "Evv")->str);
    }
    assert_stays_mangled("_RNvC1a1bINvC1a1bFGzzzzzzzz_EuE");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(the_best_table_is_used),
        scratch_test(damage_at_any_byte_is_survived),
        scratch_test(a_missing_page_gives_no_wrong_name),
        scratch_test(a_limit_leaves_names_out_and_changes_none),
        cmocka_unit_test(names_are_demangled),
        cmocka_unit_test(endless_names_stay_mangled),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
