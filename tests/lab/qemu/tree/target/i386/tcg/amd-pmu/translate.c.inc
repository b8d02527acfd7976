/* SPDX-License-Identifier: GPL-2.0-or-later */
/* AMD IBS and counters: instrumenting instructions.  Part of translate.c. */

#include "tcg/tcg-internal.h"
#include "hooks.h"

/*
 * An NMI can come between any two instructions, and each place where the
 * guest resumes starts a new block.  Ending blocks at fixed boundaries keeps
 * that from translating long straight code over and over.
 */
#define AMD_PMU_BLOCK_BYTES 128

#define OPCODE_0F 0x100

static bool amd_pmu_instrumented(DisasContext *s)
{
    return tb_cflags(s->base.tb) & CF_AMD_PMU;
}

static intptr_t amd_pmu_addr_offset(int slot)
{
    return offsetof(CPUX86State, amd_pmu_addr) + slot * sizeof(uint64_t);
}

/* Returns the op whose constant amd_pmu_insn_end() fills in, or NULL. */
static TCGOp *amd_pmu_insn_begin(DisasContext *s)
{
    TCGv_i32 info;
    TCGOp *op;

    if (!amd_pmu_instrumented(s)) {
        return NULL;
    }
    info = tcg_temp_new_i32();
    tcg_gen_mov_i32(info, tcg_constant_i32(0));
    op = tcg_last_op();
    gen_helper_amd_pmu_insn(cpu_env, info);
    tcg_temp_free_i32(info);
    return op;
}

static void amd_pmu_gen_prefetch(CPUX86State *env, DisasContext *s, int modrm)
{
    if (amd_pmu_instrumented(s)) {
        gen_lea_modrm(env, s, modrm);
        tcg_gen_st_tl(s->A0, cpu_env, amd_pmu_addr_offset(AMD_ADDR_LOAD));
    } else {
        gen_nop_modrm(env, s, modrm);
    }
}

/* Reads only what the decoder has read, so it cannot fault. */
static int amd_pmu_next_byte(CPUX86State *env, DisasContext *s,
                             target_ulong *pc)
{
    return *pc == s->pc ? 0 : translator_ldub(env, &s->base, (*pc)++);
}

static int amd_pmu_opcode(CPUX86State *env, DisasContext *s, int *modrm)
{
    static const uint8_t prefixes[] = {
        0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3
    };
    target_ulong pc = s->base.pc_next;
    int b;

    do {
        b = amd_pmu_next_byte(env, s, &pc);
    } while (memchr(prefixes, b, sizeof(prefixes)) ||
             (CODE64(s) && (b & 0xf0) == 0x40));

    if (s->prefix & PREFIX_VEX) {
        int map = amd_pmu_next_byte(env, s, &pc) & 0x1f;

        if (b == 0xc4) {
            amd_pmu_next_byte(env, s, &pc);
        }
        b = (b == 0xc4 ? map : 1) * OPCODE_0F + amd_pmu_next_byte(env, s, &pc);
    } else if (b == 0x0f) {
        b = OPCODE_0F + amd_pmu_next_byte(env, s, &pc);
    }
    *modrm = amd_pmu_next_byte(env, s, &pc);
    return b;
}

static AmdInsnKind amd_pmu_kind(int opcode, int modrm)
{
    int reg = extract32(modrm, 3, 3);

    switch (opcode) {
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
    case 0x180 ... 0x18f:
        return AMD_INSN_JCC;
    case 0xe9:
    case 0xeb:
        return AMD_INSN_JMP;
    case 0xe8:
        return AMD_INSN_CALL;
    case 0xc2:
    case 0xc3:
        return AMD_INSN_RET;
    case 0xff:
        return reg == 2 ? AMD_INSN_CALL_INDIRECT :
               reg == 4 ? AMD_INSN_JMP_INDIRECT : AMD_INSN_PLAIN;
    case 0xf4:
        return AMD_INSN_HLT;
    case 0x10d:
    case 0x118:
        return AMD_INSN_PREFETCH;
    case 0x12b:
    case 0x1c3:
    case 0x1e7:
        return AMD_INSN_STREAMING_STORE;
    default:
        return AMD_INSN_PLAIN;
    }
}

static void amd_pmu_note_addr(TCGOp *access, int slot, TCGArg addr)
{
    TCGOp *op = tcg_op_insert_before(tcg_ctx, access, INDEX_op_st_i64);

    op->args[0] = addr;
    op->args[1] = tcgv_ptr_arg(cpu_env);
    op->args[2] = amd_pmu_addr_offset(slot);
}

