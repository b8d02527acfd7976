/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a processor says of its IBS units, and the periods in their control registers. */
#pragma once

#include <stdint.h>

/* CPUID Fn8000_001B EAX. A later bit does not imply the earlier ones. */
enum ibs_capability {
    IBS_CAP_FLAGS_VALID = 1U << 0,
    IBS_CAP_FETCH = 1U << 1,
    IBS_CAP_OP = 1U << 2,
    IBS_CAP_OP_COUNTER = 1U << 3,
    IBS_CAP_COUNT_OPS = 1U << 4,
    IBS_CAP_BRANCH_TARGET = 1U << 5,
    IBS_CAP_LONG_OP_PERIOD = 1U << 6,
    IBS_CAP_RIP_INVALID = 1U << 7,
    IBS_CAP_BRANCH_FUSE = 1U << 8,
    IBS_CAP_FETCH_EXTD_CTL = 1U << 9,
    IBS_CAP_OP_DATA4 = 1U << 10,
    IBS_CAP_ZEN4 = 1U << 11, /* L3MissOnly among others. */
    IBS_CAP_LOAD_LATENCY = 1U << 12,
    IBS_CAP_DISABLE = 1U << 13,
    IBS_CAP_FETCH_LATENCY = 1U << 14,
    IBS_CAP_BIT63_FILTER = 1U << 15,
    IBS_CAP_STREAM_AND_SOCKET = 1U << 16,
    IBS_CAP_MEMORY_PROFILER = 1U << 18,
    IBS_CAP_DTLB_PAGE_SIZE = 1U << 19,
};

/* What a processor with IBS has if the leaf is absent or IBS_CAP_FLAGS_VALID is clear. */
#define IBS_CAPS_DEFAULT (IBS_CAP_FLAGS_VALID | IBS_CAP_FETCH | IBS_CAP_OP)

static inline uint64_t ibs_fetch_period(uint64_t ctl)
{
    return (ctl & 0xffff) << 4;
}

/* Bits 26:20 are not shifted. They read as zero without IBS_CAP_LONG_OP_PERIOD. */
static inline uint64_t ibs_op_period(uint64_t ctl)
{
    return (ctl & 0xffff) << 4 | (ctl & 0x7f00000);
}
