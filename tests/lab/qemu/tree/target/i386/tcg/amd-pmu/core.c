/* SPDX-License-Identifier: GPL-2.0-or-later */
/* AMD IBS and counters: following instructions, and interrupting them. */

#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "model.h"
#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "hw/i386/apic.h"
#include "hw/i386/apic_internal.h"

#define FETCH_BLOCK_BYTES 32
#define MISPREDICT_CYCLES 16
#define MAX_SKID_INSNS    100
/* Drivers disable and enable in quick turns; do not switch code each time. */
#define LINGER_INSNS      20000
#define NOT_ACCESSED      UINT64_MAX

static void set_quirks(AmdPmu *pmu, uint32_t version)
{
    unsigned family = extract32(version, 8, 4) + extract32(version, 20, 8);
    unsigned model = extract32(version, 4, 4) | extract32(version, 16, 4) << 4;

    pmu->fetch_needs_en_edge = family >= 0x16 && family <= 0x18;
    pmu->zen3_errata = family == 0x19 && model <= 0x0f;
    pmu->hit_state_invalid = pmu->zen3_errata ||
                             (family == 0x19 && model >= 0x20 && model <= 0x5f);
    pmu->untranslated_fetch_void = family == 0x1a && model >> 4 == 5;
}

AmdPmu *amd_pmu_get(CPUX86State *env)
{
    if (!env->amd_pmu) {
        X86CPU *cpu = env_archcpu(env);
        unsigned index = CPU(cpu)->cpu_index;
        AmdPmu *pmu = g_new0(AmdPmu, 1);

        pmu->cpu = cpu;
        pmu->caps = cpu->ibs_caps;
        pmu->random = ((uint64_t)cpu->amd_pmu_seed << 32 | (index + 1)) *
                      0x9e3779b97f4a7c15ull;
        pmu->memory = amd_memory_new(pmu);
        pmu->predictor = amd_predictor_new();
        set_quirks(pmu, env->cpuid_version);
        env->amd_pmu = pmu;
    }
    return env->amd_pmu;
}

static bool anything_enabled(const AmdPmu *pmu)
{
    return pmu->counting || ibs_op_enabled(pmu) || ibs_fetch_enabled(pmu);
}

/*
 * The two kinds of block must never chain.  They do not, since this changes
 * the flag only in WRMSR, which returns to the main loop, or in that loop.
 */
static void instrument(AmdPmu *pmu)
{
    pmu->idle_insns = 0;
    pmu->needs_attention = true;
    CPU(pmu->cpu)->tcg_cflags |= CF_AMD_PMU;
}

void amd_pmu_controls_changed(AmdPmu *pmu)
{
    pmu->needs_attention = true;
    if (anything_enabled(pmu)) {
        instrument(pmu);
    }
}

/* The LVT entry is read now: masking it later does not recall the signal. */
void amd_pmu_signal(AmdPmu *pmu, AmdLine line)
{
    APICCommonState *apic = APIC_COMMON(pmu->cpu->apic_state);
    AmdSignal *signal = &pmu->signals[line];
    uint32_t lvt = line == AMD_LINE_IBS ? apic->extended_lvt[0]
                                        : apic->lvt[APIC_LVT_PERFORM];
    uint32_t lose = pmu->cpu->amd_pmu_lose;

    if (lose && !amd_random_below(pmu, lose)) {
        return;
    }
    if (!(lvt & APIC_LVT_MASKED) && !signal->pending) {
        signal->pending = true;
        signal->lvt = lvt;
        signal->skid_insns = amd_random_below(pmu, MAX_SKID_INSNS + 1);
        instrument(pmu);
    }
}

/* From here QEMU holds an NMI while GIF is clear or NMIs are blocked. */
static void deliver(AmdPmu *pmu, AmdSignal *signal)
{
    APICCommonState *apic = APIC_COMMON(pmu->cpu->apic_state);
    int type = extract32(signal->lvt, 8, 3);

    signal->pending = false;
    if (type == APIC_DM_FIXED || type == APIC_DM_SMI || type == APIC_DM_NMI) {
        qemu_mutex_lock_iothread();
        apic_deliver_irq(apic->id, 0, type, signal->lvt & 0xff,
                         APIC_TRIGGER_EDGE);
        qemu_mutex_unlock_iothread();
    }
}

/* Returns true if the main loop must run before the instruction does. */
static bool attend(AmdPmu *pmu, uint32_t info)
{
    bool interruptible = !FIELD_EX32(info, AMD_INSN, NO_IRQ);
    bool halting = FIELD_EX32(info, AMD_INSN, KIND) == AMD_INSN_HLT;
    bool delivered = false, waiting = false;

    for (int line = 0; line < AMD_LINES; line++) {
        AmdSignal *signal = &pmu->signals[line];

        if (!signal->pending) {
            continue;
        }
        if (halting || (interruptible && !signal->skid_insns)) {
            deliver(pmu, signal);
            delivered = true;
        } else {
            signal->skid_insns -= signal->skid_insns > 0;
            waiting = true;
        }
    }
    if (delivered || waiting) {
        return delivered && interruptible;
    }
    if (anything_enabled(pmu)) {
        pmu->needs_attention = false;
    } else if (++pmu->idle_insns > LINGER_INSNS && interruptible) {
        CPU(pmu->cpu)->tcg_cflags &= ~CF_AMD_PMU;
        return true;
    }
    return false;
}

