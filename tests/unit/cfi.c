/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each way in which a file can hold its call frame information, and damaged ones. */
#include "tests/support/program.h"
#include "tests/support/unwind-chain.h"

#include "decode/symbols/elf_symbols.h"
#include "decode/unwind/cfi.h"

#include <string.h>

#define STACK      0x7000
#define PAGE_BYTES 4096

/* Only the tables matter, so the code is filler. Callers end at their label. */
static const char source[] =
    "#ifdef DEBUG_FRAME\n.cfi_sections .debug_frame\n#endif\n"
    "#ifdef __i386__\n#define W 4\n#define SP 4\n#define BP 5\n#define IP 8\n"
    "#else\n#define W 8\n#define SP 7\n#define BP 6\n#define IP 16\n#endif\n"
    "leaf: .cfi_startproc; .cfi_def_cfa_offset 2*W; .cfi_offset BP, -2*W; nop; .cfi_endproc\n"
    ".cfi_startproc; .cfi_def_cfa BP, 2*W; .cfi_offset BP, -2*W; nop; .cfi_endproc; framed:\n"
    /* The CFA is the word at bp - W, and bp is saved where it points. */
    ".cfi_startproc; .cfi_escape 0x0f, 3, 0x70+BP, 0x80-W, 0x06\n"
    ".cfi_escape 0x10, BP, 2, 0x70+BP, 0; nop; .cfi_endproc; realigned:\n"
    ".cfi_startproc; .cfi_undefined IP; nop; .cfi_endproc; outermost:\n"
    "bare: nop\n"
    "other_register: .cfi_startproc; .cfi_def_cfa 3, W; nop; .cfi_endproc\n"
    "#ifndef SMALL\n"
    "greedy: .cfi_startproc; .cfi_undefined 100000000; .rept 999; .cfi_remember_state; .endr\n"
    "nop; .cfi_endproc\n"
    "lengthy: .cfi_startproc; .rept 2000; nop; .cfi_adjust_cfa_offset W; .endr; deep: nop\n"
    ".cfi_endproc\n#endif\n"
    "call elsewhere@PLT\n";

struct program {
    struct elf_file *file;
    struct cfi_table *cfi;
};

static struct program build(const char *options)
{
    g_autofree char *command =
        g_strdup_printf("cc -shared -nostdlib -Wl,-Ttext-segment=0x200000 a.S -o a %s", options);
    struct program program;

    assert_true(g_file_set_contents("a.S", source, -1, nullptr));
    program_output(command);
    program.file = elf_file_open("a", nullptr);
    program.cfi = cfi_table_new(program.file);
    return program;
}

static void release(struct program program)
{
    cfi_table_free(program.cfi);
    elf_file_free(program.file);
}

static uint64_t offset_of(const struct elf_file *file, const char *label)
{
    uint64_t file_offset = 0;

    assert_true(elf_symbols_find(file, label, &file_offset));
    return file_offset;
}

static bool find_rule(void *cfi, uint64_t file_offset, struct unwind_rule *rule)
{
    return cfi_table_find(cfi, file_offset, rule);
}

/* The labels come from `file`. Tells whether the walk was whole and right. */
static bool walks(struct cfi_table *cfi, const struct elf_file *file)
{
    const uint64_t word = gelf_getclass(file->elf) == ELFCLASS32 ? 4 : 8;
    const uint64_t framed = offset_of(file, "framed");
    const uint64_t realigned = offset_of(file, "realigned");
    const uint64_t outermost = offset_of(file, "outermost");
    const uint64_t words[] = {
        STACK + 3 * word, framed, 0, STACK + 6 * word, realigned, STACK + 9 * word, 0, 0, outermost,
    };
    uint8_t bytes[sizeof(words)];
    const struct stack_bytes stack = {STACK, G_N_ELEMENTS(words) * word, bytes};

    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        memcpy(bytes + i * word, &words[i], word);

    const struct chain chain = chain_unwind((struct unwind_job){
        .registers = {offset_of(file, "leaf"), STACK, 0},
        .stacks = &stack,
        .stack_count = 1,
        .find_rule = find_rule,
        .context = cfi,
    });

    return chain.end == UNWIND_WHOLE && chain.count == 4 && chain.frames[1].ip == framed &&
           chain.frames[2].ip == realigned && chain.frames[3].ip == outermost;
}

