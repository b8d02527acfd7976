/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The IBS fetch unit: APM volume 2, section 13.3. */

#include "qemu/osdep.h"
#include "model.h"

FIELD(CTL, MAX_CNT, 0, 16)
FIELD(CTL, CNT, 16, 16)
FIELD(CTL, LATENCY, 32, 16)
FIELD(CTL, EN, 48, 1)
FIELD(CTL, VAL, 49, 1)
FIELD(CTL, COMPLETE, 50, 1)
FIELD(CTL, IC_MISS, 51, 1)
FIELD(CTL, PHYS_VALID, 52, 1)
FIELD(CTL, PAGE_SIZE, 53, 2)
FIELD(CTL, L1_TLB_MISS, 55, 1)
FIELD(CTL, L2_TLB_MISS, 56, 1)
FIELD(CTL, RAND_EN, 57, 1)
FIELD(CTL, L2_MISS, 58, 1)
FIELD(CTL, L3_MISS_ONLY, 59, 1)
FIELD(CTL, OC_MISS, 60, 1)
FIELD(CTL, L3_MISS, 61, 1)
#define CTL_SETTINGS (R_CTL_MAX_CNT_MASK | R_CTL_EN_MASK | \
                      R_CTL_RAND_EN_MASK | R_CTL_L3_MISS_ONLY_MASK)
#define CTL_MISSES   (R_CTL_IC_MISS_MASK | R_CTL_L1_TLB_MISS_MASK | \
                      R_CTL_L2_TLB_MISS_MASK | R_CTL_L2_MISS_MASK | \
                      R_CTL_OC_MISS_MASK | R_CTL_L3_MISS_MASK)

FIELD(CTL2, DISABLE, 0, 1)
FIELD(CTL2, LATENCY, 1, 4)
FIELD(CTL2, DROP_HIGH, 5, 1)
FIELD(CTL2, DROP_LOW, 6, 1)

#define COUNT_MASK     0xfffff
#define HIT_CYCLES     4
#define KILLED_ONE_IN  16
#define ABORTED_ONE_IN 16

static uint64_t defined_bits(const AmdPmu *pmu)
{
    return MAKE_64BIT_MASK(0, pmu->caps & IBS_CAP_ZEN4 ? 62 : 59);
}

bool ibs_fetch_enabled(const AmdPmu *pmu)
{
    return FIELD_EX64(pmu->ibs[IBS_FETCH_CTL], CTL, EN) &&
           !FIELD_EX64(pmu->ibs[IBS_FETCH_CTL2], CTL2, DISABLE);
}

static void update_running(AmdPmu *pmu)
{
    uint64_t ctl = pmu->ibs[IBS_FETCH_CTL];

    pmu->fetch_running = ibs_fetch_enabled(pmu) && !FIELD_EX64(ctl, CTL, VAL) &&
                         FIELD_EX64(ctl, CTL, MAX_CNT);
}

static void load_count(AmdPmu *pmu, uint32_t sixteens)
{
    pmu->fetch_count = sixteens << 4;
    if (FIELD_EX64(pmu->ibs[IBS_FETCH_CTL], CTL, RAND_EN)) {
        pmu->fetch_count |= amd_random_below(pmu, 16);
    }
}

uint64_t ibs_fetch_read_ctl(AmdPmu *pmu)
{
    return FIELD_DP64(pmu->ibs[IBS_FETCH_CTL], CTL, CNT, pmu->fetch_count >> 4);
}

bool ibs_fetch_write_ctl(AmdPmu *pmu, uint64_t val)
{
    bool en_rises = val & ~pmu->ibs[IBS_FETCH_CTL] & R_CTL_EN_MASK;

    if (val & ~defined_bits(pmu)) {
        return false;
    }
    pmu->ibs[IBS_FETCH_CTL] = val;
    /* A counter left at MaxCnt goes all the way round before the next tag. */
    if (en_rises || !pmu->fetch_needs_en_edge) {
        load_count(pmu, FIELD_EX64(val, CTL, CNT));
    }
    update_running(pmu);
    return true;
}

bool ibs_fetch_write_ctl2(AmdPmu *pmu, uint64_t val)
{
    uint64_t defined =
        (pmu->caps & IBS_CAP_DISABLE ? R_CTL2_DISABLE_MASK : 0) |
        (pmu->caps & IBS_CAP_FETCH_LATENCY ? R_CTL2_LATENCY_MASK : 0) |
        (pmu->caps & IBS_CAP_BIT63_FILTER
         ? R_CTL2_DROP_HIGH_MASK | R_CTL2_DROP_LOW_MASK : 0);

    if (val & ~defined) {
        return false;
    }
    pmu->ibs[IBS_FETCH_CTL2] = val;
    update_running(pmu);
    return true;
}

