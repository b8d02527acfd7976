/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Layouts are from AMD's Architecture Programmer's Manual, volume 2, section
 * 13.3. Differences between families, and errata, are as Linux and the AMD
 * Research IBS Toolkit apply them.
 */
#include "decode/ibs/fields.h"

#include "decode/recording/format.h"

#include <glib.h>
#include <string.h>

#define CAPABILITY_BITS 0xfffffU
#define PHYSICAL_BITS   52

/* The conditions that differ from sample to sample. */
#define IS_FETCH        (1ULL << 37)
#define IS_OP           (1ULL << 38)
#define SOUND_FETCH     (1ULL << 39)
#define FETCH_OUTCOME   (1ULL << 40)
#define COMPLETED       (1ULL << 41)
#define TRANSLATED      (1ULL << 42)
#define RIP_KNOWN       (1ULL << 43)
#define BRANCH          (1ULL << 44)
#define MEMORY          (1ULL << 45)
#define LOAD            (1ULL << 46)
#define STORE           (1ULL << 47)
#define CACHEABLE       (1ULL << 48)
#define DC_MISSED       (1ULL << 49)
#define OWN_MISS        (1ULL << 50) /* Erratum 1293 does not apply. */
#define MAB_KNOWN       (1ULL << 51)
#define LINEAR_KNOWN    (1ULL << 52)
#define PHYSICAL_KNOWN  (1ULL << 53)
#define TLB_KNOWN       (1ULL << 54)
#define PAGE_KNOWN      (1ULL << 55)
#define REFILL_KNOWN    (1ULL << 56)
#define SOURCE_KNOWN    (1ULL << 57)
#define SOURCE_NAMED    (1ULL << 58)
#define SOURCE_IS_CACHE (1ULL << 59)

#define FETCH_SETTING(name, shift, bits, needs)                                                    \
    {name, IBS_CONTROL, IBS_FETCH_CTL, shift, bits, IS_FETCH | (needs)}
#define FETCH_RESULT(name, shift, bits, needs)                                                     \
    {name, IBS_RESULT, IBS_FETCH_CTL, shift, bits, SOUND_FETCH | (needs)}
#define OP_SETTING(name, shift, bits, needs)                                                       \
    {name, IBS_CONTROL, IBS_OP_CTL, shift, bits, IS_OP | (needs)}
#define DATA(name, shift, bits, needs) {name, IBS_RESULT, IBS_OP_DATA, shift, bits, IS_OP | (needs)}
#define DATA2(name, shift, bits, needs) {name, IBS_RESULT, IBS_OP_DATA2, shift, bits, needs}
#define DATA3(name, shift, bits, needs)                                                            \
    {name, IBS_RESULT, IBS_OP_DATA3, shift, bits, MEMORY | (needs)}

