/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * AMD Instruction Based Sampling and core performance counters: what the
 * rest of QEMU calls.
 *
 * While a unit or a counter is enabled, its CPU runs translation blocks made
 * with CF_AMD_PMU.  They live beside the plain ones, so switching flushes
 * nothing.  In them every instruction starts with helper_amd_pmu_insn(), which
 * retires the instruction before it, and leaves the addresses that it accesses
 * in env->amd_pmu_addr[].
 */
#ifndef AMD_PMU_HOOKS_H
#define AMD_PMU_HOOKS_H

#include "hw/registerfields.h"

/* A bit that exec-all.h leaves free. */
#define CF_AMD_PMU 0x00800000

typedef enum AmdInsnKind {
    AMD_INSN_PLAIN,
    AMD_INSN_JCC,
    AMD_INSN_JMP,
    AMD_INSN_JMP_INDIRECT,
    AMD_INSN_CALL,
    AMD_INSN_CALL_INDIRECT,
    AMD_INSN_RET,
    AMD_INSN_HLT,
    AMD_INSN_PREFETCH,
    AMD_INSN_STREAMING_STORE,
} AmdInsnKind;

/* What translation knows about an instruction. */
FIELD(AMD_INSN, PAGE_OFFSET, 0, 12)
FIELD(AMD_INSN, LENGTH, 12, 4)
FIELD(AMD_INSN, KIND, 16, 4)
FIELD(AMD_INSN, MMU_IDX, 20, 3)
FIELD(AMD_INSN, LG_WIDTH, 23, 3)
FIELD(AMD_INSN, MEMORY, 26, 1)
FIELD(AMD_INSN, LOCKED, 27, 1)
FIELD(AMD_INSN, NO_IRQ, 28, 1)  /* No interrupt may come just before it. */
FIELD(AMD_INSN, MODE, 29, 2)

#define AMD_MODE_USER  1
#define AMD_MODE_GUEST 2

/* Indices of env->amd_pmu_addr[]. */
enum { AMD_ADDR_LOAD, AMD_ADDR_STORE };

void amd_pmu_cpuid(CPUX86State *env, uint32_t leaf, uint32_t *eax,
                   uint32_t *ecx);

/* These return false for an MSR that is not the model's, and may raise #GP. */
bool amd_pmu_rdmsr(CPUX86State *env, uint32_t msr, uint64_t *val, uintptr_t ra);
bool amd_pmu_wrmsr(CPUX86State *env, uint32_t msr, uint64_t val, uintptr_t ra);

/* Returns false if the CPU has no counters, and may raise #GP. */
bool amd_pmu_rdpmc(CPUX86State *env, uintptr_t ra);

/* Call before an interrupt, exception or #VMEXIT changes the CPU's state. */
void amd_pmu_leave_flow(CPUX86State *env, bool may_be_fault);

#endif
