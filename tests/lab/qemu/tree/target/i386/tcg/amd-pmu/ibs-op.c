/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The IBS op unit: APM volume 2, section 13.3. */

#include "qemu/osdep.h"
#include "model.h"

FIELD(CTL, MAX_CNT, 0, 16)
FIELD(CTL, L3_MISS_ONLY, 16, 1)
FIELD(CTL, EN, 17, 1)
FIELD(CTL, VAL, 18, 1)
FIELD(CTL, COUNT_OPS, 19, 1)
FIELD(CTL, MAX_CNT_EXT, 20, 7)
FIELD(CTL, CUR_CNT, 32, 27)
FIELD(CTL, LATENCY, 59, 4)
FIELD(CTL, LATENCY_EN, 63, 1)

FIELD(CTL2, DISABLE, 0, 1)
FIELD(CTL2, DROP_LOW, 1, 1)
FIELD(CTL2, DROP_HIGH, 2, 1)
FIELD(CTL2, STREAMING_ONLY, 3, 1)

FIELD(DATA, COMP_TO_RET, 0, 16)
FIELD(DATA, TAG_TO_RET, 16, 16)
FIELD(DATA, RETURN, 34, 1)
FIELD(DATA, TAKEN, 35, 1)
FIELD(DATA, MISPREDICTED, 36, 1)
FIELD(DATA, BRANCH, 37, 1)
FIELD(DATA, RIP_INVALID, 38, 1)

FIELD(DATA2, SOURCE, 0, 3)
FIELD(DATA2, REMOTE_NODE, 4, 1)
FIELD(DATA2, OWNED, 5, 1)
FIELD(DATA2, SOURCE_HIGH, 6, 2)
FIELD(DATA2, STREAMING, 8, 1)

enum { SOURCE_CCX = 1, SOURCE_NODE = 2, SOURCE_DRAM = 3, SOURCE_OTHER = 7 };

FIELD(DATA3, LOAD, 0, 1)
FIELD(DATA3, STORE, 1, 1)
FIELD(DATA3, L1_TLB_MISS, 2, 1)
FIELD(DATA3, L2_TLB_MISS, 3, 1)
FIELD(DATA3, PAGE_SIZE, 4, 2)   /* Before Zen 5: L1 TLB hit in 2M, in 1G. */
FIELD(DATA3, L2_TLB_2M, 6, 1)
FIELD(DATA3, DC_MISS, 7, 1)
FIELD(DATA3, MISALIGNED, 8, 1)
FIELD(DATA3, UNCACHEABLE, 14, 1)
FIELD(DATA3, LOCKED, 15, 1)
FIELD(DATA3, NO_MAB_ALLOC, 16, 1)
FIELD(DATA3, LIN_VALID, 17, 1)
FIELD(DATA3, PHYS_VALID, 18, 1)
FIELD(DATA3, L2_TLB_1G, 19, 1)
FIELD(DATA3, L2_MISS, 20, 1)
FIELD(DATA3, PREFETCH, 21, 1)
FIELD(DATA3, WIDTH, 22, 4)
FIELD(DATA3, OPEN_REQUESTS, 26, 6)
FIELD(DATA3, MISS_LATENCY, 32, 16)
FIELD(DATA3, TLB_LATENCY, 48, 16)
#define DATA3_MISS (R_DATA3_DC_MISS_MASK | R_DATA3_L2_MISS_MASK | \
                    R_DATA3_MISS_LATENCY_MASK)
#define DATA3_TLB  (R_DATA3_L1_TLB_MISS_MASK | R_DATA3_L2_TLB_MISS_MASK | \
                    R_DATA3_PAGE_SIZE_MASK | R_DATA3_TLB_LATENCY_MASK)

#define COUNT_MASK         MAKE_64BIT_MASK(0, R_CTL_CUR_CNT_LENGTH)
#define LINE_BYTES         64
#define PIPELINE_CYCLES    8
#define MISS_SHADOW_INSNS  8
#define RIP_INVALID_ONE_IN 256

static uint32_t period(uint64_t ctl)
{
    return FIELD_EX64(ctl, CTL, MAX_CNT) << 4 | (ctl & R_CTL_MAX_CNT_EXT_MASK);
}

