/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * AMD IBS and counters: the state of one CPU's model.  Only that CPU's thread
 * touches it, except where memory.c says otherwise.
 */
#ifndef AMD_PMU_MODEL_H
#define AMD_PMU_MODEL_H

#include "cpu.h"
#include "hooks.h"

/* CPUID Fn8000_001B EAX */
#define IBS_CAP_FETCH         BIT(1)
#define IBS_CAP_OP            BIT(2)
#define IBS_CAP_BR_TARGET     BIT(5)
#define IBS_CAP_FETCH_EXTD    BIT(9)
#define IBS_CAP_DATA4         BIT(10)
#define IBS_CAP_ZEN4          BIT(11)
#define IBS_CAP_LOAD_LATENCY  BIT(12)
#define IBS_CAP_DISABLE       BIT(13)
#define IBS_CAP_FETCH_LATENCY BIT(14)
#define IBS_CAP_BIT63_FILTER  BIT(15)
#define IBS_CAP_STREAMING     BIT(16)
#define IBS_CAP_PAGE_SIZE     BIT(19)

#define MSR_IBS_BASE 0xc0011030

/* In the order of their MSR numbers. */
typedef enum IbsRegister {
    IBS_FETCH_CTL,
    IBS_FETCH_LIN_AD,
    IBS_FETCH_PHYS_AD,
    IBS_OP_CTL,
    IBS_OP_RIP,
    IBS_OP_DATA,
    IBS_OP_DATA2,
    IBS_OP_DATA3,
    IBS_DC_LIN_AD,
    IBS_DC_PHYS_AD,
    IBS_CTL,
    IBS_BR_TARGET,
    IBS_FETCH_EXTD_CTL,
    IBS_OP_DATA4,
    IBS_OP_CTL2,
    IBS_FETCH_CTL2,
    IBS_REGISTERS
} IbsRegister;

/* Where an access found its line, nearest first. */
typedef enum AmdSource {
    AMD_SOURCE_L1,
    AMD_SOURCE_L2,
    AMD_SOURCE_L3,
    AMD_SOURCE_PEER_MODIFIED,
    AMD_SOURCE_DRAM,
    AMD_SOURCE_IO,
} AmdSource;

typedef struct AmdAccess {
    uint64_t linear;
    uint64_t physical;
    bool load, store;       /* Neither for a fetch. */
    bool translated;        /* Otherwise nothing below is known. */
    bool l1_tlb_miss, l2_tlb_miss;
    uint8_t page_size;      /* 0 is 4K, 1 is 2M, 2 is 1G. */
    AmdSource source;
    unsigned miss_cycles, tlb_cycles;
} AmdAccess;

/* An instruction that retires.  Each is one op. */
typedef struct AmdOp {
    uint64_t pc, next_pc;
    uint32_t info;          /* AMD_INSN fields */
    unsigned cycles;
    bool branch, taken, mispredicted;
    bool accessed;
    AmdAccess access;
} AmdOp;

typedef enum AmdEvent {
    AMD_EVENT_CYCLES,
    AMD_EVENT_INSTRUCTIONS,
    AMD_EVENT_BRANCHES,
    AMD_EVENT_MISPREDICTS,
    AMD_EVENT_L1D_MISSES,
    AMD_EVENT_L2_MISSES,
    AMD_EVENTS
} AmdEvent;

#define AMD_COUNTERS 6

typedef struct AmdCounter {
    uint64_t control, value;
    AmdEvent event;         /* AMD_EVENTS if the model lacks it. */
    bool watchdog_period;
    uint8_t modes;          /* A bit for each AMD_INSN MODE that it counts. */
} AmdCounter;

typedef enum AmdLine { AMD_LINE_IBS, AMD_LINE_COUNTERS, AMD_LINES } AmdLine;

/* An interrupt on its way to the core. */
typedef struct AmdSignal {
    bool pending;
    unsigned skid_insns;
    uint32_t lvt;
} AmdSignal;

typedef struct AmdMemory AmdMemory;
typedef struct AmdPredictor AmdPredictor;