const struct ibs_field ibs_fields[IBS_FIELD_COUNT] = {
    [FETCH_MAX_CNT] = FETCH_SETTING("MaxCnt", 0, 16, 0),
    [FETCH_CNT] = FETCH_SETTING("Cnt", 16, 16, 0),
    [FETCH_EN] = FETCH_SETTING("En", 48, 1, 0),
    [FETCH_VAL] = FETCH_SETTING("Val", 49, 1, 0),
    [FETCH_RAND_EN] = FETCH_SETTING("RandEn", 57, 1, 0),
    [FETCH_L3_MISS_ONLY] = FETCH_SETTING("L3MissOnly", 59, 1, IBS_CAP_ZEN4),
    [FETCH_LAT] = FETCH_RESULT("Lat", 32, 16, FETCH_OUTCOME),
    [FETCH_COMP] = FETCH_RESULT("Comp", 50, 1, 0),
    [FETCH_IC_MISS] = FETCH_RESULT("IcMiss", 51, 1, FETCH_OUTCOME | IBS_HAS_IC_MISS),
    [FETCH_PHY_ADDR_VALID] = FETCH_RESULT("PhyAddrValid", 52, 1, 0),
    [FETCH_L1_TLB_PG_SZ] = FETCH_RESULT("L1TlbPgSz", 53, 2, TRANSLATED),
    [FETCH_L1_TLB_MISS] = FETCH_RESULT("L1TlbMiss", 55, 1, FETCH_OUTCOME),
    [FETCH_L2_TLB_MISS] = FETCH_RESULT("L2TlbMiss", 56, 1, FETCH_OUTCOME),
    [FETCH_L2_MISS] = FETCH_RESULT("L2Miss", 58, 1, FETCH_OUTCOME | COMPLETED | IBS_HAS_MICROCODE),
    [FETCH_OC_MISS] = FETCH_RESULT("OcMiss", 60, 1, FETCH_OUTCOME | IBS_CAP_ZEN4),
    [FETCH_L3_MISS] = FETCH_RESULT("L3Miss", 61, 1, FETCH_OUTCOME | IBS_CAP_ZEN4),
    [FETCH_ITLB_REFILL_LAT] = {"ItlbRefillLat", IBS_RESULT, IBS_FETCH_EXTD_CTL, 0, 16,
                               FETCH_OUTCOME | IBS_CAP_FETCH_EXTD_CTL},
    [FETCH_LIN_AD] = {"IbsFetchLinAd", IBS_LINEAR_ADDRESS, IBS_FETCH_LINEAR, 0, 64, SOUND_FETCH},
    [FETCH_PHYS_AD] = {"IbsFetchPhysAd", IBS_PHYSICAL_ADDRESS, IBS_FETCH_PHYSICAL, 0, PHYSICAL_BITS,
                       TRANSLATED},

    [OP_MAX_CNT] = OP_SETTING("MaxCnt", 0, 16, 0),
    [OP_CUR_CNT] = OP_SETTING("CurCnt", 32, 27, IBS_CAP_OP_COUNTER),
    [OP_EN] = OP_SETTING("En", 17, 1, 0),
    [OP_VAL] = OP_SETTING("Val", 18, 1, 0),
    [OP_CNT_CTL] = OP_SETTING("CntCtl", 19, 1, IBS_CAP_COUNT_OPS),
    [OP_L3_MISS_ONLY] = OP_SETTING("L3MissOnly", 16, 1, IBS_CAP_ZEN4),
    [OP_LD_LAT_THRSH] = OP_SETTING("LdLatThrsh", 59, 4, IBS_CAP_LOAD_LATENCY),
    [OP_LD_LAT_EN] = OP_SETTING("LdLatEn", 63, 1, IBS_CAP_LOAD_LATENCY),

    [OP_COMP_TO_RET_CTR] = DATA("CompToRetCtr", 0, 16, 0),
    [OP_TAG_TO_RET_CTR] = DATA("TagToRetCtr", 16, 16, 0),
    [OP_BRN_RESYNC] = DATA("BrnResync", 32, 1, IBS_HAS_RESYNC),
    [OP_MISP_RETURN] = DATA("MispReturn", 33, 1, IBS_HAS_RESYNC),
    [OP_RETURN] = DATA("Return", 34, 1, BRANCH),
    [OP_BRN_TAKEN] = DATA("BrnTaken", 35, 1, BRANCH),
    [OP_BRN_MISP] = DATA("BrnMisp", 36, 1, BRANCH),
    [OP_BRN_RET] = DATA("BrnRet", 37, 1, 0),
    [OP_RIP_INVALID] = DATA("RipInvalid", 38, 1, IBS_CAP_RIP_INVALID),
    [OP_BRN_FUSE] = DATA("BrnFuse", 39, 1, IBS_CAP_BRANCH_FUSE),
    [OP_MICROCODE] = DATA("Microcode", 40, 1, IBS_HAS_MICROCODE),

    [OP_DATA_SRC] = DATA2("DataSrc", 0, 3, SOURCE_KNOWN),
    [OP_RMT_NODE] = DATA2("RmtNode", 4, 1, SOURCE_NAMED | IBS_HAS_NODES),
    [OP_CACHE_HIT_ST] = DATA2("CacheHitSt", 5, 1, SOURCE_IS_CACHE | IBS_HAS_HIT_STATE),
    [OP_STRM_ST] = DATA2("StrmSt", 8, 1, STORE | IBS_CAP_STREAM_AND_SOCKET),
    [OP_RMT_SOCKET] = DATA2("RmtSocket", 9, 1, SOURCE_NAMED | IBS_CAP_STREAM_AND_SOCKET),

    [OP_LD_OP] = {"LdOp", IBS_RESULT, IBS_OP_DATA3, 0, 1, IS_OP},
    [OP_ST_OP] = {"StOp", IBS_RESULT, IBS_OP_DATA3, 1, 1, IS_OP},
    [OP_DC_L1_TLB_MISS] = DATA3("DcL1TlbMiss", 2, 1, TLB_KNOWN),
    [OP_DC_L2_TLB_MISS] = DATA3("DcL2TlbMiss", 3, 1, TLB_KNOWN | IBS_HAS_L2_TLB_MISS),
    [OP_DC_L1_TLB_HIT_2M] = DATA3("DcL1TlbHit2M", 4, 1, PAGE_KNOWN),
    [OP_DC_L1_TLB_HIT_1G] = DATA3("DcL1TlbHit1G", 5, 1, PAGE_KNOWN),
    [OP_DC_L2_TLB_HIT_2M] = DATA3("DcL2TlbHit2M", 6, 1, IBS_HAS_L2_TLB_SIZES),
    [OP_DC_MISS] = DATA3("DcMiss", 7, 1, CACHEABLE),
    [OP_DC_MIS_ACC] = DATA3("DcMisAcc", 8, 1, 0),
    [OP_LD_BNK_CON] = DATA3("LdBnkCon", 9, 1, IBS_HAS_LOAD_BANKS),
    [OP_ST_BNK_CON] = DATA3("StBnkCon", 10, 1, IBS_HAS_STORE_BANKS),
    [OP_ST_TO_LD_FWD] = DATA3("StToLdFwd", 11, 1, LOAD | IBS_HAS_FORWARDING),
    [OP_ST_TO_LD_CAN] = DATA3("StToLdCan", 12, 1, LOAD | IBS_HAS_LOAD_BANKS),
    [OP_DC_WC_MEM_ACC] = DATA3("DcWcMemAcc", 13, 1, 0),
    [OP_DC_UC_MEM_ACC] = DATA3("DcUcMemAcc", 14, 1, 0),
    [OP_DC_LOCKED_OP] = DATA3("DcLockedOp", 15, 1, 0),
    [OP_DC_MISS_NO_MAB_ALLOC] = DATA3("DcMissNoMabAlloc", 16, 1, MAB_KNOWN),
    [OP_DC_LIN_ADDR_VALID] = DATA3("DcLinAddrValid", 17, 1, 0),
    [OP_DC_PHY_ADDR_VALID] = DATA3("DcPhyAddrValid", 18, 1, 0),
    [OP_DC_L2_TLB_HIT_1G] = DATA3("DcL2TlbHit1G", 19, 1, IBS_HAS_L2_TLB_SIZES),
    [OP_L2_MISS] = DATA3("L2Miss", 20, 1, IBS_HAS_L2_DETAIL | CACHEABLE | OWN_MISS),
    [OP_SW_PF] = DATA3("SwPf", 21, 1, IBS_HAS_L2_DETAIL),
    [OP_MEM_WIDTH] = DATA3("OpMemWidth", 22, 4, IBS_HAS_L2_DETAIL),
    [OP_DC_MISS_OPEN_MEM_REQS] = DATA3("OpDcMissOpenMemReqs", 26, 6, IBS_HAS_L2_DETAIL | OWN_MISS),
    [OP_DC_MISS_LAT] = DATA3("DcMissLat", 32, 16, LOAD | DC_MISSED),
    [OP_TLB_REFILL_LAT] = DATA3("TlbRefillLat", 48, 16, IBS_HAS_L2_DETAIL | REFILL_KNOWN),

    [OP_LD_RESYNC] = {"LdResync", IBS_RESULT, IBS_OP_DATA4, 0, 1, IS_OP | IBS_CAP_OP_DATA4},
    [OP_RIP] = {"IbsOpRip", IBS_LINEAR_ADDRESS, IBS_OP_RIP, 0, 64, RIP_KNOWN},
    [OP_DC_LIN_AD] = {"IbsDcLinAd", IBS_LINEAR_ADDRESS, IBS_OP_DC_LINEAR, 0, 64, LINEAR_KNOWN},
    [OP_DC_PHYS_AD] = {"IbsDcPhysAd", IBS_PHYSICAL_ADDRESS, IBS_OP_DC_PHYSICAL, 0, PHYSICAL_BITS,
                       PHYSICAL_KNOWN},
    [OP_BR_TARGET] = {"IbsBrTarget", IBS_LINEAR_ADDRESS, IBS_OP_BRANCH_TARGET, 0, 64,
                      BRANCH | IBS_CAP_BRANCH_TARGET},
};

