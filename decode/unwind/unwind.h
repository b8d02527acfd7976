/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Walks a stack from a copy of its bytes. Both the bytes and the rules are untrusted. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct unwind_registers {
    uint64_t ip, sp, bp;
};

/* A copy of some of a stack. */
struct stack_bytes {
    uint64_t va;
    uint32_t size;
    const uint8_t *bytes;
};

enum unwind_kind {
    UNWIND_RULE_UNKNOWN, /* There is code here, but no way on from it. */
    UNWIND_RULE_OUTERMOST,
    UNWIND_RULE_OUTERMOST_CALLER, /* Outermost at a return address, and otherwise unknown. */
    UNWIND_RULE_CALL,
    UNWIND_RULE_FRAME_POINTER,       /* A call, if bp looks like a frame pointer. */
    UNWIND_RULE_LINUX_FRAME_POINTER, /* The same, but an odd bp marks a struct pt_regs. */
    /* With these three, the next frame was interrupted. */
    UNWIND_RULE_SIGNAL,
    UNWIND_RULE_LINUX_ENTRY,
    UNWIND_RULE_XEN_ENTRY, /* Holds only if the stack shows a frame that the CPU pushed. */
};

enum unwind_base {
    UNWIND_BASE_NONE, /* The value is lost. */
    UNWIND_BASE_SAME, /* Only for bp: it still has the caller's value. */
    UNWIND_BASE_SP,
    UNWIND_BASE_BP,
    UNWIND_BASE_CFA,
    UNWIND_BASE_XEN_GUEST, /* The guest's registers, at the top of Xen's stack. */
};

struct unwind_place {
    int32_t offset;
    uint8_t base; /* enum unwind_base */
};

/* How to get from a frame to its caller's, whatever table said so. Small, to be cached. */
struct unwind_rule {
    uint8_t kind; /* enum unwind_kind */
    bool is_32_bit;
    bool cfa_is_loaded; /* Then the CFA is the word at `cfa`, plus cfa_addend. */
    /* In Xen, the size of its struct cpu_info, which starts with the guest's registers; or 0. */
    uint16_t xen_info_bytes;
    int32_t cfa_addend;
    struct unwind_place cfa;    /* The canonical frame address, which is the caller's sp. */
    struct unwind_place ip, bp; /* Where the caller's are kept. */
};

struct unwind_frame {
    uint64_t ip;
    bool is_return_address; /* Then the call is at ip - 1; otherwise ip was interrupted. */
};

/*
 * The rule for the instruction at `address`, which is already inside the call
 * for a return address. Fails if no code is known there.
 */
typedef bool unwind_find_rule(void *context, uint64_t address, struct unwind_rule *rule);

enum unwind_end {
    UNWIND_WHOLE,   /* It reached the outermost frame. */
    UNWIND_ENTERED, /* It reached the saved registers of less privileged code. */
    UNWIND_CUT,     /* It could go no further with certainty. */
};

struct unwind_job {
    struct unwind_registers registers; /* In; out, after UNWIND_ENTERED. */
    const struct stack_bytes *stacks;
    uint32_t stack_count;
    unwind_find_rule *find_rule;
    void *context;

    struct unwind_frame *frames; /* Out, leaf first. The first is registers.ip. */
    uint32_t frame_limit;
    uint32_t frame_count;
};

enum unwind_end unwind(struct unwind_job *job);

/* For code without a table: trusts a frame pointer only as far as it can be checked. */
struct unwind_rule unwind_frame_pointer_rule(bool is_32_bit);

/* For 64-bit code that leaves bp alone, and whose return address ends at base + offset. */
struct unwind_rule unwind_call_rule(enum unwind_base base, int32_t offset);

/* For the frame that an interrupt pushes (ip, cs, flags, sp, ss), at base + offset. */
struct unwind_rule unwind_interrupt_rule(enum unwind_kind kind, enum unwind_base base,
                                         int32_t offset);

/* For Linux's struct pt_regs or Xen's struct cpu_user_regs, which are laid out alike. */
struct unwind_rule unwind_saved_registers_rule(enum unwind_kind kind, enum unwind_base base,
                                               int32_t offset);
