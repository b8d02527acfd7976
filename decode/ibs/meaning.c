/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/ibs/meaning.h"

#include <glib.h>

/* What a valid field says by being zero, and by not being zero. */
static const struct {
    enum ibs_field_index field;
    uint64_t if_clear, if_set;
} field_facts[] = {
    {FETCH_LAT, FACT(TIMED), FACT(TIMED)},
    {FETCH_COMP, FACT(ABORTED), FACT(COMPLETED)},
    {FETCH_IC_MISS, 0, FACT(L1_KNOWN) | FACT(L1_MISS)},
    {FETCH_L1_TLB_MISS, 0, FACT(TLB_KNOWN) | FACT(TLB_L1_MISS)},
    {FETCH_L2_MISS, FACT(L2_KNOWN), FACT(L2_KNOWN) | FACT(L2_MISS)},
    {FETCH_OC_MISS, 0, FACT(OP_CACHE_MISS)},
    {FETCH_L3_MISS, 0, FACT(L3_MISS)},
    {FETCH_ITLB_REFILL_LAT, FACT(TLB_TIMED), FACT(TLB_TIMED)},

    {OP_BRN_RET, 0, FACT(BRANCH)},
    {OP_BRN_MISP, 0, FACT(MISPREDICTED)},
    {OP_BRN_TAKEN, 0, FACT(TAKEN)},
    {OP_RETURN, 0, FACT(RETURN)},
    {OP_BRN_RESYNC, 0, FACT(RESYNC)},
    {OP_BRN_FUSE, 0, FACT(FUSED)},
    {OP_MICROCODE, 0, FACT(MICROCODE)},
    {OP_LD_OP, 0, FACT(MEMORY) | FACT(LOAD)},
    {OP_ST_OP, 0, FACT(MEMORY) | FACT(STORE)},
    {OP_SW_PF, 0, FACT(PREFETCH)},
    {OP_STRM_ST, 0, FACT(STREAMING)},
    {OP_DC_MISS, FACT(L1_KNOWN) | FACT(L1_HIT), FACT(L1_KNOWN) | FACT(L1_MISS)},
    {OP_DC_MISS_LAT, FACT(TIMED), FACT(TIMED)},
    {OP_DC_L1_TLB_MISS, FACT(TLB_KNOWN) | FACT(TLB_L1_HIT), FACT(TLB_KNOWN) | FACT(TLB_L1_MISS)},
    {OP_TLB_REFILL_LAT, FACT(TLB_TIMED), FACT(TLB_TIMED)},
    {OP_DC_MIS_ACC, 0, FACT(MISALIGNED)},
    {OP_LD_BNK_CON, 0, FACT(LOAD_BANK_CONFLICT)},
    {OP_ST_BNK_CON, 0, FACT(STORE_BANK_CONFLICT)},
    {OP_ST_TO_LD_FWD, 0, FACT(FORWARDED)},
    {OP_ST_TO_LD_CAN, 0, FACT(FORWARD_CANCELLED)},
    {OP_DC_UC_MEM_ACC, 0, FACT(UNCACHEABLE)},
    {OP_DC_WC_MEM_ACC, 0, FACT(WRITE_COMBINING)},
    {OP_DC_LOCKED_OP, 0, FACT(LOCKED)},
    {OP_DC_MISS_NO_MAB_ALLOC, 0, FACT(JOINED_MISS)},
    {OP_DATA_SRC, FACT(SOURCE_KNOWN), FACT(SOURCE_KNOWN)},
    {OP_CACHE_HIT_ST, FACT(MODIFIED), FACT(OWNED)},
    {OP_RMT_SOCKET, 0, FACT(REMOTE_SOCKET)},
};

/* Other values of DataSrc are reserved. */
static const struct {
    enum ibs_data_source source;
    uint64_t needs, excludes; /* Traits. */
    uint64_t facts;
} source_facts[] = {
    {IBS_SOURCE_L3, IBS_HAS_L3_SOURCE, 0, FACT(FROM_L3)},
    {IBS_SOURCE_CACHE, 0, 0, FACT(FROM_PEER_CACHE)},
    {IBS_SOURCE_DRAM, 0, 0, FACT(FROM_DRAM)},
    {IBS_SOURCE_FAR_CACHE, IBS_IS_ZEN, IBS_CAP_ZEN4, FACT(FROM_REMOTE_CACHE)},
    {IBS_SOURCE_FAR_CCX, IBS_CAP_ZEN4, 0, FACT(FROM_REMOTE_CACHE)},
    {IBS_SOURCE_SLOW_DIMM, IBS_CAP_ZEN4, 0, FACT(FROM_NVDIMM)},
    {IBS_SOURCE_OTHER, 0, 0, FACT(FROM_IO)},
    {IBS_SOURCE_EXTENSION, IBS_CAP_ZEN4, 0, FACT(FROM_EXTENSION)},
    {IBS_SOURCE_PEER_AGENT, IBS_CAP_ZEN4, 0, FACT(FROM_PEER_AGENT)},
};