#define USUAL_TRAITS                                                                               \
    (IBS_HAS_NODES | IBS_HAS_HIT_STATE | IBS_HAS_IC_MISS | IBS_HAS_L2_TLB_MISS |                   \
     IBS_HAS_L2_TLB_SIZES)
#define EARLY_TRAITS (IBS_HAS_RESYNC | IBS_HAS_FORWARDING)
#define NODE_TRAITS  (IBS_HAS_NODES | IBS_HAS_HIT_STATE)

/* Every row that covers a processor applies. The ends are 0xFFMM: family and model. */
static const struct {
    uint32_t first, last;
    uint64_t gains, losses;
} processor_rules[] = {
    {0x1000, 0x10ff, EARLY_TRAITS | IBS_HAS_LOAD_BANKS | IBS_HAS_STORE_BANKS | IBS_HAS_L3_SOURCE,
     0},
    {0x1200, 0x12ff, EARLY_TRAITS | IBS_HAS_LOAD_BANKS | IBS_HAS_STORE_BANKS, NODE_TRAITS},
    {0x1400, 0x14ff, EARLY_TRAITS | IBS_ERRATUM_484, NODE_TRAITS},
    {0x1500, 0x1501, IBS_ERRATUM_717, 0},
    {0x1500, 0x150f, EARLY_TRAITS | IBS_HAS_LOAD_BANKS | IBS_HAS_L3_SOURCE, 0},
    {0x1530, UINT32_MAX, IBS_HAS_L2_DETAIL, 0},
    {0x1560, 0x15ff, IBS_HAS_MICROCODE, 0},
    {0x1600, 0x16ff, IBS_HAS_FORWARDING, NODE_TRAITS},
    {0x1700, UINT32_MAX, IBS_IS_ZEN | IBS_HAS_MICROCODE, 0},
    {0x1900, 0x190f, IBS_ERRATA_EARLY_ZEN3, IBS_HAS_IC_MISS | IBS_HAS_HIT_STATE},
    {0x1920, 0x195f, 0, IBS_HAS_HIT_STATE},
    {0x1a50, 0x1a5f, IBS_FETCH_NEEDS_PHYS, 0},
    {0x1a80, 0x1aaf, IBS_FETCH_NEEDS_PHYS, 0},
    {0x1ac0, 0x1acf, IBS_FETCH_NEEDS_PHYS, 0},
    {0x1b00, UINT32_MAX, IBS_FETCH_NEEDS_PHYS, 0},
};

