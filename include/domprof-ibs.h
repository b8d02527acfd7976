/* SPDX-License-Identifier: MIT */
/* What the sampler and its readers both need to know of AMD's IBS. */
#ifndef DOMPROF_IBS_H
#define DOMPROF_IBS_H

#define IBS_CPUID_LEAF 0x8000001bU

/* Its EAX. The bits are not cumulative: some processors have no fetch unit. */
#define IBS_CAP_FLAGS_VALID       (1U << 0)
#define IBS_CAP_FETCH             (1U << 1)
#define IBS_CAP_OP                (1U << 2)
#define IBS_CAP_OP_COUNTER        (1U << 3)
#define IBS_CAP_COUNT_OPS         (1U << 4)
#define IBS_CAP_BRANCH_TARGET     (1U << 5)
#define IBS_CAP_LONG_OP_PERIOD    (1U << 6)
#define IBS_CAP_RIP_INVALID       (1U << 7)
#define IBS_CAP_BRANCH_FUSE       (1U << 8)
#define IBS_CAP_FETCH_EXTD_CTL    (1U << 9)
#define IBS_CAP_OP_DATA4          (1U << 10)
#define IBS_CAP_ZEN4              (1U << 11)
#define IBS_CAP_LOAD_LATENCY      (1U << 12)
#define IBS_CAP_DISABLE           (1U << 13)
#define IBS_CAP_FETCH_LATENCY     (1U << 14)
#define IBS_CAP_BIT63_FILTER      (1U << 15)
#define IBS_CAP_STREAM_AND_SOCKET (1U << 16)
#define IBS_CAP_DTLB_PAGE_SIZE    (1U << 19)

/* For a processor that has IBS, from that EAX; give 0 if it lacks the leaf. */
static inline uint32_t ibs_capabilities(uint32_t eax)
{
    return eax & IBS_CAP_FLAGS_VALID ? eax : IBS_CAP_FLAGS_VALID | IBS_CAP_FETCH | IBS_CAP_OP;
}

#endif
