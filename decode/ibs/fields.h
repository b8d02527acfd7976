/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The fields of the IBS registers, and when each is valid. The hardware leaves
 * junk in a field that is not, so nothing else reads the registers' bits.
 *
 * A sample's conditions are its processor's traits plus what its own bits say.
 * A field is valid if the sample meets all the conditions that the field needs.
 */
#pragma once

#include "decode/ibs/registers.h"
#include "decode/recording/model.h"

/* Bits 0 to 19 of a set of conditions are the IBS_CAP_* bits. These traits have no CPUID bit. */
#define IBS_IS_ZEN           (1ULL << 20)
#define IBS_HAS_RESYNC       (1ULL << 21)
#define IBS_HAS_LOAD_BANKS   (1ULL << 22)
#define IBS_HAS_STORE_BANKS  (1ULL << 23)
#define IBS_HAS_FORWARDING   (1ULL << 24)
#define IBS_HAS_L2_DETAIL    (1ULL << 25)
#define IBS_HAS_MICROCODE    (1ULL << 26) /* Came with the fetch unit's L2Miss. */
#define IBS_HAS_NODES        (1ULL << 27)
#define IBS_HAS_HIT_STATE    (1ULL << 28)
#define IBS_HAS_L3_SOURCE    (1ULL << 29)
#define IBS_HAS_IC_MISS      (1ULL << 30)
#define IBS_HAS_L2_TLB_MISS  (1ULL << 31)
#define IBS_HAS_L2_TLB_SIZES (1ULL << 32)
#define IBS_FETCH_NEEDS_PHYS (1ULL << 33)
#define IBS_ERRATUM_484      (1ULL << 34)
#define IBS_ERRATUM_717      (1ULL << 35)
#define IBS_ERRATA_EARLY_ZEN3                                                                      \
    (1ULL << 36) /* 1197, 1293 and 1347; for 1238 see IBS_HAS_IC_MISS.                             \
                  */

enum ibs_field_index {
    FETCH_MAX_CNT,
    FETCH_CNT,
    FETCH_EN,
    FETCH_VAL,
    FETCH_RAND_EN,
    FETCH_L3_MISS_ONLY,
    FETCH_LAT,
    FETCH_COMP,
    FETCH_IC_MISS,
    FETCH_PHY_ADDR_VALID,
    FETCH_L1_TLB_PG_SZ,
    FETCH_L1_TLB_MISS,
    FETCH_L2_TLB_MISS,
    FETCH_L2_MISS,
    FETCH_OC_MISS,
    FETCH_L3_MISS,
    FETCH_ITLB_REFILL_LAT,
    FETCH_LIN_AD,
    FETCH_PHYS_AD,

    OP_MAX_CNT,
    OP_CUR_CNT,
    OP_EN,
    OP_VAL,
    OP_CNT_CTL,
    OP_L3_MISS_ONLY,
    OP_LD_LAT_THRSH,
    OP_LD_LAT_EN,
    OP_COMP_TO_RET_CTR,
    OP_TAG_TO_RET_CTR,
    OP_BRN_RESYNC,
    OP_MISP_RETURN,
    OP_RETURN,
    OP_BRN_TAKEN,
    OP_BRN_MISP,
    OP_BRN_RET,
    OP_RIP_INVALID,
    OP_BRN_FUSE,
    OP_MICROCODE,
    OP_DATA_SRC,
    OP_RMT_NODE,
    OP_CACHE_HIT_ST,
    OP_STRM_ST,
    OP_RMT_SOCKET,
    OP_LD_OP,
    OP_ST_OP,
    OP_DC_L1_TLB_MISS,
    OP_DC_L2_TLB_MISS,
    OP_DC_L1_TLB_HIT_2M,
    OP_DC_L1_TLB_HIT_1G,
    OP_DC_L2_TLB_HIT_2M,
    OP_DC_MISS,
    OP_DC_MIS_ACC,
    OP_LD_BNK_CON,
    OP_ST_BNK_CON,
    OP_ST_TO_LD_FWD,
    OP_ST_TO_LD_CAN,
    OP_DC_WC_MEM_ACC,
    OP_DC_UC_MEM_ACC,
    OP_DC_LOCKED_OP,
    OP_DC_MISS_NO_MAB_ALLOC,
    OP_DC_LIN_ADDR_VALID,
    OP_DC_PHY_ADDR_VALID,
    OP_DC_L2_TLB_HIT_1G,
    OP_L2_MISS,
    OP_SW_PF,
    OP_MEM_WIDTH,
    OP_DC_MISS_OPEN_MEM_REQS,
    OP_DC_MISS_LAT,
    OP_TLB_REFILL_LAT,
    OP_LD_RESYNC,
    OP_RIP,
    OP_DC_LIN_AD,
    OP_DC_PHYS_AD,
    OP_BR_TARGET,