static uint64_t when(bool holds, uint64_t conditions)
{
    return holds ? conditions : 0;
}

uint64_t ibs_traits(const struct processor *processor, bool is_ours)
{
    const uint32_t id = MIN(processor->family, 0xffffU) << 8 | MIN(processor->model, 0xffU);
    const uint32_t caps = ibs_capabilities(processor->ibs_caps & CAPABILITY_BITS);
    uint64_t traits = caps | USUAL_TRAITS | when(caps & IBS_CAP_ZEN4, IBS_HAS_L3_SOURCE);

    for (size_t i = 0; i < G_N_ELEMENTS(processor_rules); i++) {
        if (id >= processor_rules[i].first && id <= processor_rules[i].last)
            traits = (traits | processor_rules[i].gains) & ~processor_rules[i].losses;
    }
    /* Erratum 718: these bits stick unless the driver clears them after each sample. */
    if (id >= 0x1500 && id <= 0x151f && !is_ours)
        traits &= ~(IBS_HAS_L2_TLB_MISS | IBS_HAS_L2_TLB_SIZES);
    return traits & ~when(caps & IBS_CAP_DTLB_PAGE_SIZE, IBS_HAS_L2_TLB_SIZES);
}

bool ibs_is_valid(const struct ibs_sample *sample, enum ibs_field_index field)
{
    return ibs_field_holds(&ibs_fields[field], sample->conditions,
                           sample->registers[ibs_fields[field].position]);
}

static uint64_t whole_value(const struct ibs_sample *sample, enum ibs_field_index field)
{
    const uint64_t reg = sample->registers[ibs_fields[field].position];
    const uint64_t bits = ibs_field_bits(&ibs_fields[field], reg);
    const uint64_t count_mask = sample->conditions & IBS_CAP_LONG_OP_PERIOD ? 0x7ffffff : 0xfffff;

    switch (field) {
    case FETCH_MAX_CNT:
    case FETCH_CNT:
        return ibs_fetch_period(bits);
    case OP_MAX_CNT:
        return ibs_op_period(reg) & count_mask;
    case OP_CUR_CNT:
        return bits & count_mask;
    case OP_DATA_SRC:
        return bits | when(sample->conditions & IBS_CAP_ZEN4, reg >> 3 & 0x18);
    default:
        return bits;
    }
}

uint64_t ibs_value(const struct ibs_sample *sample, enum ibs_field_index field)
{
    return ibs_is_valid(sample, field) ? whole_value(sample, field) : 0;
}

