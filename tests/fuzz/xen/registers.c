/* SPDX-License-Identifier: GPL-2.0-or-later */
/* AMD's counters, IBS and x2APIC, as far as to abort where the processor would raise #GP. */
#include <domprof-ibs.h>

#include "host.h"

#define COUNTER_ENABLE  (1UL << 22)
#define FETCH_ENABLE    (1UL << 48)
#define OP_ENABLE       (1UL << 17)
#define IBS_LVT_IS_1    0x101U
#define MSR_APIC_EXTRAS 0x840U
#define EXTENDED_LVTS   4U
#define LVT_BITS        0x117ffU

struct cpuinfo_x86 boot_cpu_data;

static struct registers {
    uint64_t counters[12], ibs[16], extended_lvts[EXTENDED_LVTS];
    uint64_t counter_lvt, self_ipi, apic_extras;
} cpus[NR_CPUS];

void registers_boot(bool intel)
{
    boot_cpu_data = intel ? (struct cpuinfo_x86){X86_VENDOR_INTEL, 6, 0x8f, 0x80000008}
                          : (struct cpuinfo_x86){X86_VENDOR_AMD, 0x1a, 2, 0x80000028};
    cpus[0] = (struct registers){
        .ibs[MSR_IBS_CTL - MSR_IBS_FETCH_CTL] = IBS_LVT_IS_1,
        .extended_lvts = {APIC_LVT_MASKED, APIC_LVT_MASKED, APIC_LVT_MASKED, APIC_LVT_MASKED},
        .counter_lvt = APIC_LVT_MASKED,
        .apic_extras = EXTENDED_LVTS << 16,
    };
    cpus[1] = cpus[0];
}

void registers_shut_down(void)
{
    for (const struct registers *cpu = cpus; cpu < cpus + NR_CPUS; cpu++) {
        for (unsigned int i = 0; i < G_N_ELEMENTS(cpu->counters); i++)
            g_assert(cpu->counters[i] == 0);
        g_assert(cpu->ibs[0] == 0 && cpu->ibs[MSR_IBS_OP_CTL - MSR_IBS_FETCH_CTL] == 0);
        g_assert(cpu->counter_lvt == APIC_LVT_MASKED);
        for (unsigned int i = 0; i < EXTENDED_LVTS; i++)
            g_assert(cpu->extended_lvts[i] == APIC_LVT_MASKED);
    }
}

uint64_t *registers_find(unsigned int msr)
{
    struct registers *cpu = &cpus[smp_processor_id()];

    g_assert(!cpu_has_vmx);
    if (msr - MSR_AMD_FAM15H_EVNTSEL0 < G_N_ELEMENTS(cpu->counters))
        return &cpu->counters[msr - MSR_AMD_FAM15H_EVNTSEL0];
    if (msr - MSR_IBS_FETCH_CTL < G_N_ELEMENTS(cpu->ibs))
        return &cpu->ibs[msr - MSR_IBS_FETCH_CTL];
    if (msr - (MSR_IBS_LVT - 1) < EXTENDED_LVTS)
        return &cpu->extended_lvts[msr - (MSR_IBS_LVT - 1)];

    g_assert(msr == MSR_COUNTER_LVT || msr == MSR_SELF_IPI || msr == MSR_APIC_EXTRAS);
    return msr == MSR_COUNTER_LVT ? &cpu->counter_lvt
           : msr == MSR_SELF_IPI  ? &cpu->self_ipi
                                  : &cpu->apic_extras;
}

uint64_t read_msr_or_fault(unsigned int msr)
{
    g_assert(msr != MSR_SELF_IPI);
    return *registers_find(msr);
}

void wrmsrl(unsigned int msr, uint64_t value)
{
    g_assert(msr != MSR_APIC_EXTRAS && msr != MSR_IBS_CTL);
    g_assert(msr - MSR_X2APIC_FIRST > 0xff || !(value & ~(uint64_t)LVT_BITS));
    g_assert(msr != MSR_SELF_IPI || value <= UINT8_MAX);
    *registers_find(msr) = value;
}

void registers_fire(uint64_t ip)
{
    struct registers *cpu = &cpus[smp_processor_id()];
    uint64_t *fetch = cpu->ibs, *op = &cpu->ibs[MSR_IBS_OP_CTL - MSR_IBS_FETCH_CTL];

    for (unsigned int i = 0; i < G_N_ELEMENTS(cpu->counters); i += 2)
        if (cpu->counters[i] & COUNTER_ENABLE)
            cpu->counters[i + 1] = 0;

    /* In each unit, the valid bit follows the enable bit, and the address the control register. */
    fetch[0] |= (fetch[0] & FETCH_ENABLE) << 1;
    op[0] |= (op[0] & OP_ENABLE) << 1;
    fetch[1] = op[1] = ip;
}

uint32_t cpuid_eax(uint32_t leaf)
{
    g_assert(leaf == IBS_CPUID_LEAF && !cpu_has_vmx);
    return 2 * IBS_CAP_FETCH_LATENCY - 1;
}

uint32_t cpuid_ecx(G_GNUC_UNUSED uint32_t leaf)
{
    return cpu_has_vmx ? 0 : UINT32_MAX;
}