    IBS_FIELD_COUNT,
};

/* Values of DataSrc. Which of them a processor has is in meaning.c. */
enum ibs_data_source {
    IBS_SOURCE_NONE = 0,
    IBS_SOURCE_L3 = 1,
    IBS_SOURCE_CACHE = 2,
    IBS_SOURCE_DRAM = 3,
    IBS_SOURCE_FAR_CACHE = 4,
    IBS_SOURCE_FAR_CCX = 5,
    IBS_SOURCE_SLOW_DIMM = 6,
    IBS_SOURCE_OTHER = 7,
    IBS_SOURCE_EXTENSION = 8,
    IBS_SOURCE_PEER_AGENT = 12,
};

enum ibs_field_role {
    IBS_CONTROL, /* Says how the unit was set up. */
    IBS_RESULT,
    IBS_LINEAR_ADDRESS,
    IBS_PHYSICAL_ADDRESS,
};

struct ibs_field {
    const char *name; /* AMD's. */
    enum ibs_field_role role;
    uint8_t position; /* Of its register in sample.ibs. */
    uint8_t shift, bits;
    uint64_t needs;
};

extern const struct ibs_field ibs_fields[IBS_FIELD_COUNT];

struct ibs_sample {
    enum event_kind unit;
    uint64_t conditions;
    uint64_t registers[IBS_OP_REGISTERS];
};

/* `is_ours` says that domprof's driver took the samples, and so worked around erratum 718. */
uint64_t ibs_traits(const struct processor *processor, bool is_ours);

/* `registers` has as many elements as the unit has registers. */
struct ibs_sample ibs_decode(uint64_t traits, enum event_kind unit, const uint64_t *registers);

/* False for the fields of the other unit too. */
bool ibs_is_valid(const struct ibs_sample *sample, enum ibs_field_index field);
/* 0 if the field is not valid. A field that is stored in pieces, or divided by 16, comes whole. */
uint64_t ibs_value(const struct ibs_sample *sample, enum ibs_field_index field);

/* The same two for loops over many samples. They serve only fields that are stored whole. */
static inline uint64_t ibs_field_bits(const struct ibs_field *field, uint64_t reg)
{
    return reg >> field->shift & UINT64_MAX >> (64 - field->bits);
}

static inline bool ibs_field_holds(const struct ibs_field *field, uint64_t conditions, uint64_t reg)
{
    /* Linux hides physical addresses from unprivileged users, and leaves their valid bits set. */
    return ((conditions & field->needs) == field->needs) &
           (field->role != IBS_PHYSICAL_ADDRESS || ibs_field_bits(field, reg) != 0);
}

/* Samples of equal signature have equal conditions, and equal valid flags. Never UINT64_MAX. */
static inline uint64_t ibs_op_signature(uint64_t data, uint64_t data2, uint64_t data3)
{
    /* Bits that are not valid hold anything, and would make most signatures new. */
    const uint64_t is_branch = data >> 37 & 1;
    const uint64_t has_source = data3 & (data3 >> 7 | data3 >> 14) & 1;
    const uint64_t memory_flags = (data2 & (0x300 | 0xff * has_source)) << 22 | (data3 & 0x3fffff);

    return (data & (0x1e3 | 0x1c * is_branch) << 32) |
           (memory_flags & -(uint64_t)((data3 & 3) != 0));
}

static inline uint64_t ibs_fetch_signature(uint64_t ctl, uint64_t linear)
{
    return ctl >> 50 << 1 | (linear == 0);
}