static void every_kind_of_table_gives_the_same_walk(void **)
{
    static const char *const builds[] = {
        "",     "-Wl,--no-eh-frame-hdr",      "-DDEBUG_FRAME",      "-DDEBUG_FRAME -gz",
        "-m32", "-m32 -Wl,--no-eh-frame-hdr", "-m32 -DDEBUG_FRAME",
    };

    for (size_t i = 0; i < G_N_ELEMENTS(builds); i++) {
        const struct program program = build(builds[i]);
        struct unwind_rule rule;

        assert_true(walks(program.cfi, program.file));
        assert_false(cfi_table_find(program.cfi, offset_of(program.file, "bare"), &rule));
        assert_false(cfi_table_find(program.cfi, UINT64_MAX, &rule));
        assert_true(cfi_table_find(program.cfi, offset_of(program.file, "other_register"), &rule));
        assert_int_equal(rule.kind, UNWIND_RULE_UNKNOWN);
        assert_true(cfi_table_find(program.cfi, offset_of(program.file, "greedy"), &rule));
        assert_int_equal(rule.kind, UNWIND_RULE_UNKNOWN);
        release(program);
    }
}

static void a_plt_entry_pushes_halfway(void **)
{
    for (int32_t word = 4; word <= 8; word += 4) {
        const struct program program = build(word == 4 ? "-m32" : "");
        const uint64_t entry = offset_of(program.file, "leaf") - 16;
        struct unwind_rule before;
        struct unwind_rule after;

        assert_true(cfi_table_find(program.cfi, entry + 6, &before));
        assert_true(cfi_table_find(program.cfi, entry + 11, &after));
        assert_int_equal(before.cfa.offset, word);
        assert_int_equal(after.cfa.offset, 2 * word);
        release(program);
    }
}

static bool copy_walks(const struct elf_file *original, const char *bytes, size_t size)
{
    g_autoptr(ElfFile) copy = elf_file_from_memory("copy", bytes, size, nullptr);
    struct cfi_table *cfi = copy ? cfi_table_new(copy) : nullptr;
    const bool whole = cfi && walks(cfi, original);

    cfi_table_free(cfi);
    return whole;
}

static void section_headers_are_not_needed(void **)
{
    const struct program program = build("");
    g_autofree char *bytes = nullptr;
    size_t size;

    assert_true(g_file_get_contents("a", &bytes, &size, nullptr));

    Elf64_Ehdr *header = (Elf64_Ehdr *)bytes;

    assert_true(copy_walks(program.file, bytes, header->e_shoff));
    memset(bytes + header->e_shoff, 0, size - header->e_shoff);
    assert_true(copy_walks(program.file, bytes, size));
    header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    assert_true(copy_walks(program.file, bytes, size));
    release(program);
}

static void an_entry_with_a_missing_page_gives_no_rule(void **)
{
    const struct program program = build("");
    const uint64_t deep = offset_of(program.file, "deep");
    g_autofree char *bytes = nullptr;
    size_t size;
    size_t refused = 0;

    assert_true(g_file_get_contents("a", &bytes, &size, nullptr));
    for (size_t page = PAGE_BYTES; page < size; page += PAGE_BYTES) {
        g_autofree char *damaged = g_memdup2(bytes, size);

        memset(damaged + page, 0, MIN(size - page, PAGE_BYTES));

        g_autoptr(ElfFile) copy = elf_file_from_memory("copy", damaged, size, nullptr);
        struct cfi_table *cfi = cfi_table_new(copy);
        struct unwind_rule rule;

        if (cfi && cfi_table_find(cfi, deep, &rule))
            assert_int_equal(rule.cfa.offset, 2001 * 8);
        else
            refused++;
        cfi_table_free(cfi);
    }
    assert_in_range(refused, 2, 4);
    release(program);
}

/* Mostly for the sanitizers. */
static void damage_is_survived(void **)
{
    static const char *const builds[] = {"-DSMALL -Wl,-z,noseparate-code",
                                         "-DSMALL -Wl,-z,noseparate-code -m32 -DDEBUG_FRAME"};

    for (size_t i = 0; i < G_N_ELEMENTS(builds); i++) {
        const struct program program = build(builds[i]);
        g_autofree char *bytes = nullptr;
        size_t size;
        size_t cut = 0;

        assert_true(g_file_get_contents("a", &bytes, &size, nullptr));
        for (size_t at = 0; at < size; at++) {
            g_autofree char *damaged = g_memdup2(bytes, size);

            damaged[at] = (char)~damaged[at];
            cut += !copy_walks(program.file, damaged, size);
            memset(damaged + at, 0, MIN(size - at, PAGE_BYTES));
            cut += !copy_walks(program.file, damaged, size);
        }
        assert_in_range(cut, 100, 2 * size - 100);
        release(program);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(every_kind_of_table_gives_the_same_walk),
        scratch_test(a_plt_entry_pushes_halfway),
        scratch_test(section_headers_are_not_needed),
        scratch_test(an_entry_with_a_missing_page_gives_no_rule),
        scratch_test(damage_is_survived),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
