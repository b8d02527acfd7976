/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The loop, on made-up stacks: above all, where it must stop. */
#include "tests/support/program.h"
#include "tests/support/unwind-chain.h"

#define CODE      0x400000
#define CODE_SIZE 0x1000
#define STACK     0x7000
#define WORDS     32

static bool one_rule(void *rule, uint64_t address, struct unwind_rule *found)
{
    *found = *(const struct unwind_rule *)rule;
    return address - CODE < CODE_SIZE;
}

static struct chain follow(struct unwind_rule rule, struct stack_bytes stack, uint64_t bp)
{
    return chain_unwind((struct unwind_job){
        .registers = {CODE, STACK, bp},
        .stacks = &stack,
        .stack_count = 1,
        .find_rule = one_rule,
        .context = &rule,
    });
}

static void frame_pointers_are_followed_in_both_widths(void **)
{
    const uint64_t wide[] = {9, STACK + 32, CODE + 1, 9, 0, CODE + 2};
    const uint32_t narrow[] = {9, STACK + 16, CODE + 1, 9, 0, CODE + 2};
    struct chain chain = follow(unwind_frame_pointer_rule(false), STACK_OF(STACK, wide), STACK + 8);

    assert_chain(&chain, UNWIND_CUT, CODE, CODE + 1, CODE + 2);
    assert_false(chain.frames[0].is_return_address);
    assert_true(chain.frames[1].is_return_address);
    chain = follow(unwind_frame_pointer_rule(true), STACK_OF(STACK, narrow), STACK + 4);
    assert_chain(&chain, UNWIND_CUT, CODE, CODE + 1, CODE + 2);
}

static void a_doubtful_frame_pointer_adds_no_frame(void **)
{
    enum {
        UNALIGNED = STACK + 44,
        TO_DATA = STACK + 32,
        HALF_COPIED = STACK + 64,
    };
    /* Each of these but the last leads to a plausible return address. */
    static const uint64_t links[] = {STACK, STACK + 16, UNALIGNED, HALF_COPIED, TO_DATA};

    for (size_t i = 0; i < G_N_ELEMENTS(links); i++) {
        const uint64_t words[] = {
            0, CODE + 9, links[i], CODE + 1, 0, STACK, (uint64_t)CODE << 32 | 0x10, 0, 0, CODE + 9,
        };
        const struct stack_bytes stack = {STACK, sizeof(words) - 1, (const uint8_t *)words};
        const struct chain chain = follow(unwind_frame_pointer_rule(false), stack, STACK + 16);

        assert_chain(&chain, UNWIND_CUT, CODE, CODE + 1);
    }
}

static void a_rule_that_stands_still_is_cut(void **)
{
    const uint64_t words[] = {CODE + 1};
    struct unwind_rule rule = unwind_call_rule(UNWIND_BASE_SP, 0);

    rule.ip.offset = 0;

    const struct chain chain = follow(rule, STACK_OF(STACK, words), 0);

    assert_chain(&chain, UNWIND_CUT, CODE);
}

static void the_frame_limit_cuts(void **)
{
    uint64_t words[2 * CHAIN_MAX_FRAMES];

    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        words[i] = CODE + 1;

    const struct chain chain =
        follow(unwind_call_rule(UNWIND_BASE_SP, 8), STACK_OF(STACK, words), 0);

    assert_int_equal(chain.count, CHAIN_MAX_FRAMES);
    assert_int_equal(chain.end, UNWIND_CUT);
}

static bool random_rule(void *random, uint64_t, struct unwind_rule *rule)
{
    struct unwind_place *places[] = {&rule->cfa, &rule->ip, &rule->bp};

    *rule = (struct unwind_rule){
        .kind = g_rand_int_range(random, UNWIND_RULE_CALL, UNWIND_RULE_XEN_ENTRY + 2),
        .is_32_bit = g_rand_boolean(random),
        .cfa_is_loaded = g_rand_boolean(random),
        .xen_info_bytes = g_rand_int_range(random, 0, 8) ? 0 : g_rand_int(random),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        places[i]->base = g_rand_int_range(random, 0, UNWIND_BASE_XEN_GUEST + 2);
        places[i]->offset = g_rand_int_range(random, 0, 16) ? g_rand_int_range(random, -8, 16) * 4
                                                            : (int32_t)g_rand_int(random);
    }
    return true;
}

/* For the sanitizers. One stack lies across the end of the address space. */
static void any_rules_and_bytes_are_safe(void **)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint64_t low[WORDS];
    uint64_t high[WORDS];
    const struct stack_bytes stacks[] = {
        STACK_OF(STACK, low), STACK_OF(-64, high), {0, 0, nullptr}};
    uint32_t deepest = 0;

    for (int round = 0; round < 50000; round++) {
        for (size_t i = 0; i < WORDS; i++) {
            low[i] = stacks[g_rand_boolean(random)].va + g_rand_int_range(random, 0, sizeof(low));
            high[WORDS - 1 - i] = low[i] & ~UINT64_C(7);
        }

        const struct chain chain = chain_unwind((struct unwind_job){
            .registers = {CODE, high[0], high[1]},
            .stacks = stacks,
            .stack_count = G_N_ELEMENTS(stacks),
            .find_rule = random_rule,
            .context = random,
        });

        deepest = MAX(deepest, chain.count);
    }
    assert_in_range(deepest, 3, CHAIN_MAX_FRAMES - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frame_pointers_are_followed_in_both_widths),
        cmocka_unit_test(a_doubtful_frame_pointer_adds_no_frame),
        cmocka_unit_test(a_rule_that_stands_still_is_cut),
        cmocka_unit_test(the_frame_limit_cuts),
        cmocka_unit_test(any_rules_and_bytes_are_safe),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