typedef struct AmdPmu {
    X86CPU *cpu;
    uint64_t random;

    /* The instruction under way. */
    bool in_flight;
    uint32_t info;
    uint64_t pc;
    unsigned fetch_cycles;

    uint64_t fetch_block;   /* 0 after a jump, else the last block's end. */
    uint64_t retired;
    uint64_t miss_retired, miss_line;
    bool was_halted;

    bool needs_attention;   /* A signal is pending, or nothing is enabled. */
    unsigned idle_insns;
    AmdSignal signals[AMD_LINES];

    uint32_t caps;
    bool op_running, fetch_running;
    bool op_counts_ops;
    uint32_t op_left;       /* Until the next tag, while op_running. */
    uint32_t fetch_count;
    uint64_t ibs[IBS_REGISTERS];

    bool fetch_needs_en_edge;
    bool zen3_errata;       /* 1197, 1238, 1293 and 1347 */
    bool hit_state_invalid;
    bool untranslated_fetch_void;

    /* A bit for each counter that follows instructions, or else the TSC. */
    unsigned counting, timed;
    int64_t polled_ticks;
    QEMUTimer *poll_timer;
    AmdCounter counters[AMD_COUNTERS];

    AmdMemory *memory;
    AmdPredictor *predictor;
} AmdPmu;

/* Marsaglia's xorshift, scrambled by a multiplication. */
static inline uint64_t amd_random(AmdPmu *pmu)
{
    pmu->random ^= pmu->random >> 12;
    pmu->random ^= pmu->random << 25;
    pmu->random ^= pmu->random >> 27;
    return pmu->random * 0x2545f4914f6cdd1dull;
}

static inline uint32_t amd_random_below(AmdPmu *pmu, uint32_t limit)
{
    return (amd_random(pmu) >> 32) * limit >> 32;
}

static inline bool amd_one_in(AmdPmu *pmu, uint32_t n)
{
    return amd_random_below(pmu, n) == 0;
}

/* Returns @value with junk in the bits of @mask. */
static inline uint64_t amd_junk(AmdPmu *pmu, uint64_t value, uint64_t mask)
{
    return (value & ~mask) | (amd_random(pmu) & mask);
}

/* core.c */
AmdPmu *amd_pmu_get(CPUX86State *env);
void amd_pmu_controls_changed(AmdPmu *pmu);
void amd_pmu_signal(AmdPmu *pmu, AmdLine line);

/* memory.c: these complete an access whose first fields the caller has set. */
AmdMemory *amd_memory_new(const AmdPmu *pmu);
void amd_memory_data(AmdPmu *pmu, AmdAccess *access, int mmu_idx);
void amd_memory_fetch(AmdPmu *pmu, AmdAccess *access, int mmu_idx);

/* branch.c */
AmdPredictor *amd_predictor_new(void);
void amd_predictor_resolve(AmdPredictor *predictor, AmdOp *op);

/* ibs-op.c and ibs-fetch.c: a write returns false for reserved bits. */
uint64_t ibs_op_read_ctl(AmdPmu *pmu);
bool ibs_op_write_ctl(AmdPmu *pmu, uint64_t val);
bool ibs_op_write_ctl2(AmdPmu *pmu, uint64_t val);
bool ibs_op_enabled(const AmdPmu *pmu);
void ibs_op_tag(AmdPmu *pmu, const AmdOp *op);

uint64_t ibs_fetch_read_ctl(AmdPmu *pmu);
bool ibs_fetch_write_ctl(AmdPmu *pmu, uint64_t val);
bool ibs_fetch_write_ctl2(AmdPmu *pmu, uint64_t val);
bool ibs_fetch_enabled(const AmdPmu *pmu);
void ibs_fetch_count(AmdPmu *pmu, const AmdAccess *fetch);

/* counters.c */
bool amd_counter_write_control(AmdPmu *pmu, unsigned index, uint64_t val);
void amd_counter_write_value(AmdPmu *pmu, unsigned index, uint64_t val);
void amd_counters_count(AmdPmu *pmu, const AmdOp *op);

#endif
