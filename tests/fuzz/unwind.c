/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The unwinder and its tables. An input is a struct start, and then an ELF file or ORC rows. */
#include <string.h>

#include "agent/linux/orc-table.h"
#include "agent/linux/orc.h"
#include "decode/unwind/cfi.h"
#include "tests/support/fake-linux.h"
#include "tests/support/fuzzing.h"
#include "tests/support/unwind-chain.h"

#define TEXT_VA      UINT64_C(0xffffffff81000000)
#define ADDRESSES_VA (TEXT_VA + FAKE_RODATA)
#define ENTRIES_VA   (ADDRESSES_VA + MAX_ROWS * sizeof(int32_t))
#define STACK_VA     UINT64_C(0xffffc90000007e00)
#define USER_STACK   UINT64_C(0x7e00)
#define MAX_ROWS     1024
#define CODE_STEP    16

enum kind {
    BY_CFI,
    BY_CFI_IN_XEN,
    BY_ORC,
    BY_FRAME_POINTERS,
    KIND_COUNT,
};

struct start {
    uint64_t kind;
    struct unwind_registers registers;
    uint64_t stack_va, other_stack_va;
    uint32_t missing_bytes; /* Of the stack. */
    uint32_t extra_rows;    /* That the kernel claims to have. */
    uint8_t code[CODE_STEP];
    uint64_t stack[48], other_stack[4];
};

struct row {
    uint16_t code_offset;
    struct orc_entry entry;
};

/* Each has CODE_STEP bytes of code, from TEXT_VA on. */
static const char *const symbols[] = {
    "xen_hypercall_sched_op",
    "__x86_indirect_thunk_rax",
    "xen_hypercall_iret",
    "xen_iret",
    "xen_entry_SYSCALL_64",
    "xen_asm_exc_page_fault",
    "entry_SYSCALL_64_after_hwframe",
    "ret_from_fork_asm",
    "__pfx_plain",
    "plain",
};

#define PLAIN (G_N_ELEMENTS(symbols) * CODE_STEP)

static struct fake_linux *guest;
static struct kernel_image image;

/* The copies have their exact sizes, so that ASan sees a read past them. */
static void walk(const struct start *start, unwind_find_rule *find_rule, void *context)
{
    const uint32_t size = sizeof(start->stack) - start->missing_bytes % sizeof(start->stack);
    g_autofree uint8_t *stack = g_memdup2(start->stack, size);
    g_autofree uint8_t *other = g_memdup2(start->other_stack, sizeof(start->other_stack));
    const struct stack_bytes stacks[] = {
        {start->stack_va, size, stack},
        {start->other_stack_va, sizeof(start->other_stack), other},
    };
    const struct chain chain = chain_unwind((struct unwind_job){
        .registers = start->registers,
        .stacks = stacks,
        .stack_count = G_N_ELEMENTS(stacks),
        .find_rule = find_rule,
        .context = context,
    });

    g_assert(chain.count > 0 && chain.frames[0].ip == start->registers.ip);
}

static bool find_user_rule(void *cfi, uint64_t offset, struct unwind_rule *rule)
{
    if (!cfi_table_find(cfi, offset, rule))
        *rule = unwind_frame_pointer_rule(offset & 1);
    return offset <= UINT16_MAX;
}

static bool find_xen_rule(void *cfi, uint64_t address, struct unwind_rule *rule)
{
    if (!cfi_table_compile(cfi, address, rule))
        *rule = address & 1 ? unwind_call_rule(UNWIND_BASE_XEN_GUEST, 0)
                            : unwind_saved_registers_rule(UNWIND_RULE_XEN_ENTRY, UNWIND_BASE_SP, 0);
    rule->xen_info_bytes = 0x138;
    return true;
}

static void walk_by_cfi(const struct start *start, struct fuzz_input input, bool is_in_xen)
{
    g_autoptr(ElfFile) file = elf_file_from_memory("input", input.data, input.size, nullptr);
    struct cfi_table *cfi = file ? cfi_table_new(file) : nullptr;
    struct unwind_rule rule;

    if (!cfi)
        return;
    /* The seeds' PLTs and functions. */
    for (uint64_t offset = start->registers.ip - 96, left = 40; left > 0; offset += 5, left--)
        cfi_table_find(cfi, offset, &rule);
    walk(start, is_in_xen ? find_xen_rule : find_user_rule, cfi);
    cfi_table_free(cfi);
}

static bool find_kernel_rule(void *orc, uint64_t va, struct unwind_rule *rule)
{
    return orc_find_rule(orc, va, rule);
}