static void access_data(AmdPmu *pmu, AmdOp *op, AmdAccess *access,
                        uint64_t linear, bool load, bool store)
{
    *access = (AmdAccess) { .linear = linear, .load = load, .store = store };
    amd_memory_data(pmu, access, FIELD_EX32(op->info, AMD_INSN, MMU_IDX));
    op->cycles += access->tlb_cycles;
    if (load && FIELD_EX32(op->info, AMD_INSN, KIND) != AMD_INSN_PREFETCH) {
        op->cycles += access->miss_cycles;
    }
    op->accessed = true;
}

static void retire_accesses(AmdPmu *pmu, AmdOp *op)
{
    uint64_t load = pmu->cpu->env.amd_pmu_addr[AMD_ADDR_LOAD];
    uint64_t store = pmu->cpu->env.amd_pmu_addr[AMD_ADDR_STORE];

    if (load != NOT_ACCESSED) {
        access_data(pmu, op, &op->access, load, true, store == load);
    }
    if (store != NOT_ACCESSED && store != load) {
        /* Hardware makes two ops of a copy, and may tag either. */
        AmdAccess unseen;
        bool seen = !op->accessed || amd_one_in(pmu, 2);

        access_data(pmu, op, seen ? &op->access : &unseen, store, false, true);
    }
}

static inline void retire(AmdPmu *pmu, uint64_t next_pc)
{
    AmdInsnKind kind = FIELD_EX32(pmu->info, AMD_INSN, KIND);
    AmdOp op;

    op.pc = pmu->pc;
    op.next_pc = next_pc;
    op.info = pmu->info;
    op.cycles = 1 + pmu->fetch_cycles;
    op.branch = kind >= AMD_INSN_JCC && kind <= AMD_INSN_RET;
    op.taken = op.mispredicted = op.accessed = false;

    pmu->in_flight = false;
    pmu->retired++;
    if (FIELD_EX32(op.info, AMD_INSN, MEMORY)) {
        retire_accesses(pmu, &op);
    }
    if (op.branch) {
        amd_predictor_resolve(pmu->predictor, &op);
        op.cycles += op.mispredicted ? MISPREDICT_CYCLES : 0;
        if (op.taken) {
            pmu->fetch_block = 0;
        }
    } else if (kind == AMD_INSN_HLT) {
        pmu->was_halted = true;
    }
    if (pmu->op_running) {
        uint32_t step = pmu->op_counts_ops ? 1 : op.cycles;

        if (likely(step < pmu->op_left)) {
            pmu->op_left -= step;
        } else {
            ibs_op_tag(pmu, &op);
        }
    }
    if (pmu->counting) {
        amd_counters_count(pmu, &op);
    }
}

static void fetch(AmdPmu *pmu, uint64_t block)
{
    bool sequential = pmu->fetch_block == block;
    AmdAccess access = { .linear = sequential ? block : pmu->pc };

    amd_memory_fetch(pmu, &access, FIELD_EX32(pmu->info, AMD_INSN, MMU_IDX));
    pmu->fetch_block = block + FETCH_BLOCK_BYTES;
    pmu->fetch_cycles = access.miss_cycles + access.tlb_cycles;
    if (pmu->fetch_running) {
        ibs_fetch_count(pmu, &access);
    }
}

static uint64_t linear_pc(CPUX86State *env)
{
    return env->hflags & HF_CS64_MASK
           ? env->eip : (uint32_t)(env->segs[R_CS].base + env->eip);
}

void helper_amd_pmu_insn(CPUX86State *env, uint32_t info)
{
    AmdPmu *pmu = env->amd_pmu;
    /* Inside a block, only the page of env->eip is up to date. */
    uint64_t pc = (linear_pc(env) & TARGET_PAGE_MASK) |
                  FIELD_EX32(info, AMD_INSN, PAGE_OFFSET);
    uint64_t block = QEMU_ALIGN_DOWN(pc, FETCH_BLOCK_BYTES);

    if (likely(pmu->in_flight)) {
        retire(pmu, pc);
    }
    if (unlikely(pmu->needs_attention) && attend(pmu, info)) {
        cpu_loop_exit_restore(env_cpu(env), GETPC());
    }

    pmu->in_flight = true;
    pmu->pc = pc;
    pmu->info = info;
    pmu->fetch_cycles = 0;
    env->amd_pmu_addr[AMD_ADDR_LOAD] = NOT_ACCESSED;
    env->amd_pmu_addr[AMD_ADDR_STORE] = NOT_ACCESSED;
    if (block + FETCH_BLOCK_BYTES != pmu->fetch_block) {
        fetch(pmu, block);
    }
}

void amd_pmu_leave_flow(CPUX86State *env, bool may_be_fault)
{
    AmdPmu *pmu = env->amd_pmu;

    if (pmu && pmu->in_flight) {
        /* An instruction that faults or is intercepted does not retire. */
        if (!may_be_fault || linear_pc(env) != pmu->pc) {
            retire(pmu, linear_pc(env));
        }
        pmu->in_flight = false;
        pmu->fetch_block = 0;
    }
}
