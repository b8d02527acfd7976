/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The derived events of OProfile and the counts and rates of AMD uProf. The
 * whole of a rate holds only the samples in which its part could have been seen.
 */
#include "decode/report/figure.h"

#include "decode/ibs/meaning.h"
#include "decode/report/latencies.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): some arguments are initializers. */
#define SAMPLES(set)        {.facts = (set), .addend = ADDEND_ONE}
#define CYCLES(column, set) {.facts = (set), .addend = COLUMN_##column}

#define SUM(word, other, metric, text)                                                             \
    {.name = (word), .alias = (other), .help = (text), .kind = FIGURE_SUM, .part = metric}
#define COUNT(word, other, set, text) SUM(word, other, SAMPLES(set), text)
#define RATIO(word, other, factor, top, bottom, text)                                              \
    {.name = (word),                                                                               \
     .alias = (other),                                                                             \
     .help = (text),                                                                               \
     .kind = FIGURE_RATIO,                                                                         \
     .part = top,                                                                                  \
     .whole = bottom,                                                                              \
     .scale = (factor)}
#define RATE(word, other, set, among, text)                                                        \
    RATIO(word, other, 100, SAMPLES(set), SAMPLES(among), text)
#define PERCENTILE(word, percent, text)                                                            \
    {.name = (word), .help = (text), .kind = FIGURE_PERCENTILE, .scale = (percent)}
#define BUCKET(word, low, high)                                                                    \
    {.name = (word),                                                                               \
     .help = "samples with such a latency",                                                        \
     .kind = FIGURE_BUCKET,                                                                        \
     .scale = (low),                                                                               \
     .limit = (high)}

/* NOLINTEND(bugprone-macro-parentheses) */

#define MISS_LATENCY(set) CYCLES(LATENCY, FACT(TIMED) | (set))

/* What uProf tells of the loads that one source served. */
#define SOURCE(word, other, set, text)                                                             \
    COUNT(word, other, FACT(LOAD) | (set), "loads from " text),                                    \
        RATE(word "_rate", nullptr, FACT(LOAD) | (set), FACT(LOAD) | FACT(SOURCE_KNOWN),           \
             "% of loads from " text),                                                             \
        SUM(word "_lat", nullptr, MISS_LATENCY(set), "cycles of loads from " text),                \
        RATIO(word "_lat_percent", "%ibs_" word "_lat", 100, MISS_LATENCY(set), MISS_LATENCY(0),   \
              "% of miss latency from " text)