#define FROM_CACHE (FACT(FROM_L3) | FACT(FROM_PEER_CACHE) | FACT(FROM_REMOTE_CACHE))

/* The order is that of Linux's rules. */
static const struct ibs_choice memory_levels[] = {
    {"IO", FACT(FROM_IO)},
    {"uncached", FACT(UNCACHEABLE)},
    {"L1", FACT(MEMORY) | FACT(L1_HIT)},
    {"L2", FACT(MEMORY) | FACT(L2_HIT)},
    {"L3", FACT(FROM_L3)},
    {"peer-cache", FACT(FROM_PEER_CACHE)},
    {"remote-cache", FACT(FROM_REMOTE_CACHE)},
    {"remote-DRAM", FACT(FROM_DRAM) | FACT(REMOTE)},
    {"DRAM", FACT(FROM_DRAM)},
    {"NVDIMM", FACT(FROM_NVDIMM)},
    {"CXL", FACT(FROM_EXTENSION)},
    {"peer-agent", FACT(FROM_PEER_AGENT)},
    {"miss-buffer", FACT(JOINED_MISS)},
};

static const struct ibs_choice tlb_results[] = {
    {"L1", FACT(TLB_L1_HIT)},
    {"L2", FACT(TLB_L2_HIT)},
    {"miss", FACT(TLB_L2_MISS)},
};

static const struct ibs_choice page_sizes[] = {
    {"4K", FACT(PAGE_4K)},
    {"16K", FACT(PAGE_16K)},
    {"2M", FACT(PAGE_2M)},
    {"1G", FACT(PAGE_1G)},
};

const struct ibs_scale ibs_memory_levels = {G_N_ELEMENTS(memory_levels), memory_levels};
const struct ibs_scale ibs_tlb_results = {G_N_ELEMENTS(tlb_results), tlb_results};
const struct ibs_scale ibs_page_sizes = {G_N_ELEMENTS(page_sizes), page_sizes};

uint32_t ibs_classify(const struct ibs_scale *scale, uint64_t facts)
{
    for (uint32_t i = 0; i < scale->count; i++) {
        if ((facts & scale->choices[i].facts) == scale->choices[i].facts)
            return i + 1;
    }
    return 0;
}

static uint64_t by_flag(const struct ibs_sample *sample, enum ibs_field_index field,
                        uint64_t if_clear, uint64_t if_set)
{
    if (!ibs_is_valid(sample, field))
        return 0;
    return ibs_value(sample, field) ? if_set : if_clear;
}

static uint64_t fetch_facts(const struct ibs_sample *sample, uint64_t facts)
{
    /* Size 3 is a run of 4K pages in one entry. Erratum 1347 numbers the sizes differently. */
    static const uint64_t sizes[2][4] = {
        {FACT(PAGE_4K), FACT(PAGE_2M), FACT(PAGE_1G), FACT(PAGE_4K)},
        {FACT(PAGE_4K), FACT(PAGE_16K), FACT(PAGE_2M), FACT(PAGE_1G)},
    };
    const bool is_translated = ibs_value(sample, FETCH_PHY_ADDR_VALID);

    if (!(facts & (FACT(COMPLETED) | FACT(L1_MISS) | FACT(TLB_L1_MISS))) && !is_translated &&
        !ibs_value(sample, FETCH_L2_TLB_MISS))
        return ibs_is_valid(sample, FETCH_L1_TLB_MISS) ? FACT(KILLED) : 0;
    if (facts & FACT(COMPLETED))
        facts |= by_flag(sample, FETCH_IC_MISS, FACT(L1_KNOWN) | FACT(L1_HIT), 0);
    if (facts & FACT(TLB_L1_MISS))
        facts |= by_flag(sample, FETCH_L2_TLB_MISS, FACT(TLB_L2_HIT), FACT(TLB_L2_MISS));
    else if (is_translated)
        facts |= FACT(TLB_KNOWN) | FACT(TLB_L1_HIT);
    if (is_translated)
        facts |= sizes[(sample->conditions & IBS_ERRATA_EARLY_ZEN3) != 0]
                      [ibs_value(sample, FETCH_L1_TLB_PG_SZ)];
    return facts | FACT(ATTEMPTED);
}

