/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A guest kernel's stacks, with made-up ORC tables in each format, and with frame pointers. */
#include "tests/support/fake-linux.h"
#include "tests/support/program.h"
#include "tests/support/unwind-chain.h"

#include "agent/linux/orc-table.h"
#include "agent/linux/orc.h"

#include <string.h>

#define TEXT          UINT64_C(0xffffffff81000000)
#define FUNCTION(i)   (TEXT + FAKE_FUNCTIONS + (uint64_t)(i) * FAKE_FUNCTION_SIZE)
#define STUB          (TEXT + FAKE_ALIASES)
#define ADDRESSES     (TEXT + FAKE_RODATA)
#define ENTRY_COUNT   10000
#define ENTRIES       (ADDRESSES + ENTRY_COUNT * sizeof(int32_t))
#define IRQ_STACK     UINT64_C(0xffffc90000008000)
#define TASK_STACK    UINT64_C(0xffffc90000004000)
#define TASK_VA(word) (TASK_STACK + (word) * sizeof(uint64_t))
#define KERNEL_CS     0x10
#define PV_CS         0xe033

/* The functions that are not plain leaves. */
enum {
    SAVES_BP = 300,
    FRAMED,
    REALIGNED,
    SWITCHES_STACK,
    HAS_REGISTERS,
    HAS_INTERRUPT_FRAME,
    STARTS_THREAD,
    UNDEFINED,
    KIND_END,
};

/* The bits of their entries, as found in Debian's kernels; 6.3 adds a signal flag. */
static const struct format {
    uint16_t leaf;
    uint16_t kinds[KIND_END - SAVES_BP];
} formats[] = {
    {0x005, {0x015, 0x014, 0x048, 0x009, 0x105, 0x205, 0x400, 0}}, /* 6.1 */
    {0x005, {0x015, 0x014, 0x048, 0x009, 0x505, 0x605, 0x800, 0}}, /* 6.3 */
    {0x205, {0x215, 0x214, 0x248, 0x209, 0xb05, 0xc05, 0x100, 0}}, /* 6.12 */
    {0x203, {0x283, 0x284, 0x24a, 0x209, 0xb03, 0xc03, 0x100, 0}}, /* 7.2 */
};
static const int16_t offsets[KIND_END - SAVES_BP][2] = {
    {16, -16}, {16, -16}, {-8, 0}, {8, 0}, {0, 0}, {8, 0},
};

static const struct unwind_registers user = {0x401000, 0x7ffc0000, 0x7ffc0040};

static struct fake_linux *guest;
static struct kernel_view view;
static struct kernel_image image;
static struct orc *orc;
static uint64_t irq_words[2];
static uint64_t words[64];

static void set_landmark(enum landmark landmark, uint64_t va)
{
    image.has[landmark] = true;
    image.va[landmark] = va;
}

static void shut_down(void)
{
    orc_free(orc);
    kernel_image_clear(&image);
    fake_linux_free(guest);
}

/* `stub` is the name of the code at STUB. */
static void boot(const struct format *format, const char *stub)
{
    guest = fake_linux_new(&(struct fake_linux_options){});
    view = (struct kernel_view){&guest->memory, .root_frame = fake_linux_kernel_root(),
                                .pinned = true};
    image = (struct kernel_image){.symbols = symtab_new()};
    symtab_add(image.symbols, STUB, FAKE_FUNCTION_SIZE, stub);
    symtab_seal(image.symbols);
    set_landmark(LANDMARK_TEXT, TEXT);
    set_landmark(LANDMARK_CODE_END, TEXT + FAKE_CODE_END);
    if (format) {
        int32_t *addresses = fake_linux_at(guest, ADDRESSES);
        struct orc_entry *entries = fake_linux_at(guest, ENTRIES);

        set_landmark(LANDMARK_ORC_INIT, TEXT);
        set_landmark(LANDMARK_ORC_ADDRESSES_START, ADDRESSES);
        set_landmark(LANDMARK_ORC_ADDRESSES_END, ENTRIES);
        set_landmark(LANDMARK_ORC_ENTRIES, ENTRIES);
        /* Each function starts with an entry that ends the one before it. */
        for (size_t i = 0; i < ENTRY_COUNT; i++) {
            const size_t kind = i / 2 - SAVES_BP;

            addresses[i] = (int32_t)(FUNCTION(i / 2) - (ADDRESSES + i * sizeof(int32_t)));
            if (i % 2 && kind < G_N_ELEMENTS(offsets))
                entries[i] =
                    (struct orc_entry){offsets[kind][0], offsets[kind][1], format->kinds[kind]};
            else if (i % 2)
                entries[i] = (struct orc_entry){8, 0, format->leaf};
        }
    }
    orc = orc_new(&view, &image, nullptr);
    memset(words, 0, sizeof(words));
}

static bool find_rule(void *context, uint64_t va, struct unwind_rule *rule)
{
    return orc_find_rule(context, va, rule);
}