/* clang-format off */
const struct figure ibs_op_figures[] = {
    SUM("lost_cycles", nullptr, CYCLES(LOST_CYCLES, 0), "cycles lost to misses and mispredictions"),
    COUNT("all_ops", "all", 0, "ops"),
    SUM("tag_to_retire", nullptr, CYCLES(TAG_TO_RETIRE, 0), "cycles from tagging to retirement"),
    SUM("comp_to_ret", nullptr, CYCLES(DONE_TO_RETIRE, 0), "cycles from completion to retirement"),
    COUNT("microcode", nullptr, FACT(MICROCODE), "ops from microcode"),
    COUNT("resync", nullptr, FACT(RESYNC), "ops that restarted the pipeline"),

    COUNT("br", "branch_retired", FACT(BRANCH), "branches"),
    COUNT("br_misp", "mispredicted_branch", FACT(MISPREDICTED), "mispredicted branches"),
    COUNT("taken_br", "taken_branch", FACT(TAKEN), "taken branches"),
    COUNT("taken_br_misp", "mispredicted_branch_taken", FACT(TAKEN) | FACT(MISPREDICTED),
          "taken and mispredicted branches"),
    COUNT("fused_br", nullptr, FACT(FUSED), "fused branches"),
    COUNT("ret", "returns", FACT(RETURN), "returns"),
    COUNT("ret_misp", "mispredicted_returns", FACT(RETURN) | FACT(MISPREDICTED),
          "mispredicted returns"),
    RATE("br_percent", "%ibs_br", FACT(BRANCH), 0, "% of ops that are branches"),
    RATE("ret_percent", "%ibs_ret", FACT(RETURN), 0, "% of ops that are returns"),
    RATE("br_misp_rate", nullptr, FACT(MISPREDICTED), FACT(BRANCH), "% of branches mispredicted"),
    RATIO("br_misp_pti", nullptr, 1000, SAMPLES(FACT(MISPREDICTED)), SAMPLES(0),
          "mispredictions in 1,000 ops"),
    RATIO("br_misp_cycles_percent", "%ibs_br_misp_cycles", 100,
          CYCLES(TAG_TO_RETIRE, FACT(MISPREDICTED)), CYCLES(TAG_TO_RETIRE, 0),
          "% of tag_to_retire in mispredicted branches"),

    COUNT("load_store", "all_load_store", FACT(MEMORY), "loads and stores"),
    COUNT("load", nullptr, FACT(LOAD), "loads"),
    COUNT("store", nullptr, FACT(STORE), "stores"),
    COUNT("prefetch", nullptr, FACT(PREFETCH), "software prefetches"),
    COUNT("streaming_store", nullptr, FACT(STREAMING), "streaming stores"),
    COUNT("dc_hit", "data_hits", FACT(L1_HIT), "loads and stores that hit the L1 data cache"),
    COUNT("dc_miss", "data_cache_miss", FACT(L1_MISS), "loads and stores that missed it"),
    COUNT("ld_l1_dc_hit", nullptr, FACT(LOAD) | FACT(L1_HIT), "loads that hit L1"),
    COUNT("ld_l1_dc_miss", nullptr, FACT(LOAD) | FACT(L1_MISS), "loads that missed L1"),
    COUNT("st_l1_dc_miss", nullptr, FACT(STORE) | FACT(L1_MISS), "stores that missed L1"),
    COUNT("ld_l2_hit", nullptr, FACT(LOAD) | FACT(L2_HIT), "loads that missed L1 and hit L2"),
    COUNT("ld_l2_miss", nullptr, FACT(LOAD) | FACT(L2_MISS), "loads that missed L2"),
    COUNT("misaligned", "misaligned_data_acc", FACT(MISALIGNED), "misaligned accesses"),
    COUNT("bank_conf_load", nullptr, FACT(LOAD_BANK_CONFLICT), "loads with a bank conflict"),
    COUNT("bank_conf_store", nullptr, FACT(STORE_BANK_CONFLICT), "stores with a bank conflict"),
    COUNT("forward", nullptr, FACT(FORWARDED), "loads forwarded from a store"),
    COUNT("cancelled", nullptr, FACT(FORWARD_CANCELLED), "loads whose forwarding was cancelled"),
    COUNT("dcuc_mem_acc", nullptr, FACT(UNCACHEABLE), "accesses to uncacheable memory"),
    COUNT("dcwc_mem_acc", nullptr, FACT(WRITE_COMBINING), "accesses to write-combining memory"),
    COUNT("locked", nullptr, FACT(LOCKED), "locked accesses"),
    COUNT("mab_hit", nullptr, FACT(JOINED_MISS), "misses that joined one under way"),
    COUNT("transfers", nullptr, FACT(TRANSFER),
          "loads from a cache outside the core, and stores that missed"),
    RATE("load_percent", "%ibs_load", FACT(LOAD), 0, "% of ops that load"),
    RATE("store_percent", "%ibs_store", FACT(STORE), 0, "% of ops that store"),
    RATE("ld_l1_dc_hit_rate", nullptr, FACT(LOAD) | FACT(L1_HIT), FACT(LOAD) | FACT(L1_KNOWN),
         "% of loads that hit L1"),
    RATE("ld_l1_dc_miss_rate", nullptr, FACT(LOAD) | FACT(L1_MISS), FACT(LOAD) | FACT(L1_KNOWN),
         "% of loads that missed L1"),
    RATE("st_l1_dc_miss_rate", nullptr, FACT(STORE) | FACT(L1_MISS), FACT(STORE) | FACT(L1_KNOWN),
         "% of stores that missed L1"),
    RATE("ld_l2_hit_rate", nullptr, FACT(LOAD) | FACT(L2_HIT), FACT(LOAD) | FACT(L2_KNOWN),
         "% of loads that hit L2"),
    RATE("ld_l2_miss_rate", nullptr, FACT(LOAD) | FACT(L2_MISS), FACT(LOAD) | FACT(L2_KNOWN),
         "% of loads that missed L2"),
    SUM("ld_l1_dc_miss_lat", "dc_load_lat", MISS_LATENCY(0), "cycles of loads that missed L1"),
    SUM("ld_l2_hit_lat", nullptr, MISS_LATENCY(FACT(L2_HIT)), "cycles of loads that hit L2"),
    SUM("ld_l2_miss_lat", nullptr, MISS_LATENCY(FACT(L2_MISS)), "cycles of loads that missed L2"),
    RATIO("lat_mean", "ld_l1_dc_miss_lat_ave", 1, MISS_LATENCY(0), SAMPLES(FACT(TIMED)),
          "mean cycles of a load that missed L1"),
    RATIO("ld_l1_dc_miss_lat_percent", "%ibs_ld_l1_dc_miss_lat_cycles", 100, MISS_LATENCY(0),
          CYCLES(TAG_TO_RETIRE, 0), "miss latency as % of tag_to_retire"),
    RATIO("ld_l2_hit_lat_percent", "%ibs_ld_l2_hit_lat", 100, MISS_LATENCY(FACT(L2_HIT)),
          MISS_LATENCY(0), "% of miss latency from L2"),

    COUNT("l1_dtlb_hit", "l1_dtlb_hits", FACT(TLB_L1_HIT), "hits in the L1 TLB"),
    COUNT("dtlb_l1m_l2h", "l1_dtlb_miss_l2_dtlb_hit", FACT(TLB_L2_HIT), "hits in the L2 TLB"),
    COUNT("dtlb_l1m_l2m", "l1_l2_dtlb_miss", FACT(TLB_L2_MISS), "misses in both TLBs"),
    COUNT("l1_dtlb_4k", nullptr, FACT(TLB_L1_HIT) | FACT(PAGE_4K), "L1 TLB hits on 4K pages"),
    COUNT("l1_dtlb_2m", nullptr, FACT(TLB_L1_HIT) | FACT(PAGE_2M), "L1 TLB hits on 2M pages"),
    COUNT("l1_dtlb_1g", nullptr, FACT(TLB_L1_HIT) | FACT(PAGE_1G), "L1 TLB hits on 1G pages"),
    COUNT("l2_dtlb_4k", nullptr, FACT(TLB_L2_HIT) | FACT(PAGE_4K), "L2 TLB hits on 4K pages"),
    COUNT("l2_dtlb_2m", nullptr, FACT(TLB_L2_HIT) | FACT(PAGE_2M), "L2 TLB hits on 2M pages"),
    COUNT("l2_dtlb_1g", nullptr, FACT(TLB_L2_HIT) | FACT(PAGE_1G), "L2 TLB hits on 1G pages"),
    SUM("l1_dtlb_refill_lat", nullptr, CYCLES(TLB_LATENCY, FACT(TLB_TIMED)),
        "cycles spent refilling the L1 TLB"),
    RATIO("l1_dtlb_refill_lat_percent", "%ibs_l1_dtlb_refill_lat_cycles", 100,
          CYCLES(TLB_LATENCY, FACT(TLB_TIMED)), CYCLES(TAG_TO_RETIRE, 0),
          "those as % of tag_to_retire"),

    SOURCE("ld_local_cache_hit", "nb_local_l3", FACT(FROM_L3),
           "this L3 and the cores that share it"),
    SOURCE("ld_peer_cache_hit", "nb_local_cache", FACT(FROM_PEER_CACHE),
           "another cache of this node"),
    SOURCE("ld_rmt_cache_hit", "nb_remote_cache", FACT(FROM_REMOTE_CACHE),
           "a cache of another node"),
    SOURCE("ld_local_dram_hit", "nb_local_dram", FACT(FROM_DRAM) | FACT(LOCAL),
           "this node's DRAM"),
    SOURCE("ld_rmt_dram_hit", "nb_remote_dram", FACT(FROM_DRAM) | FACT(REMOTE),
           "another node's DRAM"),
    SOURCE("ld_nvdimm_hit", nullptr, FACT(FROM_NVDIMM), "long-latency DIMMs"),
    SOURCE("ld_non_main_mem_hit", nullptr, FACT(FROM_IO), "devices"),
    SOURCE("ld_ext_mem_hit", nullptr, FACT(FROM_EXTENSION), "extension memory"),
    SOURCE("ld_peer_agent_mem", nullptr, FACT(FROM_PEER_AGENT), "a peer agent's memory"),
    COUNT("hitm", "nb_cache_modified", FACT(MODIFIED),
          "loads of a line that another cache had modified"),
    COUNT("nb_cache_owned", nullptr, FACT(OWNED), "loads of a line that another cache owned"),
    COUNT("ld_local_cache_hitm", nullptr, FACT(FROM_L3) | FACT(MODIFIED),
          "hitm within this L3's cores"),
    COUNT("ld_peer_cache_hitm", nullptr, FACT(FROM_PEER_CACHE) | FACT(MODIFIED),
          "hitm elsewhere in this node"),
    COUNT("ld_rmt_cache_hitm", nullptr, FACT(FROM_REMOTE_CACHE) | FACT(MODIFIED),
          "hitm in another node"),
    COUNT("nb_local_only", nullptr, FACT(LOCAL), "loads that left the core but not the node"),
    COUNT("nb_remote_only", nullptr, FACT(REMOTE), "loads from another node"),
    COUNT("remote_socket", nullptr, FACT(REMOTE_SOCKET), "loads from another socket"),
    COUNT("nb_local_other", nullptr, FACT(FROM_IO) | FACT(LOCAL), "loads from this node's devices"),
    COUNT("nb_remote_other", nullptr, FACT(FROM_IO) | FACT(REMOTE),
          "loads from another node's devices"),
    SUM("nb_local_cache_lat", nullptr, MISS_LATENCY(FACT(LOCAL)), "cycles of nb_local_only"),
    SUM("nb_remote_cache_lat", nullptr, MISS_LATENCY(FACT(REMOTE)), "cycles of nb_remote_only"),
    {0},
};

