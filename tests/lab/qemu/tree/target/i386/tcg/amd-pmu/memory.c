/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * AMD IBS and counters: caches and TLBs.  Sizes and latencies are made up.
 *
 * A line in a CPU's L1D or L2 counts only while the directory lists that CPU
 * as a holder, so a write takes it from the others without touching their
 * tags.  CPUs share the directory and L3, and look into each other's state,
 * without a lock: a race costs one wrong hit or miss.
 */

#include "qemu/osdep.h"
#include "qemu/units.h"
#include "model.h"
#include "exec/exec-all.h"
#include "exec/cpu_ldst.h"

#define LINE_BITS 6
#define WAYS      4
#define SETS(bytes) (((bytes) >> LINE_BITS) / WAYS)

#define L1_SETS     SETS(32 * KiB)
#define L2_SETS     SETS(256 * KiB)
#define L3_SETS     SETS(2 * MiB)
#define L1_TLB_SETS (64 / WAYS)
#define L2_TLB_SETS (1024 / WAYS)

#define L2_TLB_CYCLES    7
#define PAGE_WALK_CYCLES 40

/* Further CPUs share a bit, and addresses 8 GiB apart an entry. */
#define HOLDERS         14
#define MODIFIED        BIT(HOLDERS)
#define TRADED          BIT(HOLDERS + 1)    /* Came modified from a peer. */
#define DIRECTORY_LINES (8 * GiB >> LINE_BITS)

#define RECENT_STORES 16
#define RECENT_INSNS  64

/* Tags, the most recently used first.  0 is an empty way. */
typedef struct Set {
    uint32_t tags[WAYS];
} Set;

typedef struct Tlb {
    Set l1[L1_TLB_SETS], l2[L2_TLB_SETS];
} Tlb;

typedef struct Store {
    uint32_t line, retired;
} Store;

struct AmdMemory {
    const AmdPmu *pmu;
    uint16_t holder_bit;
    Store stores[RECENT_STORES];
    Tlb itlb, dtlb;
    Set l1i[L1_SETS], l1d[L1_SETS], l2[L2_SETS];
};

static AmdMemory *holders[HOLDERS];
static Set l3[L3_SETS];
static uint16_t directory[DIRECTORY_LINES];

AmdMemory *amd_memory_new(const AmdPmu *pmu)
{
    unsigned cpu_index = CPU(pmu->cpu)->cpu_index;
    AmdMemory *memory = g_new0(AmdMemory, 1);

    memory->pmu = pmu;
    memory->holder_bit = BIT(cpu_index % HOLDERS);
    qatomic_store_release(&holders[cpu_index % HOLDERS], memory);
    return memory;
}

/* Makes @tag the set's newest, and returns whether it was there. */
static inline bool touch(Set *set, uint32_t tag)
{
    uint32_t moved = tag;

    for (int way = 0; way < WAYS; way++) {
        uint32_t old = qatomic_read(&set->tags[way]);

        qatomic_set(&set->tags[way], moved);
        if (old == tag) {
            return true;
        }
        moved = old;
    }
    return false;
}

static bool holds(const Set *set, uint32_t tag)
{
    for (int way = 0; way < WAYS; way++) {
        if (qatomic_read(&set->tags[way]) == tag) {
            return true;
        }
    }
    return false;
}

/* QEMU's own TLB has the machine address, after any nested paging. */
static inline CPUTLBEntryFull *find_page(CPUX86State *env, uint64_t linear,
                                         MMUAccessType type, int mmu_idx,
                                         bool *io)
{
    CPUTLBEntry *entry = tlb_entry(env, mmu_idx, linear);
    target_ulong tag = type == MMU_INST_FETCH ? entry->addr_code
                                              : entry->addr_read;
    CPUTLBEntryFull *full;
    int error_code;
    void *host;

    if (likely(tlb_hit(tag, linear))) {
        *io = tag & TLB_MMIO;
        return &env_tlb(env)->d[mmu_idx].fulltlb[tlb_index(env, mmu_idx,
                                                           linear)];
    }
    /* A failed probe sets error_code, which an exception may be using. */
    error_code = env->error_code;
    *io = probe_access_full(env, linear, type, mmu_idx, true, &host, &full, 0) &
          TLB_MMIO;
    env->error_code = error_code;
    return full;
}

/* Returns whether the access goes on to the caches. */
static inline bool translate(AmdPmu *pmu, Tlb *tlb, AmdAccess *access,
                             MMUAccessType type, int mmu_idx)
{
    bool io;
    CPUTLBEntryFull *full = find_page(&pmu->cpu->env, access->linear, type,
                                      mmu_idx, &io);
    uint64_t page;
    uint32_t tag;

    if (!full) {
        return false;
    }
    access->translated = true;
    access->physical = (full->phys_addr & TARGET_PAGE_MASK) |
                       (access->linear & ~TARGET_PAGE_MASK);
    access->page_size = (full->lg_page_size >= 21) + (full->lg_page_size >= 30);

    /* With the frame in the tag, a changed mapping misses without a flush. */
    page = access->linear >> full->lg_page_size;
    tag = (page * 0x9e3779b1 + (access->physical >> full->lg_page_size)) << 1;
    if (!touch(&tlb->l1[page % L1_TLB_SETS], tag | 1)) {
        access->l1_tlb_miss = true;
        access->l2_tlb_miss = !touch(&tlb->l2[page % L2_TLB_SETS], tag | 1);
        access->tlb_cycles = access->l2_tlb_miss ? PAGE_WALK_CYCLES
                                                 : L2_TLB_CYCLES;
    }
    if (io) {
        access->source = AMD_SOURCE_IO;
    }
    return !io;
}

