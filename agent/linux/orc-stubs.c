/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/orc-stubs.h"

#include <string.h>

#define MAX_STUB_BYTES 16
#define ENDBR64        "\xf3\x0f\x1e\xfa"

/* How a stub begins, and for each of its bytes how many words lie on the stack above its frame. */
struct shape {
    const char *code; /* A '?' stands for any byte. */
    const char *depths;
};

/* Xen writes these two over the hypercall page. */
static const struct shape pv_call = {"\x51\x41\x53\xb8????\x0f\x05\x41\x5b\x59\xc3",
                                     "01122222222210"};
static const struct shape hvm_call = {"\xb8????\x0f\x01?\xc3", "000000000"};
/* In the hypercall's frame are flags, rcx, r11 and rax, below an interrupt's. */
static const struct shape iret_call = {"\x51\x41\x53\x50\xb8????\x0f\x05", "122344444444"};
static const struct shape iret_jump = {"\x6a?\xe9", "001"};
static const struct shape iret_inline = {"\x6a?\x51\x41\x53\x50\xb8????\x0f\x05", "00122344444444"};
/* Xen enters a PV kernel with rcx and r11 below the interrupt's frame and any error code. */
static const struct shape callback = {"\x59\x41\x5b", "2110"};
static const struct shape fault_callback = {"\x59\x41\x5b", "3221"};
/* The kernel patches a retpoline into a jump, which may have a fence. */
static const struct shape retpoline = {"\xe8", "0000011111111111"};
static const struct shape fenced_jump = {"\x0f\xae\xe8", "0000"};
static const struct shape first_instruction = {"", "0"};

static const struct stub {
    const char *prefix;
    const struct shape *shape;
    bool has_interrupt_frame; /* Or else a return address. */
} stubs[] = {
    {"xen_hypercall_", &pv_call, false},
    {"xen_hypercall_", &hvm_call, false},
    {"xen_hypercall_iret", &iret_call, true},
    {"xen_iret", &iret_jump, true},
    {"xen_iret", &iret_inline, true},
    {"xen_entry_SYSCALL_64", &callback, true},
    {"xen_syscall_target", &callback, true},
    {"xen_asm_exc_xen_hypervisor_callback", &callback, true},
    {"xen_asm_exc_device_not_available", &callback, true},
    {"xen_asm_exc_general_protection", &fault_callback, true},
    {"xen_asm_exc_page_fault", &fault_callback, true},
    {"entry_SYSCALL_64_after_hwframe", &first_instruction, true},
    {"__x86_indirect_thunk_", &retpoline, false},
    {"__x86_indirect_thunk_", &fenced_jump, false},
    {"__x86_indirect_thunk_", &first_instruction, false},
    {"__SCT__", &first_instruction, false},
};

/* Fails unless the code has that shape, and the shape reaches to `offset`. */
static bool find_depth(const struct shape *shape, const char *code, uint64_t offset, int *words)
{
    if (memcmp(code, ENDBR64, strlen(ENDBR64)) == 0) {
        code += strlen(ENDBR64);
        offset -= MIN(offset, strlen(ENDBR64));
    }
    for (size_t i = 0; shape->code[i]; i++) {
        if (shape->code[i] != '?' && shape->code[i] != code[i])
            return false;
    }
    if (offset >= strlen(shape->depths))
        return false;
    *words = g_ascii_digit_value(shape->depths[offset]);
    return true;
}

bool orc_stub_find(struct kernel_view *view, const struct code_name *name, uint64_t code_va,
                   struct unwind_rule *rule)
{
    const uint64_t offset = name->offset - name->symbol_offset;

    for (size_t i = 0; name->symbol && i < G_N_ELEMENTS(stubs); i++) {
        char code[sizeof(ENDBR64) + MAX_STUB_BYTES];
        int words;

        if (!g_str_has_prefix(name->symbol, stubs[i].prefix) ||
            !kernel_view_read(view, code_va - offset, code, sizeof(code)) ||
            !find_depth(stubs[i].shape, code, offset, &words))
            continue;

        const int32_t word_bytes = sizeof(uint64_t);

        if (stubs[i].has_interrupt_frame)
            *rule =
                unwind_interrupt_rule(UNWIND_RULE_LINUX_ENTRY, UNWIND_BASE_SP, words * word_bytes);
        else
            *rule = unwind_call_rule(UNWIND_BASE_SP, (words + 1) * word_bytes);
        return true;
    }
    return false;
}
