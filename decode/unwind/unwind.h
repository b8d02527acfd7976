/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Walks a stack from a copy of its bytes. Both the bytes and the rules are untrusted. */
#pragma once

#include <stdbool.h>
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

/* How to get from a frame to its caller's, whatever table said so. Small, to be cached. */
struct unwind_rule {
    uint8_t kind;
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
