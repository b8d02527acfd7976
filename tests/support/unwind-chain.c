/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tests/support/unwind-chain.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

struct chain chain_unwind(struct unwind_job job)
{
    struct chain chain = {};

    job.frames = chain.frames;
    job.frame_limit = CHAIN_MAX_FRAMES;
    chain.end = unwind(&job);
    chain.registers = job.registers;
    chain.count = job.frame_count;
    return chain;
}

void assert_chain_is(const struct chain *chain, enum unwind_end end, const uint64_t *ips)
{
    uint32_t count = 0;

    for (; ips[count] != 0; count++)
        assert_int_equal(chain->frames[count].ip, ips[count]);
    assert_int_equal(chain->count, count);
    assert_int_equal(chain->end, end);
}

void save_registers(uint64_t *words, struct unwind_registers registers, uint64_t cs)
{
    words[SAVED_WORD_BP] = registers.bp;
    words[SAVED_WORD_IP] = registers.ip;
    words[SAVED_WORD_CS] = cs;
    words[SAVED_WORD_SP] = registers.sp;
}