/* The bytes that a call reads and writes, if it is to an atomic helper. */
static unsigned amd_pmu_atomic_bytes(TCGOp *call)
{
    const char *name = tcg_call_info(call)->name;

    if (g_str_has_prefix(name, "atomic_")) {
        TCGArg oi = call->args[TCGOP_CALLO(call) + TCGOP_CALLI(call) - 1];

        return memop_size(get_memop(arg_temp(oi)->val));
    }
    return g_str_has_prefix(name, "cmpxchg16b") ? 16 :
           g_str_has_prefix(name, "cmpxchg8b") ? 8 : 0;
}

/*
 * Makes the first load and the first store after @op leave their addresses.
 * Returns the width in bytes; TCG splits a @vector access into several.
 */
static unsigned amd_pmu_note_accesses(TCGOp *op, bool vector)
{
    unsigned bytes[2] = { 0, 0 };

    while ((op = QTAILQ_NEXT(op, link))) {
        int slot = AMD_ADDR_LOAD;
        unsigned size;

        switch (op->opc) {
        case INDEX_op_qemu_st_i32:
        case INDEX_op_qemu_st8_i32:
        case INDEX_op_qemu_st_i64:
            slot = AMD_ADDR_STORE;
            /* fall through */
        case INDEX_op_qemu_ld_i32:
        case INDEX_op_qemu_ld_i64:
            if (!bytes[slot]) {
                amd_pmu_note_addr(op, slot, op->args[1]);
            }
            if (!bytes[slot] || vector) {
                bytes[slot] += memop_size(get_memop(op->args[2]));
            }
            break;
        case INDEX_op_call:
            size = amd_pmu_atomic_bytes(op);
            for (slot = 0; size && slot < ARRAY_SIZE(bytes); slot++) {
                amd_pmu_note_addr(op, slot, op->args[TCGOP_CALLO(op) + 1]);
                bytes[slot] = size;
            }
            break;
        default:
            break;
        }
    }
    return MIN(MAX(bytes[AMD_ADDR_LOAD], bytes[AMD_ADDR_STORE]), 32);
}

static void amd_pmu_insn_end(CPUX86State *env, DisasContext *s, TCGOp *begin)
{
    uint32_t cflags = tb_cflags(s->base.tb);
    uint32_t info = s->base.pc_next & ~TARGET_PAGE_MASK;
    int modrm;
    int opcode = amd_pmu_opcode(env, s, &modrm);
    AmdInsnKind kind = amd_pmu_kind(opcode, modrm);
    unsigned bytes = amd_pmu_note_accesses(begin, opcode >= OPCODE_0F);
    bool locked = (s->prefix & PREFIX_LOCK) || (opcode & ~1) == 0x86;
    bool no_irq = (s->flags & HF_INHIBIT_IRQ_MASK) || (cflags & CF_NOIRQ) ||
                  (cflags & CF_COUNT_MASK) == 1;
    int mode = (CPL(s) ? AMD_MODE_USER : 0) | (GUEST(s) ? AMD_MODE_GUEST : 0);

    if (kind == AMD_INSN_PREFETCH) {
        bytes = 1;
    }
    info = FIELD_DP32(info, AMD_INSN, LENGTH, cur_insn_len(s));
    info = FIELD_DP32(info, AMD_INSN, KIND, kind);
    info = FIELD_DP32(info, AMD_INSN, MMU_IDX, s->mem_index);
    info = FIELD_DP32(info, AMD_INSN, NO_IRQ, no_irq);
    info = FIELD_DP32(info, AMD_INSN, MODE, mode);
    if (bytes) {
        info = FIELD_DP32(info, AMD_INSN, MEMORY, 1);
        info = FIELD_DP32(info, AMD_INSN, LG_WIDTH, 31 - clz32(bytes));
        info = FIELD_DP32(info, AMD_INSN, LOCKED, locked);
    }
    tcg_set_insn_param(begin, 1, tcgv_i32_arg(tcg_constant_i32(info)));

    if (s->base.is_jmp == DISAS_NEXT &&
        !(s->flags & (HF_TF_MASK | HF_INHIBIT_IRQ_MASK)) &&
        (s->pc ^ s->base.pc_next) >= AMD_PMU_BLOCK_BYTES) {
        s->base.is_jmp = DISAS_TOO_MANY;
    }
}
