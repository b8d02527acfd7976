/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sampler's page walker and task recipe, on a few pages of made-up guest memory. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <string.h>

#include "hypervisor/stacks.h"
#include "hypervisor/walk.h"

#define PRESENT   0x01U
#define LARGE     0x80U
#define NO_EXEC   ((uint64_t)1 << 63)
#define KERNEL_VA 0xffff888000000000U /* Slot 273 of L4, and slot 0 below. */
#define PAGE      ((uint64_t)DOMPROF_PAGE_BYTES)

#define OBJECTS_VA (KERNEL_VA + 4 * PAGE)
#define STACK_VA   (KERNEL_VA + 5 * PAGE)
#define USER_VA    0x8000000000U /* Slot 1 of L4, which maps the same pages. */

/* Only these frames are the guest's. */
enum {
    L4 = 2,
    L3,
    L2,
    L1,
    CPU0,
    CPU1,
    TASK_END,
    TASK_START,
    OBJECTS,
    STACK,
    FRAMES
};

static uint64_t ram[FRAMES][DOMPROF_PAGE_BYTES / sizeof(uint64_t)];
static int frames_held;
static uint64_t ballooned_frame;

static const struct domprof_recipe recipe = {
    .root_frame = L4,
    .percpu_self = 8,
    .percpu_current = 16,
    .task_pid = 0,
    .task_tid = 4,
    .task_start = 8,
    .task_comm = PAGE - 8, /* Across two pages, whose frames are not in order. */
    .task_stack = 32,
    .stack_bytes = PAGE,
    .user_regs = PAGE - 168,
    .space_root = 8,
    .space_stack = 40,
    .space = {.hops = 2, .offsets = {16, 0}},
    .cgroup = {.hops = 3, .offsets = {24, 16, 24}},
    .page = {.array_va = OBJECTS_VA + 1024, .size = 64, .head = 8, .mapping = 24, .index = 32},
};

bool ram_hold(struct domain *, struct held_frame *held)
{
    if (held->frame >= FRAMES)
        return false;
    held->va = ram[held->frame];
    frames_held++;
    return true;
}

void ram_release(struct held_frame *held)
{
    frames_held -= held->va != nullptr;
    held->va = nullptr;
}

uint64_t ram_guest_frame(const struct domain *, uint64_t frame)
{
    return frame == ballooned_frame ? UINT64_MAX : frame;
}

static int build_guest(void **)
{
    static const int pages[] = {CPU0, CPU1, TASK_START, TASK_END, OBJECTS, STACK};

    memset(ram, 0, sizeof(ram));
    ballooned_frame = 0;
    ram[L4][1] = ram[L4][273] = L3 * PAGE | PRESENT;
    ram[L3][0] = L2 * PAGE | PRESENT;
    ram[L2][0] = L1 * PAGE | PRESENT;
    for (size_t i = 0; i < G_N_ELEMENTS(pages); i++)
        ram[L1][i] = pages[i] * PAGE | PRESENT | NO_EXEC;

    ram[CPU0][1] = KERNEL_VA;
    ram[CPU0][2] = KERNEL_VA + 2 * PAGE;
    ram[CPU1][1] = KERNEL_VA + PAGE;
    ram[CPU1][2] = KERNEL_VA + 2 * PAGE;
    ram[TASK_START][0] = (uint64_t)43 << 32 | 42;
    ram[TASK_START][1] = 777;
    ram[TASK_START][2] = ram[TASK_START][3] = ram[OBJECTS][2] = OBJECTS_VA;
    ram[TASK_START][4] = STACK_VA;
    ram[OBJECTS][0] = 5;
    ram[OBJECTS][3] = 6;
    memcpy(&ram[TASK_START][511], (char[]){"postgres"}, 8);
    memcpy(&ram[TASK_END][0], "ql\0old!", 8);
    return 0;
}

static bool read_word(uint64_t root_frame, uint64_t guest_va, uint64_t *word)
{
    struct walk walk = {.root_frame = root_frame};
    const bool ok = walk_read(&walk, guest_va, word, sizeof(*word));

    walk_end(&walk);
    assert_int_equal(frames_held, 0);
    return ok;
}

static void large_pages_are_followed(void **)
{
    const uint64_t pat_bit = 0x1000;
    uint64_t word;

    ram[L2][1] = pat_bit | LARGE | PRESENT;
    assert_true(read_word(L4, KERNEL_VA + (1 << 21) + TASK_START * PAGE + 8, &word));
    assert_int_equal(word, 777);

    ram[L3][1] = LARGE | PRESENT;
    assert_true(read_word(L4, KERNEL_VA + (1 << 30) + CPU0 * PAGE + 8, &word));
    assert_int_equal(word, KERNEL_VA);
}

