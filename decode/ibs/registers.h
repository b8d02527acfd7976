/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The periods in the control registers of the IBS units. */
#pragma once

#include <stdint.h>

#include <domprof-ibs.h>

static inline uint64_t ibs_fetch_period(uint64_t ctl)
{
    return (ctl & 0xffff) << 4;
}

/* Bits 26:20 are not shifted. They read as zero without IBS_CAP_LONG_OP_PERIOD. */
static inline uint64_t ibs_op_period(uint64_t ctl)
{
    return (ctl & 0xffff) << 4 | (ctl & 0x7f00000);
}