static struct chain walk_from(uint64_t ip, uint64_t sp, uint64_t bp)
{
    const struct stack_bytes stacks[] = {STACK_OF(IRQ_STACK, irq_words),
                                         STACK_OF(TASK_STACK, words)};

    return chain_unwind((struct unwind_job){
        .registers = {ip, sp, bp},
        .stacks = stacks,
        .stack_count = G_N_ELEMENTS(stacks),
        .find_rule = find_rule,
        .context = orc,
    });
}

static void an_interrupt_in_a_system_call_leads_to_user_code(void **)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        boot(&formats[i], nullptr);
        irq_words[0] = FUNCTION(SWITCHES_STACK) + 1;
        irq_words[1] = TASK_VA(0);
        words[0] = FUNCTION(HAS_REGISTERS) + 1;
        save_registers(words + 1, (struct unwind_registers){FUNCTION(SAVES_BP), TASK_VA(22), 0},
                       i % 2 ? PV_CS : KERNEL_CS);
        words[22] = TASK_VA(25);
        words[23] = FUNCTION(FRAMED) + 1;
        words[25] = TASK_VA(28);
        words[26] = FUNCTION(REALIGNED) + 1;
        words[27] = TASK_VA(31);
        words[30] = FUNCTION(HAS_REGISTERS) + 2;
        save_registers(words + 31, user, PV_CS);

        const struct chain chain = walk_from(FUNCTION(0), IRQ_STACK, 0);

        assert_chain(&chain, UNWIND_ENTERED, FUNCTION(0), irq_words[0], words[0],
                     FUNCTION(SAVES_BP), words[23], words[26], words[30]);
        assert_false(chain.frames[3].is_return_address);
        assert_memory_equal(&chain.registers, &user, sizeof(user));
        shut_down();
    }
}

static void only_a_call_from_a_threads_start_is_whole(void **)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        boot(&formats[i], nullptr);
        memcpy(words + 1, (uint64_t[]){FUNCTION(1), KERNEL_CS, 0, TASK_VA(6), 0},
               5 * sizeof(uint64_t));
        words[6] = FUNCTION(STARTS_THREAD + 1);

        struct chain chain = walk_from(FUNCTION(HAS_INTERRUPT_FRAME), TASK_STACK, 0);

        assert_chain(&chain, UNWIND_WHOLE, FUNCTION(HAS_INTERRUPT_FRAME), FUNCTION(1), words[6]);
        /* The last has the zeroed registers of a kernel thread. */
        for (const int *cut = (const int[]){STARTS_THREAD, UNDEFINED, HAS_REGISTERS, 0}; *cut;
             cut++) {
            chain = walk_from(FUNCTION(*cut), TASK_VA(6), 0);
            assert_chain(&chain, UNWIND_CUT, FUNCTION(*cut));
        }
        shut_down();
    }
}

static void the_table_is_read_little_and_once(void **)
{
    struct unwind_rule rule;

    boot(&formats[0], nullptr);
    assert_int_equal(guest->reads, 0);
    for (int round = 0; round < 2; round++) {
        for (int i = KIND_END; i < ENTRY_COUNT / 2; i++) {
            assert_true(orc_find_rule(orc, FUNCTION(i), &rule));
            assert_int_equal(rule.kind, UNWIND_RULE_CALL);
        }
    }
    assert_in_range(guest->reads, 1, ENTRY_COUNT);
    assert_false(orc_find_rule(orc, TEXT + FAKE_CODE_END, &rule));
    shut_down();
}

static void an_unknown_format_gives_no_rules(void **)
{
    struct unwind_rule rule;

    boot(&(struct format){.leaf = 0x301, .kinds = {0x015}}, nullptr);
    assert_false(orc_find_rule(orc, FUNCTION(SAVES_BP), &rule));
    shut_down();
}

static void a_table_of_noise_is_read_within_bounds(void **)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    boot(&formats[2], nullptr);
    walk_from(FUNCTION(0), TASK_STACK, 0);
    for (uint64_t va = ADDRESSES; va < ENTRIES + ENTRY_COUNT * sizeof(struct orc_entry); va += 4)
        *(uint32_t *)fake_linux_at(guest, va) = g_rand_int(random);
    for (int i = 0; i < FAKE_FUNCTION_COUNT; i++) {
        guest->reads = 0;
        assert_int_equal(walk_from(FUNCTION(i), TASK_STACK, TASK_VA(8)).count, 1);
        assert_in_range(guest->reads, 0, 8);
    }
    shut_down();
}

#define CODE(bytes) bytes, sizeof(bytes) - 1

