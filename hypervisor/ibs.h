/* SPDX-License-Identifier: GPL-2.0-only */
/* The driver of AMD's IBS op and fetch units, family 10h and later. */
#ifndef DOMPROF_IBS_DRIVER_H
#define DOMPROF_IBS_DRIVER_H

#include <xen/types.h>

#include "source.h"

struct ibs_processor {
    unsigned int family, model;
    uint32_t caps; /* 0 without IBS. */
};

extern const struct source_ops ibs_op_ops, ibs_fetch_ops;

/* From ibs-platform.c. */
extern struct ibs_processor ibs_processor;

/* Fills that in, and makes sure that IBS has an interrupt. */
int ibs_platform_probe(void);

/* On this CPU: sends the interrupt of both units as an NMI, or masks it. */
int ibs_platform_route(void);
void ibs_platform_unroute(void);

/* The machine address of the sampled instruction, or 0. */
uint64_t ibs_instruction_pa(const union domprof_any_sample *record);

#endif
