/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a sample's valid fields add up to, in the same terms for every processor.
 * A fact holds only if the fields behind it are valid, so a hit and a miss are
 * two facts, and a sample may have neither.
 */
#pragma once

#include "decode/ibs/fields.h"

#define FACT(name) (1ULL << FACT_##name)

enum ibs_fact {
    /* Of both units. */
    FACT_TIMED, /* Has a latency: a load that missed, or a fetch. */
    FACT_L1_KNOWN,
    FACT_L1_HIT,
    FACT_L1_MISS,
    FACT_L2_KNOWN,
    FACT_L2_HIT,
    FACT_L2_MISS,
    FACT_TLB_KNOWN,
    FACT_TLB_L1_HIT,
    FACT_TLB_L1_MISS,
    FACT_TLB_L2_HIT,
    FACT_TLB_L2_MISS,
    FACT_TLB_TIMED,
    FACT_PAGE_4K,
    FACT_PAGE_16K,
    FACT_PAGE_2M,
    FACT_PAGE_1G,

    /* Of fetches. One that was killed has no other fact. */
    FACT_KILLED,
    FACT_ATTEMPTED,
    FACT_COMPLETED,
    FACT_ABORTED,
    FACT_OP_CACHE_MISS,
    FACT_L3_MISS,

    /* Of ops. */
    FACT_BRANCH,
    FACT_MISPREDICTED,
    FACT_TAKEN,
    FACT_RETURN,
    FACT_RESYNC,
    FACT_FUSED,
    FACT_MICROCODE,
    FACT_MEMORY,
    FACT_LOAD,
    FACT_STORE,
    FACT_PREFETCH,
    FACT_STREAMING,
    FACT_MISALIGNED,
    FACT_LOAD_BANK_CONFLICT,
    FACT_STORE_BANK_CONFLICT,
    FACT_FORWARDED,
    FACT_FORWARD_CANCELLED,
    FACT_UNCACHEABLE,
    FACT_WRITE_COMBINING,
    FACT_LOCKED,
    FACT_JOINED_MISS,
    FACT_SOURCE_KNOWN, /* A load of which it is known whether it left the core, and for where. */
    FACT_LOCAL,
    FACT_REMOTE,
    FACT_REMOTE_SOCKET,
    FACT_FROM_L3,
    FACT_FROM_PEER_CACHE,
    FACT_FROM_REMOTE_CACHE,
    FACT_FROM_DRAM,
    FACT_FROM_NVDIMM,
    FACT_FROM_IO,
    FACT_FROM_EXTENSION,
    FACT_FROM_PEER_AGENT,
    FACT_MODIFIED,
    FACT_OWNED,
    FACT_TRANSFER, /* A load from a cache outside the core, or a store that missed. */
    FACT_COUNT,
};

static_assert(FACT_COUNT <= 64, "a set of facts is a uint64_t");

/* A way to class samples. Value 0 is "not known", and value n is choices[n - 1]. */
struct ibs_scale {
    uint32_t count;
    const struct ibs_choice {
        const char *name;
        uint64_t facts; /* The first choice whose facts all hold applies. */
    } *choices;
};

extern const struct ibs_scale ibs_memory_levels, ibs_tlb_results, ibs_page_sizes;

uint64_t ibs_facts(const struct ibs_sample *sample);
uint32_t ibs_classify(const struct ibs_scale *scale, uint64_t facts);

/* The facts that a processor's unit is able to report. */
uint64_t ibs_possible_facts(uint64_t traits, enum event_kind unit);