/* Each step may read the fields that the steps before it have made valid. */
static void meet(struct ibs_sample *sample, bool holds, uint64_t conditions)
{
    sample->conditions |= when(holds, conditions);
}

static bool has(const struct ibs_sample *sample, uint64_t condition)
{
    return sample->conditions & condition;
}

static void judge_fetch(struct ibs_sample *sample)
{
    /* Erratum 1197: after a deep sleep, a sample with address 0 means nothing. */
    if (has(sample, IBS_ERRATA_EARLY_ZEN3) && sample->registers[IBS_FETCH_LINEAR] == 0)
        return;
    meet(sample, true, SOUND_FETCH);
    meet(sample, ibs_value(sample, FETCH_COMP), COMPLETED);
    meet(sample, ibs_value(sample, FETCH_PHY_ADDR_VALID), TRANSLATED);
    meet(sample, has(sample, TRANSLATED) || !has(sample, IBS_FETCH_NEEDS_PHYS), FETCH_OUTCOME);
}

static void judge_addresses(struct ibs_sample *sample)
{
    const bool linear = ibs_value(sample, OP_DC_LIN_ADDR_VALID);
    const bool physical = ibs_value(sample, OP_DC_PHY_ADDR_VALID);

    meet(sample, linear, LINEAR_KNOWN);
    meet(sample, physical && (linear || !has(sample, IBS_CAP_ZEN4)), PHYSICAL_KNOWN);
    meet(sample, physical || !has(sample, IBS_CAP_DTLB_PAGE_SIZE), PAGE_KNOWN);
    meet(sample, linear && has(sample, PAGE_KNOWN), TLB_KNOWN);
    meet(sample, physical || !has(sample, IBS_CAP_ZEN4), REFILL_KNOWN);
}

static void judge_source(struct ibs_sample *sample)
{
    const uint64_t source = whole_value(sample, OP_DATA_SRC);
    const bool left_core = has(sample, DC_MISSED) &&
                           (ibs_value(sample, OP_L2_MISS) || !has(sample, IBS_HAS_L2_DETAIL));

    if (!has(sample, LOAD) || !has(sample, OWN_MISS) ||
        (has(sample, IBS_ERRATUM_484) && ibs_value(sample, OP_DC_WC_MEM_ACC)) ||
        !(has(sample, CACHEABLE) ? left_core : source == IBS_SOURCE_OTHER))
        return;
    meet(sample, true, SOURCE_KNOWN);
    meet(sample, source != IBS_SOURCE_NONE, SOURCE_NAMED);
    meet(sample,
         source == IBS_SOURCE_CACHE || (has(sample, IBS_CAP_ZEN4) &&
                                        (source == IBS_SOURCE_L3 || source == IBS_SOURCE_FAR_CCX)),
         SOURCE_IS_CACHE);
}

static void judge_op(struct ibs_sample *sample)
{
    meet(sample, !ibs_value(sample, OP_RIP_INVALID), RIP_KNOWN);
    meet(sample, ibs_value(sample, OP_BRN_RET), BRANCH);
    meet(sample, ibs_value(sample, OP_LD_OP), MEMORY | LOAD);
    meet(sample, ibs_value(sample, OP_ST_OP), MEMORY | STORE);
    if (!has(sample, MEMORY))
        return;
    meet(sample, !ibs_value(sample, OP_DC_UC_MEM_ACC), CACHEABLE);
    meet(sample, ibs_value(sample, OP_DC_MISS), DC_MISSED);
    meet(sample, has(sample, DC_MISSED) || !has(sample, IBS_ERRATUM_717), MAB_KNOWN);
    meet(sample,
         !has(sample, IBS_ERRATA_EARLY_ZEN3) ||
             !(ibs_value(sample, OP_SW_PF) || ibs_value(sample, OP_DC_MISS_NO_MAB_ALLOC)),
         OWN_MISS);
    judge_addresses(sample);
    judge_source(sample);
}

struct ibs_sample ibs_decode(uint64_t traits, enum event_kind unit, const uint64_t *registers)
{
    const bool is_op = unit == EVENT_IBS_OP;
    struct ibs_sample sample = {.unit = unit, .conditions = traits | (is_op ? IS_OP : IS_FETCH)};

    memcpy(sample.registers, registers, format_ibs_registers(unit) * sizeof(*registers));
    (is_op ? judge_op : judge_fetch)(&sample);
    return sample;
}
