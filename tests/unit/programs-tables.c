/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The tables of real files in a guest that has not cached their ends, and what tables cost. */
#include "tests/support/program.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <string.h>

#include "agent/user/program.h"
#include "tests/support/fake-process.h"

#define FUNCTIONS 1500
#define STEP      16 /* Between the offsets that are looked at. */

static struct {
    struct fake_linux *guest;
    struct linux_kernel *kernel;
    struct fake_inode *inode;
    struct allowance allowance;
    struct program program;
    struct elf_file *file; /* The whole of it. */
    struct symtab *truth;
} the;

static const struct program_loader loader = {.allowance = &the.allowance, .with_cfi = true};

static void boot_with(GBytes *bytes)
{
    the.guest = fake_linux_new(&(struct fake_linux_options){.with_processes = true});
    the.kernel = linux_kernel_learn(&the.guest->memory, nullptr);
    assert_non_null(the.kernel);

    const struct fake_mount *top = fake_mount(the.guest, nullptr, nullptr);

    the.inode =
        fake_create(the.guest, fake_entry(the.guest, fake_root(the.guest, top), "file"), bytes);
}

static void shut_down(void)
{
    program_clear(&the.program, &loader);
    assert_int_equal(the.allowance.held_bytes, 0);
    symtab_free(the.truth);
    elf_file_free(the.file);
    linux_kernel_free(the.kernel);
    fake_linux_free(the.guest);
    memset(&the, 0, sizeof(the));
}

static uint64_t *slot(uint64_t page)
{
    return fake_slot(the.guest, the.inode, page);
}

/* Swaps a page out, or back in. */
static void toggle(uint64_t page)
{
    *slot(page) ^= 1;
    the.inode->nrpages += *slot(page) & 1 ? -1 : 1;
}

static void toggle_tail(void)
{
    GElf_Ehdr header;

    gelf_getehdr(the.file->elf, &header);
    for (uint64_t page = header.e_shoff / FAKE_PAGE_BYTES;
         page * FAKE_PAGE_BYTES < the.inode->i_size; page++)
        toggle(page);
}

static void boot_without_tail(const char *path)
{
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(path, false, nullptr);
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(mapped);

    boot_with(bytes);
    the.file = elf_file_open(path, nullptr);
    the.truth = elf_symbols_read(the.file, nullptr);
    toggle_tail();
}

static void read_inode(void)
{
    assert_true(inode_read(&the.allowance.reader, fake_va(the.guest, the.inode),
                           &the.program.source.inode));
}

static void start_over(void)
{
    program_clear(&the.program, &loader);
    the.program = (struct program){.path = g_strdup("/file")};
    allowance_init(&the.allowance, the.kernel);
    read_inode();
    program_prepare(&the.program, &loader);
}

static const char *name_at(uint64_t offset, uint64_t *start)
{
    return program_find_symbol(&the.program, &loader, offset, start);
}

/* Fails on any wrong name. */
static unsigned count_functions(void)
{
    unsigned count = 0;

    for (uint64_t offset = 0, start; offset < the.inode->i_size; offset += STEP) {
        const char *name = name_at(offset, &start);

        if (!name)
            continue;
        count += offset - start < STEP;
        assert_int_equal(g_strcmp0(name, symtab_find(the.truth, offset, &start)), 0);
    }
    return count;
}

static void assert_frames_are_whole(void)
{
    const GElf_Phdr *text = &g_array_index(the.file->code_segments, GElf_Phdr, 0);
    struct cfi_table *whole = cfi_table_new(the.file);

    assert_non_null(the.program.cfi);
    for (uint64_t at = text->p_offset; at < text->p_offset + text->p_filesz; at += STEP) {
        struct unwind_rule found = {};
        struct unwind_rule right = {};

        assert_int_equal(cfi_table_find(the.program.cfi, at, &found),
                         cfi_table_find(whole, at, &right));
        assert_int_equal(found.cfa.base, right.cfa.base);
        assert_int_equal(found.cfa.offset, right.cfa.offset);
    }
    cfi_table_free(whole);
}

/* One function more is not exported. Padding keeps the section headers off the loader's pages. */
static void build_library(const char *flags)
{
    g_autofree char *command = g_strdup_printf(
        "(for f in $(seq -f function_with_a_long_name_%%g %d); do echo \".globl $f\";"
        "  echo \".type $f,@function; $f: .cfi_startproc; .skip 16; .cfi_endproc; .size $f,16\";"
        " done; echo 'inner: .skip 16; .section .pad; .skip 4096') |"
        "cc -xassembler -shared -nostdlib -Wl,-z,noseparate-code,--eh-frame-hdr %s -o library -",
        FUNCTIONS, flags);

    program_output(command);
}