bool ibs_op_enabled(const AmdPmu *pmu)
{
    return FIELD_EX64(pmu->ibs[IBS_OP_CTL], CTL, EN) &&
           !FIELD_EX64(pmu->ibs[IBS_OP_CTL2], CTL2, DISABLE);
}

/* A CurCnt above MaxCnt goes all the way round before the next tag. */
static void set_ctl(AmdPmu *pmu, uint64_t ctl)
{
    pmu->ibs[IBS_OP_CTL] = ctl;
    pmu->op_running = ibs_op_enabled(pmu) && !FIELD_EX64(ctl, CTL, VAL) &&
                      period(ctl);
    pmu->op_counts_ops = FIELD_EX64(ctl, CTL, COUNT_OPS);
    pmu->op_left = (period(ctl) - FIELD_EX64(ctl, CTL, CUR_CNT)) & COUNT_MASK;
}

uint64_t ibs_op_read_ctl(AmdPmu *pmu)
{
    uint64_t ctl = pmu->ibs[IBS_OP_CTL];

    return FIELD_DP64(ctl, CTL, CUR_CNT, period(ctl) - pmu->op_left);
}

bool ibs_op_write_ctl(AmdPmu *pmu, uint64_t val)
{
    uint64_t reserved =
        MAKE_64BIT_MASK(27, 5) |
        (pmu->caps & IBS_CAP_ZEN4 ? 0 : R_CTL_L3_MISS_ONLY_MASK) |
        (pmu->caps & IBS_CAP_LOAD_LATENCY
         ? 0 : R_CTL_LATENCY_MASK | R_CTL_LATENCY_EN_MASK);

    if (val & reserved) {
        return false;
    }
    set_ctl(pmu, val);
    return true;
}

bool ibs_op_write_ctl2(AmdPmu *pmu, uint64_t val)
{
    uint64_t defined =
        (pmu->caps & IBS_CAP_DISABLE ? R_CTL2_DISABLE_MASK : 0) |
        (pmu->caps & IBS_CAP_STREAMING ? R_CTL2_STREAMING_ONLY_MASK : 0) |
        (pmu->caps & IBS_CAP_BIT63_FILTER
         ? R_CTL2_DROP_HIGH_MASK | R_CTL2_DROP_LOW_MASK : 0);

    if (val & ~defined) {
        return false;
    }
    pmu->ibs[IBS_OP_CTL2] = val;
    set_ctl(pmu, ibs_op_read_ctl(pmu));
    return true;
}

static bool is_kind(const AmdOp *op, AmdInsnKind kind)
{
    return FIELD_EX32(op->info, AMD_INSN, KIND) == kind;
}

static bool filtered_out(const AmdPmu *pmu, const AmdOp *op)
{
    uint64_t ctl = pmu->ibs[IBS_OP_CTL], ctl2 = pmu->ibs[IBS_OP_CTL2];
    unsigned threshold = (FIELD_EX64(ctl, CTL, LATENCY) + 1) * 128;

    if (FIELD_EX64(ctl, CTL, L3_MISS_ONLY) &&
        !(op->accessed && op->access.source == AMD_SOURCE_DRAM)) {
        return true;
    }
    if (FIELD_EX64(ctl, CTL, LATENCY_EN) &&
        !(op->accessed && op->access.load &&
          op->access.miss_cycles > threshold)) {
        return true;
    }
    if (FIELD_EX64(ctl2, CTL2, STREAMING_ONLY) &&
        !is_kind(op, AMD_INSN_STREAMING_STORE)) {
        return true;
    }
    return ctl2 & (op->pc >> 63 ? R_CTL2_DROP_HIGH_MASK : R_CTL2_DROP_LOW_MASK);
}

static uint64_t junk_linear(AmdPmu *pmu)
{
    return sextract64(amd_random(pmu), 0, 48);
}