/* The status bits of a fetch that got as far as a physical address. */
static uint64_t attempted_status(AmdPmu *pmu, const AmdAccess *fetch)
{
    /* Erratum 1347 puts 16K pages at 1. */
    unsigned page_size = fetch->page_size +
                         (pmu->zen3_errata && fetch->page_size);
    bool ic_miss = fetch->source > AMD_SOURCE_L1;
    uint64_t status = R_CTL_PHYS_VALID_MASK;

    status = FIELD_DP64(status, CTL, PAGE_SIZE, page_size);
    status = FIELD_DP64(status, CTL, L1_TLB_MISS, fetch->l1_tlb_miss);
    status = FIELD_DP64(status, CTL, L2_TLB_MISS, fetch->l2_tlb_miss);
    status = FIELD_DP64(status, CTL, IC_MISS, ic_miss);
    status = FIELD_DP64(status, CTL, OC_MISS, ic_miss);
    status = FIELD_DP64(status, CTL, L2_MISS, fetch->source > AMD_SOURCE_L2);
    status = FIELD_DP64(status, CTL, L3_MISS, fetch->source >= AMD_SOURCE_DRAM);
    status = FIELD_DP64(status, CTL, LATENCY,
                        HIT_CYCLES + fetch->miss_cycles + fetch->tlb_cycles);
    if (amd_one_in(pmu, ABORTED_ONE_IN)) {
        return amd_junk(pmu, status, R_CTL_L2_MISS_MASK);
    }
    return status | R_CTL_COMPLETE_MASK;
}

static bool filtered_out(const AmdPmu *pmu, uint64_t status, uint64_t linear)
{
    uint64_t ctl2 = pmu->ibs[IBS_FETCH_CTL2];

    if (FIELD_EX64(pmu->ibs[IBS_FETCH_CTL], CTL, L3_MISS_ONLY) &&
        !FIELD_EX64(status, CTL, L3_MISS)) {
        return true;
    }
    return FIELD_EX64(status, CTL, LATENCY) <
           FIELD_EX64(ctl2, CTL2, LATENCY) * 128 ||
           ctl2 & (linear >> 63 ? R_CTL2_DROP_HIGH_MASK : R_CTL2_DROP_LOW_MASK);
}

static void tag(AmdPmu *pmu, const AmdAccess *fetch)
{
    bool killed = !fetch->translated || amd_one_in(pmu, KILLED_ONE_IN);
    uint64_t status = killed ? FIELD_DP64(0, CTL, LATENCY, 1)
                             : attempted_status(pmu, fetch);

    if (filtered_out(pmu, status, fetch->linear)) {
        load_count(pmu, 0);
        return;
    }
    pmu->ibs[IBS_FETCH_LIN_AD] = fetch->linear;
    pmu->ibs[IBS_FETCH_EXTD_CTL] = killed ? 0 : fetch->tlb_cycles;
    if (!killed) {
        pmu->ibs[IBS_FETCH_PHYS_AD] = fetch->physical;
    } else if (pmu->untranslated_fetch_void) {
        status = amd_junk(pmu, status, R_CTL_PAGE_SIZE_MASK |
                                       R_CTL_LATENCY_MASK | CTL_MISSES);
        pmu->ibs[IBS_FETCH_EXTD_CTL] = amd_junk(pmu, 0, 0xffff);
    } else {
        status = amd_junk(pmu, status,
                          R_CTL_PAGE_SIZE_MASK | R_CTL_L2_MISS_MASK);
    }
    if (pmu->zen3_errata) {
        status = amd_junk(pmu, status, R_CTL_IC_MISS_MASK);     /* 1238 */
        if (pmu->was_halted && amd_one_in(pmu, 4)) {            /* 1197 */
            pmu->ibs[IBS_FETCH_LIN_AD] = 0;
        }
    }
    pmu->was_halted = false;
    pmu->ibs[IBS_FETCH_CTL] = (pmu->ibs[IBS_FETCH_CTL] & CTL_SETTINGS) |
                              (status & defined_bits(pmu)) | R_CTL_VAL_MASK;
    update_running(pmu);
    amd_pmu_signal(pmu, AMD_LINE_IBS);
}

void ibs_fetch_count(AmdPmu *pmu, const AmdAccess *fetch)
{
    uint32_t period = FIELD_EX64(pmu->ibs[IBS_FETCH_CTL], CTL, MAX_CNT) << 4;

    pmu->fetch_count = (pmu->fetch_count + 1) & COUNT_MASK;
    if (unlikely(pmu->fetch_count == period)) {
        tag(pmu, fetch);
    }
}