static void set_latency(AmdPmu *pmu, AmdAccess *access)
{
    static const unsigned least_cycles[] = {
        [AMD_SOURCE_L2] = 12,
        [AMD_SOURCE_L3] = 44,
        [AMD_SOURCE_PEER_MODIFIED] = 140,
        [AMD_SOURCE_DRAM] = 280,
        [AMD_SOURCE_IO] = 600,
    };
    unsigned cycles = least_cycles[access->source];

    if (cycles) {
        access->miss_cycles = cycles + amd_random_below(pmu, cycles / 4);
        /* A tail, for percentiles and the latency filters to find. */
        if (access->source == AMD_SOURCE_DRAM && amd_one_in(pmu, 32)) {
            access->miss_cycles += amd_random_below(pmu, 2048);
        }
    }
}

/* Brings a line into @l1 and the levels behind it, and says where it was. */
static inline AmdSource fill(AmdMemory *memory, Set *l1, uint32_t line,
                             bool own_copy_valid)
{
    if (touch(&l1[line % L1_SETS], line + 1) && own_copy_valid) {
        return AMD_SOURCE_L1;
    }
    if (touch(&memory->l2[line % L2_SETS], line + 1) && own_copy_valid) {
        return AMD_SOURCE_L2;
    }
    return touch(&l3[line % L3_SETS], line + 1) ? AMD_SOURCE_L3
                                                : AMD_SOURCE_DRAM;
}

static bool writer_still_holds(uint16_t state, uint32_t line)
{
    AmdMemory *peer = qatomic_load_acquire(&holders[ctz32(state)]);

    return holds(&peer->l1d[line % L1_SETS], line + 1) ||
           holds(&peer->l2[line % L2_SETS], line + 1);
}

/*
 * A busy host runs CPUs in turns of milliseconds, so lines would hardly ever
 * change hands.  A running peer whose last few instructions wrote a line is
 * therefore taken to be writing it still.
 */
static bool peer_is_writing(const AmdMemory *memory, uint32_t line)
{
    for (int i = 0; i < HOLDERS; i++) {
        const AmdMemory *peer = qatomic_load_acquire(&holders[i]);

        if (peer && peer != memory) {
            const Store *store = &peer->stores[line % RECENT_STORES];
            const CPUState *cs = &peer->pmu->cpu->parent_obj;

            if (store->line == line && !cs->halted &&
                (cs->tcg_cflags & CF_AMD_PMU) &&
                (uint32_t)peer->pmu->retired - store->retired < RECENT_INSNS) {
                return true;
            }
        }
    }
    return false;
}

static AmdSource data_source(AmdPmu *pmu, uint32_t line, bool store)
{
    AmdMemory *memory = pmu->memory;
    uint16_t *entry = &directory[line % DIRECTORY_LINES];
    uint16_t state = qatomic_read(entry), wanted = state;
    bool held = state & memory->holder_bit;
    AmdSource source = fill(memory, memory->l1d, line, held);

    if (store) {
        memory->stores[line % RECENT_STORES] = (Store) { line, pmu->retired };
        wanted = (state & TRADED) | memory->holder_bit | MODIFIED;
    } else if (!held) {
        wanted = (state & ~MODIFIED) | memory->holder_bit;
    }
    if (!held && (state & MODIFIED) && writer_still_holds(state, line)) {
        source = AMD_SOURCE_PEER_MODIFIED;
        wanted |= TRADED;
    } else if ((state & TRADED) && peer_is_writing(memory, line) &&
               amd_one_in(pmu, 2)) {
        source = AMD_SOURCE_PEER_MODIFIED;
    }
    if (wanted != state) {
        qatomic_set(entry, wanted);
    }
    return source;
}

void amd_memory_data(AmdPmu *pmu, AmdAccess *access, int mmu_idx)
{
    if (translate(pmu, &pmu->memory->dtlb, access, MMU_DATA_LOAD, mmu_idx)) {
        access->source = data_source(pmu, access->physical >> LINE_BITS,
                                     access->store);
        if (access->source == AMD_SOURCE_DRAM) {
            pmu->miss_line = access->physical >> LINE_BITS;
            pmu->miss_retired = pmu->retired;
        }
    }
    set_latency(pmu, access);
}

void amd_memory_fetch(AmdPmu *pmu, AmdAccess *access, int mmu_idx)
{
    AmdMemory *memory = pmu->memory;

    if (translate(pmu, &memory->itlb, access, MMU_INST_FETCH, mmu_idx)) {
        access->source = fill(memory, memory->l1i,
                              access->physical >> LINE_BITS, true);
    }
    set_latency(pmu, access);
}