const struct figure ibs_fetch_figures[] = {
    SUM("latency", nullptr, MISS_LATENCY(0), "cycles until delivery or abort"),
    COUNT("all", nullptr, 0, "fetches"),
    COUNT("killed", nullptr, FACT(KILLED), "fetches dropped before any look-up"),
    COUNT("attempted", nullptr, FACT(ATTEMPTED), "fetches that were not killed"),
    COUNT("completed", nullptr, FACT(COMPLETED), "fetches that reached the decoder"),
    COUNT("aborted", nullptr, FACT(ABORTED), "attempted fetches that did not"),
    COUNT("ic_hit", "icache_hits", FACT(L1_HIT), "instruction cache hits"),
    COUNT("ic_miss", "icache_misses", FACT(L1_MISS), "instruction cache misses"),
    COUNT("oc_miss", nullptr, FACT(OP_CACHE_MISS), "op cache misses"),
    COUNT("l2_miss", nullptr, FACT(L2_MISS), "L2 cache misses"),
    COUNT("l3_miss", nullptr, FACT(L3_MISS), "L3 cache misses"),
    COUNT("itlb_hits", nullptr, FACT(TLB_L1_HIT), "hits in the L1 TLB"),
    COUNT("itlb_l1m_l2h", "l1_itlb_misses_l2_itlb_hits", FACT(TLB_L2_HIT), "hits in the L2 TLB"),
    COUNT("itlb_miss", "l1_itlb_misses_l2_itlb_misses", FACT(TLB_L2_MISS), "misses in both TLBs"),
    COUNT("page_4k", "4k_page", FACT(PAGE_4K), "fetches from 4K pages"),
    COUNT("page_16k", "16k_page", FACT(PAGE_16K), "fetches from 16K pages"),
    COUNT("page_2m", "2m_page", FACT(PAGE_2M), "fetches from 2M pages"),
    COUNT("page_1g", "1g_page", FACT(PAGE_1G), "fetches from 1G pages"),
    RATE("ic_miss_rate", nullptr, FACT(L1_MISS), FACT(L1_KNOWN),
         "% of instruction cache look-ups that missed"),
    RATE("l2_miss_rate", nullptr, FACT(L2_MISS), FACT(L2_KNOWN),
         "% of completed fetches that missed L2"),
    RATE("itlb_miss_rate", nullptr, FACT(TLB_L2_MISS), FACT(TLB_KNOWN),
         "% of translations that missed both TLBs"),
    SUM("itlb_refill_lat", nullptr, CYCLES(TLB_LATENCY, FACT(TLB_TIMED)),
        "cycles spent refilling the L1 TLB"),
    RATIO("lat_mean", nullptr, 1, MISS_LATENCY(0), SAMPLES(FACT(TIMED)),
          "mean cycles of an attempted fetch"),
    {0},
};
/* clang-format on */

const struct figure latency_figures[] = {
    PERCENTILE("lat_p50", 50, "median latency in cycles"),
    PERCENTILE("lat_p90", 90, "90th percentile of latency"),
    PERCENTILE("lat_p99", 99, "99th percentile of latency"),
    PERCENTILE("lat_max", 100, "highest latency"),
    BUCKET("lat_0_15", 0, 15),
    BUCKET("lat_16_31", 16, 31),
    BUCKET("lat_32_63", 32, 63),
    BUCKET("lat_64_127", 64, 127),
    BUCKET("lat_128_255", 128, 255),
    BUCKET("lat_256_511", 256, 511),
    BUCKET("lat_512_1023", 512, 1023),
    BUCKET("lat_1024_2047", 1024, 2047),
    BUCKET("lat_2048_4095", 2048, 4095),
    BUCKET("lat_4096_up", 4096, LATENCY_MAX_CYCLES),
    {0},
};