static void the_stubs_around_xen_are_passed(void **)
{
    static const struct {
        const char *name;
        const char *code;
        size_t size;
        uint64_t offset;
        int pushed_words;
        enum unwind_end end;
    } stubs[] = {
        {"xen_hypercall_sched_op", CODE("QAS\xb8\x1d\0\0\0\x0f\x05\x41[Y\xc3"), 10, 2,
         UNWIND_WHOLE},
        {"xen_hypercall_sched_op", CODE("QAS\xb8\x1d\0\0\0\x0f\x05\x41[Y\xc3"), 13, 0,
         UNWIND_WHOLE},
        {"xen_hypercall_sched_op", CODE("\xb8\x1d\0\0\0\x0f\x01\xd9\xc3"), 5, 0, UNWIND_WHOLE},
        {"__x86_indirect_thunk_rax", CODE("\xe8\x01\0\0\0"), 6, 1, UNWIND_WHOLE},
        {"__x86_indirect_thunk_rax", CODE("\xff\xe0"), 0, 0, UNWIND_WHOLE},
        {"xen_hypercall_iret", CODE("QASP\xb8\x17\0\0\0\x0f\x05"), 11, 4, UNWIND_ENTERED},
        {"xen_iret", CODE("j\0QASP\xb8\x17\0\0\0\x0f\x05"), 13, 4, UNWIND_ENTERED},
        {"xen_entry_SYSCALL_64", CODE("YA["), 0, 2, UNWIND_ENTERED},
        {"xen_asm_exc_page_fault", CODE("\xf3\x0f\x1e\xfaYA["), 4, 3, UNWIND_ENTERED},
        {"xen_asm_exc_page_fault", CODE("\x90"), 0, 3, UNWIND_CUT},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(stubs); i++) {
        const uint64_t ip = stubs[i].end == UNWIND_WHOLE ? FUNCTION(STARTS_THREAD) + 1 : user.ip;

        boot(&formats[0], stubs[i].name);
        memcpy(fake_linux_at(guest, STUB), stubs[i].code, stubs[i].size);
        memcpy(words + stubs[i].pushed_words, (uint64_t[]){ip, PV_CS, 0, user.sp},
               4 * sizeof(uint64_t));
        assert_int_equal(walk_from(STUB + stubs[i].offset, TASK_STACK, 0).end, stubs[i].end);
        shut_down();
    }
}

static void a_retpolines_target_is_no_caller(void **)
{
    boot(&formats[2], "__pfx_target");
    for (int i = 0; i < 2; i++) {
        struct orc_entry *entries = fake_linux_at(guest, ENTRIES);

        /* The table then starts before the padding. */
        *(int32_t *)fake_linux_at(guest, ADDRESSES) = (int32_t)(STUB - ADDRESSES);
        entries[0] = entries[1];
        words[0] = i ? STUB + FAKE_FUNCTION_SIZE : FUNCTION(UNDEFINED + 1);

        const struct chain chain = walk_from(FUNCTION(1), TASK_STACK, 0);

        assert_chain(&chain, UNWIND_CUT, FUNCTION(1));
    }
    shut_down();
}

static void frame_pointers_lead_through_an_interrupt(void **)
{
    boot(nullptr, "entry_SYSCALL_64_after_hwframe");
    irq_words[0] = TASK_VA(0) | 1;
    irq_words[1] = FUNCTION(1) + 1;
    save_registers(words, (struct unwind_registers){FUNCTION(2), TASK_VA(21), TASK_VA(22)},
                   KERNEL_CS);
    words[23] = STUB + 9;
    save_registers(words + 24, user, PV_CS);

    const struct chain chain = walk_from(FUNCTION(0), IRQ_STACK, IRQ_STACK);

    assert_chain(&chain, UNWIND_ENTERED, FUNCTION(0), FUNCTION(1) + 1, FUNCTION(2), STUB + 9);
    assert_memory_equal(&chain.registers, &user, sizeof(user));
    shut_down();
}

static void a_modules_rules_leave_with_it(void **)
{
    struct unwind_rule rule;

    guest = fake_linux_new(&(struct fake_linux_options){});
    fake_linux_load(guest, 0, "disk");

    struct linux_kernel *kernel = linux_kernel_learn(&guest->memory, nullptr);

    assert_false(linux_kernel_find_rule(kernel, fake_linux_module_va(0), &rule));
    linux_kernel_refresh_modules(kernel);
    assert_true(linux_kernel_find_rule(kernel, fake_linux_module_va(0), &rule));
    fake_linux_unload(guest, 0);
    linux_kernel_refresh_modules(kernel);
    assert_false(linux_kernel_find_rule(kernel, fake_linux_module_va(0), &rule));
    linux_kernel_free(kernel);
    fake_linux_free(guest);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_interrupt_in_a_system_call_leads_to_user_code),
        cmocka_unit_test(only_a_call_from_a_threads_start_is_whole),
        cmocka_unit_test(the_table_is_read_little_and_once),
        cmocka_unit_test(an_unknown_format_gives_no_rules),
        cmocka_unit_test(a_table_of_noise_is_read_within_bounds),
        cmocka_unit_test(the_stubs_around_xen_are_passed),
        cmocka_unit_test(a_retpolines_target_is_no_caller),
        cmocka_unit_test(frame_pointers_lead_through_an_interrupt),
        cmocka_unit_test(a_modules_rules_leave_with_it),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
