/* SPDX-License-Identifier: GPL-2.0-or-later */
/* AMD IBS and counters: CPUID, and which MSRs exist. */

#include "qemu/osdep.h"
#include "model.h"
#include "tcg/helper-tcg.h"

#define MSR_LEGACY_PERF_CTL 0xc0010000
#define MSR_LEGACY_PERF_CTR 0xc0010004
#define LEGACY_COUNTERS     4
#define MSR_PERF_CTL        0xc0010200  /* Controls and counters alternate. */

#define IBS_CTL_LVT_VALID BIT(8)

#define CTL2_CAPS \
    (IBS_CAP_DISABLE | IBS_CAP_FETCH_LATENCY | IBS_CAP_BIT63_FILTER)

/* A register exists if the CPU has any of these capabilities. */
static const uint32_t register_caps[IBS_REGISTERS] = {
    [IBS_FETCH_CTL ... IBS_FETCH_PHYS_AD] = IBS_CAP_FETCH,
    [IBS_OP_CTL ... IBS_DC_PHYS_AD] = IBS_CAP_OP,
    [IBS_CTL] = IBS_CAP_FETCH | IBS_CAP_OP,
    [IBS_BR_TARGET] = IBS_CAP_BR_TARGET,
    [IBS_FETCH_EXTD_CTL] = IBS_CAP_FETCH_EXTD,
    [IBS_OP_DATA4] = IBS_CAP_DATA4,
    [IBS_OP_CTL2] = CTL2_CAPS | IBS_CAP_STREAMING,
    [IBS_FETCH_CTL2] = CTL2_CAPS,
};

static bool has_model(CPUX86State *env)
{
    return env_archcpu(env)->ibs_caps;
}

void amd_pmu_cpuid(CPUX86State *env, uint32_t leaf, uint32_t *eax,
                   uint32_t *ecx)
{
    if (!has_model(env)) {
        return;
    }
    if (leaf == 0x80000001) {
        *ecx |= CPUID_EXT3_EXTAPIC | CPUID_EXT3_IBS | CPUID_EXT3_PERFCORE;
    } else if (leaf == 0x8000001b) {
        *eax = env_archcpu(env)->ibs_caps;
    }
}

static bool find_counter(CPUX86State *env, uint32_t msr, unsigned *index,
                         bool *is_control)
{
    if (msr - MSR_LEGACY_PERF_CTL < 2 * LEGACY_COUNTERS) {
        *index = msr % LEGACY_COUNTERS;
        *is_control = msr < MSR_LEGACY_PERF_CTR;
    } else if (msr - MSR_PERF_CTL < 2 * AMD_COUNTERS) {
        *index = (msr - MSR_PERF_CTL) / 2;
        *is_control = msr % 2 == 0;
    } else {
        return false;
    }
    return has_model(env);
}

static bool find_ibs_register(CPUX86State *env, uint32_t msr, IbsRegister *reg,
                              uintptr_t ra)
{
    if (msr - MSR_IBS_BASE >= IBS_REGISTERS) {
        return false;
    }
    *reg = msr - MSR_IBS_BASE;
    if (!(env_archcpu(env)->ibs_caps & register_caps[*reg])) {
        raise_exception_ra(env, EXCP0D_GPF, ra);
    }
    return true;
}

static uint64_t read_ibs(AmdPmu *pmu, IbsRegister reg)
{
    switch (reg) {
    case IBS_FETCH_CTL:
        return ibs_fetch_read_ctl(pmu);
    case IBS_OP_CTL:
        return ibs_op_read_ctl(pmu);
    case IBS_CTL:
        return pmu->cpu->ibs_lvt_valid ? IBS_CTL_LVT_VALID : 0;
    default:
        return pmu->ibs[reg];
    }
}

static bool write_ibs(AmdPmu *pmu, IbsRegister reg, uint64_t val)
{
    switch (reg) {
    case IBS_FETCH_CTL:
        return ibs_fetch_write_ctl(pmu, val);
    case IBS_FETCH_CTL2:
        return ibs_fetch_write_ctl2(pmu, val);
    case IBS_OP_CTL:
        return ibs_op_write_ctl(pmu, val);
    case IBS_OP_CTL2:
        return ibs_op_write_ctl2(pmu, val);
    case IBS_CTL:
        return false;
    default:
        pmu->ibs[reg] = val;
        return true;
    }
}

bool amd_pmu_rdmsr(CPUX86State *env, uint32_t msr, uint64_t *val, uintptr_t ra)
{
    IbsRegister reg;
    unsigned index;
    bool is_control;

    if (find_ibs_register(env, msr, &reg, ra)) {
        *val = read_ibs(amd_pmu_get(env), reg);
    } else if (find_counter(env, msr, &index, &is_control)) {
        const AmdCounter *counter = &amd_pmu_get(env)->counters[index];

        *val = is_control ? counter->control : counter->value;
    } else {
        return false;
    }
    return true;
}

bool amd_pmu_wrmsr(CPUX86State *env, uint32_t msr, uint64_t val, uintptr_t ra)
{
    IbsRegister reg;
    unsigned index;
    bool is_control, accepted = true;

    if (find_ibs_register(env, msr, &reg, ra)) {
        accepted = write_ibs(amd_pmu_get(env), reg, val);
    } else if (!find_counter(env, msr, &index, &is_control)) {
        return false;
    } else if (is_control) {
        accepted = amd_counter_write_control(amd_pmu_get(env), index, val);
    } else {
        amd_counter_write_value(amd_pmu_get(env), index, val);
    }
    if (!accepted) {
        raise_exception_ra(env, EXCP0D_GPF, ra);
    }
    amd_pmu_controls_changed(env->amd_pmu);
    return true;
}

bool amd_pmu_rdpmc(CPUX86State *env, uintptr_t ra)
{
    uint32_t index = env->regs[R_ECX];
    uint64_t value;

    if (!has_model(env)) {
        return false;
    }
    if (index >= AMD_COUNTERS) {
        raise_exception_ra(env, EXCP0D_GPF, ra);
    }
    value = amd_pmu_get(env)->counters[index].value;
    env->regs[R_EAX] = (uint32_t)value;
    env->regs[R_EDX] = value >> 32;
    return true;
}