static void record_flow(AmdPmu *pmu, const AmdOp *op)
{
    unsigned waited = 1 + amd_random_below(pmu, 8);
    uint64_t data = FIELD_DP64(0, DATA, COMP_TO_RET, waited);

    data = FIELD_DP64(data, DATA, TAG_TO_RET,
                      PIPELINE_CYCLES + op->cycles + waited);
    if (op->branch) {
        data |= R_DATA_BRANCH_MASK;
        data = FIELD_DP64(data, DATA, RETURN, is_kind(op, AMD_INSN_RET));
        data = FIELD_DP64(data, DATA, TAKEN, op->taken);
        data = FIELD_DP64(data, DATA, MISPREDICTED, op->mispredicted);
        pmu->ibs[IBS_BR_TARGET] = op->next_pc;
    } else {
        data = amd_junk(pmu, data, R_DATA_RETURN_MASK | R_DATA_TAKEN_MASK |
                                   R_DATA_MISPREDICTED_MASK);
        pmu->ibs[IBS_BR_TARGET] = junk_linear(pmu);
    }
    pmu->ibs[IBS_OP_RIP] = op->pc;
    if (amd_one_in(pmu, RIP_INVALID_ONE_IN)) {
        data |= R_DATA_RIP_INVALID_MASK;
        pmu->ibs[IBS_OP_RIP] = junk_linear(pmu);
    }
    pmu->ibs[IBS_OP_DATA] = data;
}

static uint64_t junk_data2(AmdPmu *pmu)
{
    return amd_junk(pmu, 0, R_DATA2_SOURCE_MASK | R_DATA2_REMOTE_NODE_MASK |
                    R_DATA2_OWNED_MASK |
                    (pmu->caps & IBS_CAP_ZEN4 ? R_DATA2_SOURCE_HIGH_MASK : 0));
}

static uint64_t data2_of(AmdPmu *pmu, const AmdAccess *access)
{
    uint64_t data2 = pmu->caps & IBS_CAP_ZEN4 ? SOURCE_CCX : SOURCE_NODE;

    if (!access->load || access->source <= AMD_SOURCE_L2) {
        return junk_data2(pmu);
    }
    if (access->source >= AMD_SOURCE_DRAM) {
        data2 = access->source == AMD_SOURCE_IO ? SOURCE_OTHER : SOURCE_DRAM;
    } else if (!pmu->hit_state_invalid) {
        return FIELD_DP64(data2, DATA2, OWNED, access->source == AMD_SOURCE_L3);
    }
    return amd_junk(pmu, data2, R_DATA2_OWNED_MASK);
}

static uint64_t tlb_bits(AmdPmu *pmu, const AmdAccess *access)
{
    uint64_t bits = R_DATA3_PHYS_VALID_MASK;

    if (!access->translated) {
        return pmu->caps & IBS_CAP_PAGE_SIZE
               ? amd_junk(pmu, 0, DATA3_TLB)
               : R_DATA3_L1_TLB_MISS_MASK | R_DATA3_L2_TLB_MISS_MASK;
    }
    bits = FIELD_DP64(bits, DATA3, L1_TLB_MISS, access->l1_tlb_miss);
    bits = FIELD_DP64(bits, DATA3, L2_TLB_MISS, access->l2_tlb_miss);
    bits = FIELD_DP64(bits, DATA3, TLB_LATENCY, access->tlb_cycles);
    if ((pmu->caps & IBS_CAP_PAGE_SIZE) || !access->l1_tlb_miss) {
        bits = FIELD_DP64(bits, DATA3, PAGE_SIZE, access->page_size);
    } else if (!access->l2_tlb_miss) {
        bits = FIELD_DP64(bits, DATA3, L2_TLB_2M, access->page_size == 1);
        bits = FIELD_DP64(bits, DATA3, L2_TLB_1G, access->page_size == 2);
    }
    return bits;
}

static uint64_t cache_bits(AmdPmu *pmu, const AmdAccess *access)
{
    bool missed = access->source > AMD_SOURCE_L1;
    bool l2_missed = access->source > AMD_SOURCE_L2;
    uint64_t bits = FIELD_DP64(0, DATA3, DC_MISS, missed);

    if (access->source == AMD_SOURCE_IO) {
        return amd_junk(pmu, R_DATA3_UNCACHEABLE_MASK, DATA3_MISS);
    }
    bits = FIELD_DP64(bits, DATA3, L2_MISS, l2_missed);
    bits = FIELD_DP64(bits, DATA3, OPEN_REQUESTS, l2_missed);
    return missed && access->load
           ? FIELD_DP64(bits, DATA3, MISS_LATENCY, access->miss_cycles)
           : amd_junk(pmu, bits, R_DATA3_MISS_LATENCY_MASK);
}

