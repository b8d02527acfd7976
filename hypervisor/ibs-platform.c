/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds IBS, and routes its interrupt through the APIC's extended LVT. */
#include <xen/pci.h>

#include <asm/apic.h>
#include <asm/cpufeature.h>
#include <asm/msr.h>
#include <asm/processor.h>

#include <domprof-ibs.h>

#include "ibs.h"

#define MSR_IBS_CTL       0xc001103aU
#define IBS_CTL_LVT_INDEX 0x00fU
#define IBS_CTL_LVT_VALID 0x100U

#define APIC_EXTENDED_FEATURES 0x400U
#define APIC_EXTENDED_LVT(n)   (0x500U + 0x10U * (n))
#define LVT_DELIVERY_PENDING   0x1000U

/* Family 10h has IbsCtl in function 3 of each node's northbridge. */
#define NORTHBRIDGE_FIRST_SLOT 0x18U
#define NORTHBRIDGE_SLOTS      8U
#define NORTHBRIDGE_ID         0x12031022U
#define NORTHBRIDGE_IBS_CTL    0x1ccU

struct ibs_processor ibs_processor;

static unsigned int lvt_count(void)
{
    return apic_read(APIC_EXTENDED_FEATURES) >> 16 & 0xff;
}

/* This CPU's LVT register for IBS, or 0. */
static unsigned int lvt_register(void)
{
    uint64_t ctl;

    if ( rdmsr_safe(MSR_IBS_CTL, ctl) || !(ctl & IBS_CTL_LVT_VALID) ||
         (ctl & IBS_CTL_LVT_INDEX) >= lvt_count() )
        return 0;

    return APIC_EXTENDED_LVT(ctl & IBS_CTL_LVT_INDEX);
}

/* Its firmware leaves the choice to us. Entry 0 is for machine checks. */
static void assign_lvt_on_family_10h(void)
{
    unsigned int index = 1;

    while ( index < lvt_count() &&
            !(apic_read(APIC_EXTENDED_LVT(index)) & APIC_LVT_MASKED) )
        index++;
    if ( index >= lvt_count() )
        return;

    for ( unsigned int node = 0; node < NORTHBRIDGE_SLOTS; node++ )
    {
        const pci_sbdf_t sbdf =
            PCI_SBDF(0, 0, NORTHBRIDGE_FIRST_SLOT + node, 3);

        if ( pci_conf_read32(sbdf, PCI_VENDOR_ID) == NORTHBRIDGE_ID )
            pci_conf_write32(sbdf, NORTHBRIDGE_IBS_CTL,
                             IBS_CTL_LVT_VALID | index);
    }
}

int ibs_platform_probe(void)
{
    const struct cpuinfo_x86 *cpu = &boot_cpu_data;
    const uint32_t needed =
        cpufeat_mask(X86_FEATURE_IBS) | cpufeat_mask(X86_FEATURE_EXTAPIC);

    if ( !(cpu->x86_vendor & (X86_VENDOR_AMD | X86_VENDOR_HYGON)) ||
         (cpuid_ecx(0x80000001) & needed) != needed )
        return -EOPNOTSUPP;

    ibs_processor = (struct ibs_processor){
        .family = cpu->x86,
        .model = cpu->x86_model,
        .caps = ibs_capabilities(cpu->extended_cpuid_level >= IBS_CPUID_LEAF
                                     ? cpuid_eax(IBS_CPUID_LEAF)
                                     : 0),
    };

    if ( !lvt_register() && cpu->x86 == 0x10 )
        assign_lvt_on_family_10h();

    return lvt_register() ? 0 : DOMPROF_REFUSED_IBS_OFF;
}

int ibs_platform_route(void)
{
    const unsigned int reg = lvt_register();
    uint32_t lvt;

    if ( !reg )
        return DOMPROF_REFUSED_IBS_OFF;

    /* Machine-check thresholds use the same table. */
    lvt = apic_read(reg) & ~LVT_DELIVERY_PENDING;
    if ( !(lvt & APIC_LVT_MASKED) && lvt != APIC_DM_NMI )
        return DOMPROF_REFUSED_LVT_IN_USE;

    apic_write(reg, APIC_DM_NMI);

    return 0;
}

void ibs_platform_unroute(void)
{
    const unsigned int reg = lvt_register();

    if ( reg )
        apic_write(reg, APIC_LVT_MASKED);
}