static void missing_pages_lose_names_until_they_return(void **)
{
    static const char *const kinds[] = {"-m64 -Wl,--hash-style=gnu", "-m64 -Wl,--hash-style=sysv",
                                        "-m32 -Wl,--hash-style=gnu", "-m32 -Wl,--hash-style=sysv"};

    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        unsigned partial_tables = 0;

        build_library(kinds[i]);
        boot_without_tail("library");
        for (uint64_t page = 0; !(*slot(page) & 1); page++) {
            toggle(page);
            start_over();

            const unsigned count = count_functions();

            partial_tables += count > 0 && count < FUNCTIONS;
            toggle(page);
        }
        assert_in_range(partial_tables, 10, 100);

        start_over();
        assert_int_equal(count_functions(), FUNCTIONS);
        assert_frames_are_whole();

        toggle_tail();
        allowance_begin_round(&the.allowance);
        read_inode();
        assert_true(program_retry(&the.program, &loader));
        assert_int_equal(count_functions(), FUNCTIONS + 1);
        shut_down();
    }
}

static void libc_has_names_and_frames(void **)
{
    Dl_info libc;
    uint64_t start;
    const char *function = dlsym(dlopen(LIBC_SO, RTLD_LAZY), "getloadavg");

    assert_true(dladdr(function, &libc));
    boot_without_tail(libc.dli_fname);
    start_over();
    assert_frames_are_whole();
    assert_string_equal(name_at(function - (const char *)libc.dli_fbase, &start), "getloadavg");
    /* This machine may have a debug file as well, with other names. */
    g_clear_pointer(&the.program.symbols[SYMBOLS_OF_DOM0], symtab_free);
    assert_in_range(count_functions(), 1000, 10000);
    shut_down();
}

static void damage_words(uint64_t offset, uint64_t size)
{
    static const uint32_t values[] = {0, 1, 0xfffff, INT32_MAX, UINT32_MAX};

    for (uint64_t at = offset; at < offset + size; at += sizeof(uint32_t)) {
        const uint64_t frame = fake_code_page(the.guest, the.inode, at).frame;
        uint32_t *word = fake_linux_at(the.guest, FAKE_DIRECT_MAP_VA + frame * FAKE_PAGE_BYTES +
                                                      at % FAKE_PAGE_BYTES);
        const uint32_t saved = *word;

        for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
            uint64_t start;

            *word = values[i];
            the.guest->reads = 0;
            start_over();
            name_at(0, &start);
            assert_in_range(the.guest->reads, 1, 1000);
            assert_in_range(the.allowance.held_bytes, 0, 4 * the.inode->i_size);
        }
        *word = saved;
    }
}

static void absurd_values_cost_little(void **)
{
    GElf_Shdr header;

    build_library("-Wl,--hash-style=gnu");
    boot_without_tail("library");
    damage_words(sizeof(Elf64_Ehdr), 3 * sizeof(Elf64_Phdr));
    gelf_getshdr(elf_file_section(the.file, SHT_DYNAMIC), &header);
    damage_words(header.sh_offset, header.sh_size);
    gelf_getshdr(elf_file_section(the.file, SHT_GNU_HASH), &header);
    damage_words(header.sh_offset, 4 * sizeof(uint32_t));
    shut_down();
}

/* Each function has the same long name, and unused strings make the file large enough for that. */
static void overlapping_names_are_counted_and_limited(void **)
{
    const size_t name_bytes = 8000;
    const size_t count = 8192;
    const size_t strings_bytes = (size_t)8 << 20;
    size_t size;
    uint8_t *small = g_bytes_unref_to_data(fake_elf_write("tool", false), &size);
    const size_t strings_offset = size + count * sizeof(Elf64_Sym);
    uint8_t *file = memcpy(g_malloc0(strings_offset + strings_bytes), small, size);
    g_autoptr(GBytes) bytes = g_bytes_new_take(file, strings_offset + strings_bytes);
    Elf64_Shdr *sections = (Elf64_Shdr *)(file + FAKE_ELF_SECTIONS_PAGE * FAKE_PAGE_BYTES);
    uint64_t start;

    g_free(small);
    for (size_t i = 0; i < count; i++)
        ((Elf64_Sym *)(file + size))[i] =
            (Elf64_Sym){1, STT_FUNC, 0, 1, sections[1].sh_addr + i, 1};
    memset(file + strings_offset + 1, 'x', name_bytes);
    sections[2].sh_offset = size;
    sections[2].sh_size = count * sizeof(Elf64_Sym);
    sections[3].sh_offset = strings_offset;
    sections[3].sh_size = strings_bytes;
    boot_with(bytes);
    start_over();

    size_t named = 0;

    for (size_t i = 0; i < count; i++)
        named += name_at(FAKE_ELF_FUNCTION(0) + i, &start) != nullptr;
    assert_in_range(named, 3000, count - 1);
    assert_in_range(the.allowance.held_bytes, named * name_bytes,
                    ALLOWANCE_MAX_LOAD_BYTES + 2 * name_bytes);
    shut_down();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(missing_pages_lose_names_until_they_return),
        scratch_test(libc_has_names_and_frames),
        scratch_test(absurd_values_cost_little),
        scratch_test(overlapping_names_are_counted_and_limited),
    };

    /* perf may have put a copy of libc into the user's own cache. */
    g_setenv("HOME", "/nonexistent", true);
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