static void what_is_not_mapped_ram_is_refused(void **)
{
    uint64_t word;

    assert_true(read_word(L4, KERNEL_VA, &word));
    assert_false(read_word(L4, KERNEL_VA & ~NO_EXEC, &word)); /* Not canonical. */
    assert_false(read_word(L4, KERNEL_VA + 6 * PAGE - 4, &word));
    assert_false(read_word(FRAMES, KERNEL_VA, &word));

    ram[L1][0] = FRAMES * PAGE | PRESENT;
    assert_false(read_word(L4, KERNEL_VA, &word));
    ram[L1][1] &= ~(uint64_t)PRESENT;
    assert_false(read_word(L4, KERNEL_VA + PAGE, &word));
    ram[L4][0] = LARGE | PRESENT;
    assert_false(read_word(L4, 0, &word));
}

static void a_table_that_maps_itself_ends(void **)
{
    uint64_t word;

    ram[L4][0] = L4 * PAGE | PRESENT;
    assert_true(read_word(L4, 0, &word));
    assert_int_equal(word, ram[L4][0]);
}

static void a_walk_takes_no_more_than_its_limit(void **)
{
    struct walk walk = {.root_frame = L4};
    unsigned int reads = 0;

    while (reads < 2 * WALK_MAX_FRAMES && walk_map(&walk, KERNEL_VA + reads % 2 * PAGE))
        reads++;
    walk_end(&walk);
    assert_int_equal(reads, WALK_MAX_FRAMES - WALK_LEVELS);
    assert_int_equal(frames_held, 0);
}

/* Returns how many frames it took to read the word. */
static unsigned int assert_fixed_word(struct walk walk, uint64_t guest_va, uint64_t expected)
{
    uint64_t word;

    assert_true(walk_get_fixed(&walk, guest_va, word));
    assert_int_equal(word, expected);
    walk_end(&walk);
    assert_int_equal(frames_held, 0);
    return walk.frames_taken;
}

static void a_shortcut_serves_one_page_of_one_domain(void **)
{
    struct shortcuts shortcuts = {};
    const struct walk walk = {.root_frame = L4, .shortcuts = &shortcuts};
    struct walk other = walk;

    assert_int_equal(assert_fixed_word(walk, KERNEL_VA + 8, KERNEL_VA), 1 + WALK_LEVELS);
    assert_int_equal(assert_fixed_word(walk, KERNEL_VA + 8, KERNEL_VA), 1);

    ram[L1][0] = CPU1 * PAGE | PRESENT;
    ballooned_frame = CPU0;
    assert_fixed_word(walk, KERNEL_VA + 8, KERNEL_VA + PAGE);

    ram[L1][0] = ram[L1][WALK_SHORTCUTS] = TASK_START * PAGE | PRESENT;
    other.domain = (struct domain *)&other;
    assert_fixed_word(other, KERNEL_VA + 8, 777);

    ram[L1][WALK_SHORTCUTS] = CPU1 * PAGE | PRESENT;
    assert_fixed_word(other, KERNEL_VA + WALK_SHORTCUTS * PAGE + 8, KERNEL_VA + PAGE);
}

static void cr3_flags_do_not_change_the_root(void **)
{
    assert_int_equal(walk_cr3_frame(0x12344000), 0x12344);
    assert_int_equal(walk_cr3_frame(0x12344000 | 0x801), 0x12344);
    assert_int_equal(walk_cr3_frame(0x12344000 | 0x801 | NO_EXEC), 0x12344);
}

static bool find_task(struct gs_bases bases)
{
    const struct domprof_task expected = {
        42, 43, 777, "postgresql", {OBJECTS_VA, 5}, {OBJECTS_VA, 6}};
    struct walk walk = {.root_frame = L4};
    struct domprof_task task;
    const bool found = task_read(&walk, &recipe, &bases, &(struct cgroup_memo){}, &task);

    walk_end(&walk);
    assert_int_equal(frames_held, 0);
    if (found)
        assert_memory_equal(&task, &expected, sizeof(task));
    return found;
}

static void the_task_is_found_from_either_gs_base(void **)
{
    assert_true(find_task((struct gs_bases){1, {KERNEL_VA}}));
    assert_true(find_task((struct gs_bases){2, {KERNEL_VA, 0x7f0000001000}}));
    assert_true(find_task((struct gs_bases){2, {0, KERNEL_VA}}));
    assert_true(find_task((struct gs_bases){2, {KERNEL_VA, KERNEL_VA}}));
}

static void the_per_cpu_template_is_no_cpu(void **)
{
    struct domprof_recipe by_address = recipe;
    struct walk walk = {.root_frame = L4};
    struct domprof_task task;

    by_address.percpu_self += KERNEL_VA;
    by_address.percpu_current += KERNEL_VA;
    ram[CPU0][1] = 0;
    ram[CPU1][1] = PAGE;
    assert_true(task_read(&walk, &by_address, &(struct gs_bases){2, {0, PAGE}},
                          &(struct cgroup_memo){}, &task));
    walk_end(&walk);
}

