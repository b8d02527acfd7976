/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Made-up stacks, and what unwind() makes of them. */
#pragma once

#include "decode/unwind/unwind.h"

#include <glib.h>

#define CHAIN_MAX_FRAMES 64

/* Indices of words in a struct pt_regs or cpu_user_regs. */
enum saved_word {
    SAVED_WORD_BP = 4,
    SAVED_WORD_IP = 16,
    SAVED_WORD_CS = 17,
    SAVED_WORD_SP = 19,
    SAVED_WORD_COUNT = 21,
};

#define STACK_OF(va, array) ((struct stack_bytes){va, sizeof(array), (const uint8_t *)(array)})

struct chain {
    enum unwind_end end;
    struct unwind_registers registers;
    uint32_t count;
    struct unwind_frame frames[CHAIN_MAX_FRAMES];
};

/* The job needs no room for frames. */
struct chain chain_unwind(struct unwind_job job);

/* The addresses end with 0. */
void assert_chain_is(const struct chain *chain, enum unwind_end end, const uint64_t *ips);
#define assert_chain(chain, end, ...)                                                              \
    assert_chain_is(chain, end, (const uint64_t[]){__VA_ARGS__, 0})

void save_registers(uint64_t *words, struct unwind_registers registers, uint64_t cs);
