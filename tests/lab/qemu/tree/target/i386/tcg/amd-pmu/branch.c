/* SPDX-License-Identifier: GPL-2.0-or-later */
/* AMD IBS and counters: a branch predictor, which is not AMD's. */

#include "qemu/osdep.h"
#include "model.h"

#define DIRECTION_BITS 16
#define TARGET_BITS    10
#define RETURN_DEPTH   32

struct AmdPredictor {
    uint8_t history;
    unsigned calls;
    uint64_t returns[RETURN_DEPTH];
    uint64_t targets[1 << TARGET_BITS];
    uint8_t directions[1 << DIRECTION_BITS];    /* 2 and 3 predict taken. */
};

AmdPredictor *amd_predictor_new(void)
{
    return g_new0(AmdPredictor, 1);
}

static unsigned hash(uint64_t pc, unsigned bits)
{
    return pc * 0x9e3779b97f4a7c15ull >> (64 - bits);
}

static bool direction_missed(AmdPredictor *p, const AmdOp *op)
{
    uint8_t *state = &p->directions[hash(op->pc, DIRECTION_BITS) ^ p->history];
    bool predicted = *state >= 2;

    *state = op->taken ? MIN(*state + 1, 3) : MAX(*state - 1, 0);
    p->history = p->history << 1 | op->taken;
    return predicted != op->taken;
}

static bool target_missed(AmdPredictor *p, const AmdOp *op)
{
    uint64_t *target = &p->targets[hash(op->pc, TARGET_BITS)];
    uint64_t predicted = *target;

    *target = op->next_pc;
    return predicted != op->next_pc;
}

void amd_predictor_resolve(AmdPredictor *p, AmdOp *op)
{
    AmdInsnKind kind = FIELD_EX32(op->info, AMD_INSN, KIND);
    uint64_t following = op->pc + FIELD_EX32(op->info, AMD_INSN, LENGTH);

    op->taken = kind != AMD_INSN_JCC || op->next_pc != following;
    if (kind == AMD_INSN_JCC) {
        op->mispredicted = direction_missed(p, op);
    } else if (kind == AMD_INSN_RET) {
        op->mispredicted = p->returns[--p->calls % RETURN_DEPTH] != op->next_pc;
    } else if (kind == AMD_INSN_JMP_INDIRECT ||
               kind == AMD_INSN_CALL_INDIRECT) {
        op->mispredicted = target_missed(p, op);
    }
    if (kind == AMD_INSN_CALL || kind == AMD_INSN_CALL_INDIRECT) {
        p->returns[p->calls++ % RETURN_DEPTH] = following;
    }
}