/* Some hits just behind a miss to DRAM find the line still on its way. */
static bool joins_miss(AmdPmu *pmu, const AmdAccess *access)
{
    return access->translated && access->source == AMD_SOURCE_L1 &&
           access->physical / LINE_BYTES == pmu->miss_line &&
           pmu->retired - pmu->miss_retired < MISS_SHADOW_INSNS &&
           amd_one_in(pmu, 4);
}

static void record_access(AmdPmu *pmu, const AmdOp *op)
{
    const AmdAccess *access = &op->access;
    unsigned lg_width = FIELD_EX32(op->info, AMD_INSN, LG_WIDTH);
    uint64_t data2 = data2_of(pmu, access);
    uint64_t data3 = R_DATA3_LIN_VALID_MASK | tlb_bits(pmu, access) |
                     cache_bits(pmu, access);

    data3 = FIELD_DP64(data3, DATA3, LOAD, access->load);
    data3 = FIELD_DP64(data3, DATA3, STORE, access->store);
    data3 = FIELD_DP64(data3, DATA3, WIDTH, lg_width + 1);
    data3 = FIELD_DP64(data3, DATA3, PREFETCH, is_kind(op, AMD_INSN_PREFETCH));
    data3 = FIELD_DP64(data3, DATA3, LOCKED,
                       FIELD_EX32(op->info, AMD_INSN, LOCKED));
    data3 = FIELD_DP64(data3, DATA3, MISALIGNED,
                       access->linear % LINE_BYTES + BIT(lg_width) >
                       LINE_BYTES);
    if (joins_miss(pmu, access)) {
        data3 |= R_DATA3_DC_MISS_MASK | R_DATA3_L2_MISS_MASK |
                 R_DATA3_NO_MAB_ALLOC_MASK;
        data3 = FIELD_DP64(data3, DATA3, MISS_LATENCY, PIPELINE_CYCLES);
        data2 = 0;
    }
    if (pmu->zen3_errata &&                                     /* 1293 */
        data3 & (R_DATA3_PREFETCH_MASK | R_DATA3_NO_MAB_ALLOC_MASK)) {
        data3 = amd_junk(pmu, data3,
                         R_DATA3_L2_MISS_MASK | R_DATA3_OPEN_REQUESTS_MASK);
        data2 = junk_data2(pmu);
    }
    if (pmu->caps & IBS_CAP_STREAMING) {
        data2 = FIELD_DP64(data2, DATA2, STREAMING,
                           is_kind(op, AMD_INSN_STREAMING_STORE));
    }
    pmu->ibs[IBS_OP_DATA2] = data2;
    pmu->ibs[IBS_OP_DATA3] = data3;
    pmu->ibs[IBS_DC_LIN_AD] = access->linear;
    if (access->translated) {
        pmu->ibs[IBS_DC_PHYS_AD] = access->physical;
    }
}

/* The data addresses keep those of an earlier sample. */
static void record_no_access(AmdPmu *pmu)
{
    pmu->ibs[IBS_OP_DATA2] = junk_data2(pmu);
    pmu->ibs[IBS_OP_DATA3] =
        amd_junk(pmu, 0, DATA3_MISS | DATA3_TLB | R_DATA3_WIDTH_MASK |
                 (pmu->caps & IBS_CAP_ZEN4 ? R_DATA3_PHYS_VALID_MASK : 0));
}

void ibs_op_tag(AmdPmu *pmu, const AmdOp *op)
{
    uint64_t ctl = pmu->ibs[IBS_OP_CTL];

    if (filtered_out(pmu, op)) {
        uint32_t restart = amd_random_below(pmu, MIN(128, period(ctl)));

        set_ctl(pmu, FIELD_DP64(ctl, CTL, CUR_CNT, restart));
        return;
    }
    record_flow(pmu, op);
    if (op->accessed) {
        record_access(pmu, op);
    } else {
        record_no_access(pmu);
    }
    /* CurCnt is now junk, and not only in its low seven bits. */
    ctl = FIELD_DP64(ctl, CTL, CUR_CNT, amd_random_below(pmu, 1024));
    set_ctl(pmu, ctl | R_CTL_VAL_MASK);
    amd_pmu_signal(pmu, AMD_LINE_IBS);
}