/* Before Zen 5, only a TLB that hit tells the size. */
static uint64_t data_page_fact(const struct ibs_sample *sample, uint64_t facts)
{
    static const uint64_t sizes[4] = {FACT(PAGE_4K), FACT(PAGE_2M), FACT(PAGE_1G), 0};

    if (facts & FACT(TLB_L1_HIT) ||
        (sample->conditions & IBS_CAP_DTLB_PAGE_SIZE && ibs_is_valid(sample, OP_DC_L1_TLB_HIT_2M)))
        return sizes[ibs_value(sample, OP_DC_L1_TLB_HIT_2M) | ibs_value(sample, OP_DC_L1_TLB_HIT_1G)
                                                                  << 1];
    if (facts & FACT(TLB_L2_HIT) && ibs_is_valid(sample, OP_DC_L2_TLB_HIT_2M))
        return sizes[ibs_value(sample, OP_DC_L2_TLB_HIT_2M) | ibs_value(sample, OP_DC_L2_TLB_HIT_1G)
                                                                  << 1];
    return 0;
}

static uint64_t data_source_facts(const struct ibs_sample *sample)
{
    const uint64_t source = ibs_value(sample, OP_DATA_SRC);
    const uint64_t traits = sample->conditions;
    bool is_remote = ibs_value(sample, OP_RMT_NODE);
    uint64_t facts = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(source_facts); i++) {
        if (source == source_facts[i].source && !(traits & source_facts[i].excludes) &&
            (traits & source_facts[i].needs) == source_facts[i].needs)
            facts = source_facts[i].facts;
    }
    if (!facts)
        return 0;
    /* Zen has a source for caches in other nodes. Earlier families say it with RmtNode. */
    if (facts & FROM_CACHE && traits & IBS_IS_ZEN)
        is_remote = facts == FACT(FROM_REMOTE_CACHE);
    else if (facts & FROM_CACHE && is_remote)
        facts = FACT(FROM_REMOTE_CACHE);
    return facts | (is_remote ? FACT(REMOTE) : FACT(LOCAL));
}

static uint64_t op_facts(const struct ibs_sample *sample, uint64_t facts)
{
    if (facts & FACT(L1_MISS))
        facts |= by_flag(sample, OP_L2_MISS, FACT(L2_KNOWN) | FACT(L2_HIT),
                         FACT(L2_KNOWN) | FACT(L2_MISS));
    else if (facts & FACT(L1_HIT))
        facts |= FACT(L2_KNOWN);
    if (facts & FACT(LOAD) && facts & (FACT(L1_HIT) | FACT(L2_HIT)))
        facts |= FACT(SOURCE_KNOWN);
    if (facts & FACT(TLB_L1_MISS))
        facts |= by_flag(sample, OP_DC_L2_TLB_MISS, FACT(TLB_L2_HIT), FACT(TLB_L2_MISS));
    facts |= data_page_fact(sample, facts) | data_source_facts(sample);
    if (facts & FROM_CACHE || (facts & FACT(STORE) && facts & FACT(L1_MISS)))
        facts |= FACT(TRANSFER);
    return facts;
}

uint64_t ibs_facts(const struct ibs_sample *sample)
{
    uint64_t facts = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(field_facts); i++)
        facts |=
            by_flag(sample, field_facts[i].field, field_facts[i].if_clear, field_facts[i].if_set);
    return (sample->unit == EVENT_IBS_OP ? op_facts : fetch_facts)(sample, facts);
}

static uint64_t facts_of(uint64_t traits, enum event_kind unit, const uint64_t *registers)
{
    const struct ibs_sample sample = ibs_decode(traits, unit, registers);

    return ibs_facts(&sample);
}

/* Asks the decoder, so that no second list of what each processor has can go wrong. */
uint64_t ibs_possible_facts(uint64_t traits, enum event_kind unit)
{
    static const enum ibs_field_index miss[] = {OP_LD_OP, OP_DC_MISS, OP_L2_MISS,
                                                OP_DC_LIN_ADDR_VALID, OP_DC_PHY_ADDR_VALID};
    uint64_t registers[IBS_OP_REGISTERS] = {[IBS_FETCH_LINEAR] = 1, [IBS_OP_DATA] = UINT64_MAX};
    uint64_t miss_data3 = 0;
    uint64_t facts = 0;

    if (unit == EVENT_IBS_FETCH) {
        for (uint64_t flags = 0; flags < 1 << 12; flags++) {
            registers[IBS_FETCH_CTL] = flags << ibs_fields[FETCH_COMP].shift;
            facts |= facts_of(traits, unit, registers);
        }
        return facts;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(miss); i++)
        miss_data3 |= 1ULL << ibs_fields[miss[i]].shift;
    /* A load that missed, from every source; then that load with any two flags turned. */
    registers[IBS_OP_DATA3] = miss_data3;
    for (uint64_t data2 = 0; data2 < 1 << 10; data2++) {
        registers[IBS_OP_DATA2] = data2;
        facts |= facts_of(traits, unit, registers);
    }
    for (unsigned first = 0; first <= ibs_fields[OP_SW_PF].shift; first++) {
        for (unsigned second = 0; second <= first; second++) {
            registers[IBS_OP_DATA3] = miss_data3 ^ (1ULL << first | 1ULL << second);
            facts |= facts_of(traits, unit, registers);
        }
    }
    return facts;
}