static void walk_kernel(const struct start *start, struct fuzz_input input, bool has_orc)
{
    const struct kernel_view view = {&guest->memory, .root_frame = fake_linux_kernel_root(),
                                     .pinned = true};
    const uint32_t count = MIN(input.size / sizeof(struct row), MAX_ROWS);
    int32_t *addresses = fake_linux_at(guest, ADDRESSES_VA);
    struct orc_entry *entries = fake_linux_at(guest, ENTRIES_VA);

    for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++)
        memcpy(fake_linux_at(guest, TEXT_VA + i * CODE_STEP), start->code, CODE_STEP);
    for (uint32_t i = 0; i < count; i++) {
        struct row row;

        fuzz_take(&input, &row, sizeof(row));
        addresses[i] = (int32_t)(TEXT_VA + row.code_offset - (ADDRESSES_VA + i * sizeof(int32_t)));
        entries[i] = row.entry;
    }
    image.has[LANDMARK_ORC_INIT] = has_orc;
    image.va[LANDMARK_ORC_ADDRESSES_END] =
        ADDRESSES_VA + ((uint64_t)count + start->extra_rows) * sizeof(int32_t);

    struct orc *orc = orc_new(&view, &image, nullptr);

    walk(start, find_kernel_rule, orc);
    orc_free(orc);
    memset(addresses, 0, count * sizeof(*addresses));
    memset(entries, 0, count * sizeof(*entries));
}

/* Its stack holds code addresses and frame pointers in turn. */
static void seed(enum kind kind, uint64_t ip, uint64_t code_va, const void *rest, size_t size)
{
    const uint64_t stack_va = kind == BY_CFI ? USER_STACK : STACK_VA;
    struct start start = {kind,
                          {ip, stack_va, stack_va + 8},
                          stack_va,
                          stack_va - 0x4000,
                          .code = "QAS\xb8\x1d\0\0\0\x0f\x05\x41[Y\xc3"};
    g_autoptr(GByteArray) input = g_byte_array_new();

    for (size_t i = 0; i < G_N_ELEMENTS(start.stack); i++)
        start.stack[i] = i % 2 ? stack_va + (i + 2) * 8 : code_va + i / 2 % 5 * CODE_STEP + 2;
    save_registers(start.stack + 20, (struct unwind_registers){code_va, stack_va + 360, 0}, 0x10);
    g_byte_array_append(input, (const uint8_t *)&start, sizeof(start));
    g_byte_array_append(input, rest, size);
    fuzz_seed(input->data, input->len);
}

static void seed_kernel(void)
{
    /* A leaf, a frame, a realigned stack, saved registers and a thread's start, in each format. */
    static const uint16_t formats[][5] = {
        {0x005, 0x014, 0x048, 0x105, 0x400},
        {0x205, 0x214, 0x248, 0xb05, 0x100},
        {0x203, 0x284, 0x24a, 0xb03, 0x100},
    };
    struct row rows[G_N_ELEMENTS(formats[0])];

    for (size_t format = 0; format < G_N_ELEMENTS(formats); format++) {
        for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
            rows[i] = (struct row){PLAIN + i * CODE_STEP, {i ? 16 : 8, -16, formats[format][i]}};
        seed(BY_ORC, TEXT_VA + PLAIN, TEXT_VA + PLAIN, rows, sizeof(rows));
    }
    for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++)
        seed(i % 2 ? BY_ORC : BY_FRAME_POINTERS, TEXT_VA + i * CODE_STEP + 3, TEXT_VA + PLAIN, rows,
             sizeof(rows));
}

int LLVMFuzzerInitialize(int *, char ***)
{
    guest = fake_linux_new(&(struct fake_linux_options){.with_few_functions = true});
    image.symbols = symtab_new();
    for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++)
        symtab_add(image.symbols, TEXT_VA + i * CODE_STEP, 0, symbols[i]);
    symtab_seal(image.symbols);
    image.va[LANDMARK_TEXT] = TEXT_VA;
    image.va[LANDMARK_CODE_END] = TEXT_VA + FAKE_CODE_END;
    image.va[LANDMARK_ORC_ADDRESSES_START] = ADDRESSES_VA;
    image.va[LANDMARK_ORC_ENTRIES] = ENTRIES_VA;
    seed_kernel();

    for (enum fuzz_library kind = 0; kind < FUZZ_LIBRARY_COUNT; kind++) {
        g_autoptr(GBytes) library = fuzz_library(kind);
        size_t size;
        const void *bytes = g_bytes_get_data(library, &size);
        const uint64_t leaf = fuzz_library_leaf(library);

        seed(BY_CFI, leaf, leaf, bytes, size);
        seed(BY_CFI_IN_XEN, leaf, leaf, bytes, size);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};
    struct start start;

    fuzz_take(&input, &start, sizeof(start));

    const enum kind kind = start.kind % KIND_COUNT;

    if (kind == BY_CFI || kind == BY_CFI_IN_XEN)
        walk_by_cfi(&start, input, kind == BY_CFI_IN_XEN);
    else
        walk_kernel(&start, input, kind == BY_ORC);
    return 0;
}