static void a_doubtful_task_is_no_task(void **)
{
    assert_false(find_task((struct gs_bases){2, {KERNEL_VA, KERNEL_VA + PAGE}}));
    assert_false(find_task((struct gs_bases){1, {KERNEL_VA + 8}}));
    ram[CPU0][2] = 0;
    assert_false(find_task((struct gs_bases){1, {KERNEL_VA}}));
}

static void a_tail_page_is_placed_by_its_head(void **)
{
    uint64_t (*pages)[8] = (uint64_t (*)[8]) & ram[OBJECTS][128];
    struct walk walk = {.root_frame = L4};
    struct domprof_code_page page = {};

    pages[CPU0][3] = 0xf11e;
    pages[CPU0][4] = 40;
    pages[CPU1][1] = recipe.page.array_va + (uint64_t)CPU0 * recipe.page.size + 1;
    task_find_code(&walk, &recipe, L4, USER_VA + 6 * PAGE, &page);
    assert_int_equal(page.mapping, 0);
    task_find_code(&walk, &recipe, L4, USER_VA + PAGE + 3, &page);
    assert_memory_equal(&page, (&(struct domprof_code_page){CPU1, 0xf11e, 41}), sizeof(page));
    walk_end(&walk);
}

/* Describes the records for a frame as "kind:words ...". */
static void assert_stacks(struct guest_frame frame, const char *expected)
{
    static uint64_t slots[STACKS_MAX_SLOTS];
    const struct domprof_task task = {.space = {OBJECTS_VA, 5}};
    struct stacks stacks = {.slots = slots, .user_bytes = 2 * PAGE};
    struct walk walk = {.root_frame = L4};
    g_autoptr(GString) text = g_string_new(nullptr);

    stacks_add_guest(&stacks, &walk, &recipe, KERNEL_VA + 2 * PAGE, &task, &frame,
                     &(struct user_place){.root_frame = L4});
    walk_end(&walk);
    for (unsigned int i = 0; i < stacks.used;) {
        const struct domprof_stack_record *record = (const void *)&slots[i];

        g_string_append_printf(text, "%u:%u ", record->header.value,
                               record->header.slots - DOMPROF_SLOTS(*record));
        i += record->header.slots;
    }
    assert_string_equal(text->str, expected);
}

static void stacks_are_copied_as_far_as_they_are_sure(void **)
{
    uint64_t *saved = &ram[STACK][recipe.user_regs / 8];

    assert_stacks((struct guest_frame){USER_VA, USER_VA + 1024, 0}, "3:1024 ");
    assert_stacks((struct guest_frame){USER_VA, STACK_VA - KERNEL_VA + USER_VA + 2048, 0},
                  "3:272 ");
    assert_stacks((struct guest_frame){KERNEL_VA, STACK_VA + 2048, 0}, "1:256 "); /* No user. */

    ram[OBJECTS][5] = USER_VA + 2048;
    assert_stacks((struct guest_frame){USER_VA, USER_VA + 1024, 0}, "3:152 ");
    assert_stacks((struct guest_frame){USER_VA, USER_VA + 2056, 0}, "3:1024 "); /* Another stack. */
    ram[OBJECTS][5] = USER_VA + 3 * PAGE;
    assert_stacks((struct guest_frame){USER_VA, USER_VA + 1024, 0}, "3:1024 ");

    ram[L1][6] = L4 * PAGE | PRESENT;
    ram[OBJECTS][1] = KERNEL_VA + 6 * PAGE;
    saved[16] = saved[19] = USER_VA;
    saved[17] = 0x33;
    assert_stacks((struct guest_frame){KERNEL_VA, STACK_VA + 2048, 0}, "1:256 3:1024 ");
    assert_stacks((struct guest_frame){KERNEL_VA, STACK_VA + PAGE - 8, 0},
                  "1:1 "); /* Not saved yet. */

    ram[L1][1] = 0;
    ram[CPU0][511] = STACK_VA + 3072;
    assert_stacks((struct guest_frame){KERNEL_VA, KERNEL_VA + PAGE - 16, 0}, "1:2 2:128 3:512 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(large_pages_are_followed, build_guest),
        cmocka_unit_test_setup(what_is_not_mapped_ram_is_refused, build_guest),
        cmocka_unit_test_setup(a_table_that_maps_itself_ends, build_guest),
        cmocka_unit_test_setup(a_walk_takes_no_more_than_its_limit, build_guest),
        cmocka_unit_test_setup(a_shortcut_serves_one_page_of_one_domain, build_guest),
        cmocka_unit_test(cr3_flags_do_not_change_the_root),
        cmocka_unit_test_setup(the_task_is_found_from_either_gs_base, build_guest),
        cmocka_unit_test_setup(the_per_cpu_template_is_no_cpu, build_guest),
        cmocka_unit_test_setup(a_doubtful_task_is_no_task, build_guest),
        cmocka_unit_test_setup(a_tail_page_is_placed_by_its_head, build_guest),
        cmocka_unit_test_setup(stacks_are_copied_as_far_as_they_are_sure, build_guest),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
