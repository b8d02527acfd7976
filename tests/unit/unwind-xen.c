/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Xen's stacks, with a made-up frames file. tests/payload checks the real one. */
#include "tests/support/program.h"
#include "tests/support/unwind-chain.h"

#include "agent/xen-frames.h"

#include <string.h>

enum {
    FUNCTION = 0x200000, /* C functions have frames of two words. */
    IDLE_LOOP = 0x200010,
    ENTRY = 0x200040,
    THUNK = 0x200050,
    BOUNCE = 0x200060,
    CLEAR_PAGE = 0x200070,
    LOADED_SAMPLER = 0x900000,
    XEN_CS = 0xe008,
};

/* The guest's registers, and the 63 words below them. */
#define TOP         63
#define GUEST_VA    (0x18000 - 264)
#define VA_OF(word) (GUEST_VA - (TOP - (word)) * 8)

static const struct unwind_registers guest = {0xffffffff81000000, 0xffffc90000004000, 7};
static uint64_t words[TOP + SAVED_WORD_COUNT];
static struct xen_frames *frames;

static int set_up(void **state)
{
    scratch_enter(state);
    program_output(
        "printf %s '.cfi_sections .debug_frame; cpu_info_size = 264; _stext:\n"
        ".macro asm name; \\name: .skip 16; .size \\name, 16; .endm\n"
        ".macro c name; .cfi_startproc; .cfi_def_cfa_offset 16; asm \\name; .cfi_endproc; .endm\n"
        "c function; c idle_loop; sampler_text: c domprof_a; c domprof_b; sampler_text_end:\n"
        "asm common_interrupt; asm __x86_indirect_thunk_rax; asm create_bounce_frame\n"
        "asm clear_page_sse2; _etext:\n' >a.s &&"
        "cc -c a.s && ld -e 0 -Ttext=0x200000 --build-id=0xabcd -o x.frames a.o &&"
        "ld -r --build-id=0xabcd -o x.livepatch a.o && ld -r --build-id=0x12 -o y.livepatch a.o");
    frames = xen_frames_open("x.livepatch", nullptr);
    memset(words, 0, sizeof(words));
    save_registers(words + TOP, guest, 0);
    return frames ? 0 : -1;
}

static int tear_down(void **state)
{
    xen_frames_free(frames);
    return scratch_leave(state);
}

static struct chain walk_from(uint64_t ip, int word)
{
    const struct stack_bytes stack = STACK_OF(VA_OF(0), words);

    return chain_unwind((struct unwind_job){
        .registers = {ip, VA_OF(word), 0},
        .stacks = &stack,
        .stack_count = 1,
        .find_rule = xen_frames_find_rule,
        .context = frames,
    });
}

static void a_nested_interrupt_leads_on_to_the_guest(void **)
{
    const int nested = TOP - 3 - SAVED_WORD_COUNT;

    words[TOP - 1] = ENTRY + 1;
    save_registers(words + nested, (struct unwind_registers){FUNCTION, VA_OF(TOP - 2), 0}, XEN_CS);
    words[nested - 1] = ENTRY + 2;

    struct chain chain = walk_from(CLEAR_PAGE + 3, nested - 1);

    assert_chain(&chain, UNWIND_ENTERED, CLEAR_PAGE + 3, ENTRY + 2, FUNCTION, ENTRY + 1);
    assert_false(chain.frames[2].is_return_address);
    assert_memory_equal(&chain.registers, &guest, sizeof(guest));

    /* Registers that the CPU cannot have pushed there are stale. */
    words[nested + SAVED_WORD_SP] += 16;
    chain = walk_from(CLEAR_PAGE, nested - 1);
    assert_chain(&chain, UNWIND_CUT, CLEAR_PAGE, ENTRY + 2);
}

static void a_reset_stack_ends_the_walk(void **)
{
    words[TOP - 1] = FUNCTION + 9;
    words[TOP + 1] = FUNCTION + 5; /* The guest's r14. */

    struct chain chain = walk_from(FUNCTION, TOP - 2);

    assert_chain(&chain, UNWIND_ENTERED, FUNCTION, FUNCTION + 9);
    chain = walk_from(IDLE_LOOP, TOP - 2);
    assert_chain(&chain, UNWIND_WHOLE, IDLE_LOOP);
    chain = walk_from(ENTRY, TOP + 1);
    assert_chain(&chain, UNWIND_CUT, ENTRY);
}

static void assembly_that_pushes_is_passed(void **)
{
    static const struct {
        uint64_t ip;
        int word;
    } places[] = {{THUNK, TOP - 1}, {THUNK + 6, TOP - 2}, {BOUNCE, TOP - 1}, {BOUNCE + 9, TOP - 2}};

    words[TOP - 1] = ENTRY + 1;
    words[TOP - 2] = THUNK + 5;
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        const struct chain chain = walk_from(places[i].ip, places[i].word);

        assert_chain(&chain, UNWIND_ENTERED, places[i].ip, ENTRY + 1);
    }
}

static void the_sampler_is_known_once_it_is_placed(void **)
{
    words[TOP - 1] = ENTRY + 1;

    struct chain chain = walk_from(LOADED_SAMPLER, TOP - 2);

    assert_chain(&chain, UNWIND_CUT, LOADED_SAMPLER);
    assert_false(xen_frames_place_sampler(frames, "idle_loop", LOADED_SAMPLER));
    assert_true(xen_frames_place_sampler(frames, "domprof_b", LOADED_SAMPLER + 16));
    chain = walk_from(LOADED_SAMPLER, TOP - 2);
    assert_chain(&chain, UNWIND_ENTERED, LOADED_SAMPLER, ENTRY + 1);
}

static void assert_refused(const char *message)
{
    g_autoptr(GError) error = nullptr;

    assert_null(xen_frames_open("y.livepatch", &error));
    assert_contains(error->message, message);
    assert_contains(error->message, "domprof-build-payload");
}

static void a_missing_stale_or_damaged_file_is_refused(void **)
{
    assert_refused("y.frames");
    program_output("cp x.frames y.frames");
    assert_refused("another build");
    program_output("strip -o y.frames y.livepatch");
    assert_refused("damaged");
}

static void a_built_in_sampler_s_file_goes_by_xen_s_build_id(void **)
{
    g_autoptr(GError) error = nullptr;

    program_output("cp x.frames abcd.frames && cp x.frames 12.frames");
    xen_frames_free(frames);
    frames = xen_frames_open_built_in(".", "abcd", nullptr);
    assert_non_null(frames);
    assert_null(xen_frames_open_built_in(".", "12", &error));
    assert_contains(error->message, "another build");
    assert_contains(error->message, "--built-in");
}

#define XEN_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        XEN_TEST(a_nested_interrupt_leads_on_to_the_guest),
        XEN_TEST(a_reset_stack_ends_the_walk),
        XEN_TEST(assembly_that_pushes_is_passed),
        XEN_TEST(the_sampler_is_known_once_it_is_placed),
        XEN_TEST(a_missing_stale_or_damaged_file_is_refused),
        XEN_TEST(a_built_in_sampler_s_file_goes_by_xen_s_build_id),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
