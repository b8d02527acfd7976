/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Real stacks: this process steps through its own code and the C library's, and
 * keeps a copy of its stack at each instruction.
 */
#ifndef __clang__
#pragma GCC optimize("O2", "omit-frame-pointer", "no-optimize-sibling-calls")
#endif

#include "tests/support/program.h"
#include "tests/support/unwind-chain.h"

#include "decode/unwind/cfi.h"

#include <alloca.h>
#include <link.h>
#include <signal.h>
#include <stdlib.h>
#include <ucontext.h>

#define MAX_SNAPSHOTS 2048
#define MAX_WORDS     4096
#define MAX_CALLS     8
#define TRAP_FLAG     0x100

/* A sanitizer's frames and checks would be in the way. */
#define SUBJECT __attribute__((noinline, no_sanitize("address", "undefined")))
#define ENTER() (calls[depth] = (uintptr_t)__builtin_return_address(0), depth++)
#define LEAVE() (depth--)

struct snapshot {
    struct unwind_registers registers;
    uint64_t words[MAX_WORDS];
    size_t word_count;
    uint64_t calls[MAX_CALLS]; /* What the functions under way say that they will return to. */
    size_t depth;
};

struct image {
    uint64_t va, size, file_offset;
    struct elf_file *file;
    struct cfi_table *cfi;
};

static struct snapshot snapshots[MAX_SNAPSHOTS];
static volatile size_t snapshot_count;
static volatile uint64_t calls[MAX_CALLS];
static volatile size_t depth;
static volatile bool stepping;
static uintptr_t stack_end;
static GArray *images;

SUBJECT static void on_step(int, siginfo_t *, void *context)
{
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const volatile uint64_t *stack = (const uint64_t *)registers[REG_RSP];

    registers[REG_EFL] &= ~TRAP_FLAG;
    if (!stepping || snapshot_count == MAX_SNAPSHOTS)
        return;
    registers[REG_EFL] |= TRAP_FLAG;

    struct snapshot *snapshot = &snapshots[snapshot_count++];

    snapshot->registers =
        (struct unwind_registers){registers[REG_RIP], registers[REG_RSP], registers[REG_RBP]};
    snapshot->word_count = MIN((stack_end - (uintptr_t)stack) / sizeof(*stack), MAX_WORDS);
    for (size_t i = 0; i < snapshot->word_count; i++)
        snapshot->words[i] = stack[i];
    snapshot->depth = depth;
    for (size_t i = 0; i < depth; i++)
        snapshot->calls[i] = calls[i];
}

SUBJECT static void step_through(void (*function)(void))
{
    ENTER();
    snapshot_count = 0;
    stepping = true;
    __asm__ volatile("int3" ::: "memory");
    function();
    stepping = false;
    LEAVE();
}

static int add_image(struct dl_phdr_info *info, size_t, void *)
{
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];

        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;

        struct image image = {info->dlpi_addr + segment->p_vaddr, segment->p_filesz,
                              segment->p_offset, nullptr, nullptr};

        image.file = elf_file_open(*info->dlpi_name ? info->dlpi_name : "/proc/self/exe", nullptr);
        image.cfi = image.file ? cfi_table_new(image.file) : nullptr;
        g_array_append_val(images, image);
    }
    return 0;
}

static void clear_image(void *data)
{
    cfi_table_free(((struct image *)data)->cfi);
    elf_file_free(((struct image *)data)->file);
}

static bool find_rule(void *, uint64_t address, struct unwind_rule *rule)
{
    for (guint i = 0; i < images->len; i++) {
        const struct image *image = &g_array_index(images, struct image, i);

        if (image->cfi && address - image->va < image->size)
            return cfi_table_find(image->cfi, address - image->va + image->file_offset, rule);
    }
    return false;
}

/* Every stack that is whole must hold the known calls in order. Returns how many were cut. */
static size_t check_snapshots(size_t expected_depth)
{
    size_t deepest = 0;
    size_t cut = 0;

    for (size_t i = 0; i < snapshot_count; i++) {
        const struct snapshot *snapshot = &snapshots[i];
        const struct stack_bytes stack = {snapshot->registers.sp,
                                          snapshot->word_count * sizeof(uint64_t),
                                          (const uint8_t *)snapshot->words};
        const struct chain chain = chain_unwind((struct unwind_job){
            .registers = snapshot->registers,
            .stacks = &stack,
            .stack_count = 1,
            .find_rule = find_rule,
        });
        size_t missing = snapshot->depth;

        if (chain.end == UNWIND_CUT) {
            assert_int_equal(chain.count, 1);
            cut++;
            continue;
        }
        for (uint32_t frame = 1; frame < chain.count && missing > 0; frame++)
            missing -= chain.frames[frame].ip == snapshot->calls[missing - 1];
        assert_int_equal(missing, 0);
        assert_int_equal(chain.end, UNWIND_WHOLE);
        deepest = MAX(deepest, snapshot->depth);
    }
    assert_int_equal(deepest, expected_depth);
    return cut;
}

SUBJECT static int compare(const void *left, const void *right)
{
    ENTER();

    const int order = *(const int *)left - *(const int *)right;

    LEAVE();
    return order;
}

SUBJECT static void sort(void)
{
    int numbers[] = {3, 1, 2};

    ENTER();
    qsort(numbers, G_N_ELEMENTS(numbers), sizeof(*numbers), compare);
    LEAVE();
}

SUBJECT static void use(volatile char *bytes)
{
    ENTER();
    bytes[0] = 1;
    LEAVE();
}

SUBJECT static void allocate(void)
{
    ENTER();
    use(alloca(depth * 100));
    LEAVE();
}

/* With both, gcc keeps the CFA in r10 for a few instructions, and then behind bp. */
SUBJECT static void realign(void)
{
    alignas(64) char aligned[64];

    ENTER();
    use(aligned);
    use(alloca(depth * 100));
    allocate();
    LEAVE();
}

SUBJECT static void on_signal(int)
{
    ENTER();
    step_through(allocate);
    LEAVE();
}

SUBJECT static void raise_signal(void)
{
    ENTER();
    raise(SIGUSR1);
    LEAVE();
}

static void a_callback_from_the_c_library(void **)
{
    sort(); /* The dynamic linker's lazy binding keeps its CFA in rbx. */
    step_through(sort);
    assert_int_equal(check_snapshots(3), 0);
}

static void a_frame_with_alloca(void **)
{
    step_through(allocate);
    assert_int_equal(check_snapshots(3), 0);
}

static void a_realigned_frame(void **)
{
    step_through(realign);
    assert_in_range(check_snapshots(4), 0, snapshot_count / 4);
}

static void a_signal_handler(void **)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, nullptr);
    raise_signal();
    assert_int_equal(check_snapshots(5), 0);
}

int main(int, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_callback_from_the_c_library),
        cmocka_unit_test(a_frame_with_alloca),
        cmocka_unit_test(a_realigned_frame),
        cmocka_unit_test(a_signal_handler),
    };
    const struct sigaction action = {.sa_sigaction = on_step, .sa_flags = SA_SIGINFO};

    stack_end = (uintptr_t)argv;
    images = g_array_new(false, false, sizeof(struct image));
    g_array_set_clear_func(images, clear_image);
    dl_iterate_phdr(add_image, nullptr);
    sigaction(SIGTRAP, &action, nullptr);

    const int failures = cmocka_run_group_tests(tests, nullptr, nullptr);

    g_array_unref(images);
    return failures;
}
