/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include <stdint.h>

/* The test defines both. */
uint64_t shim_rdmsr(unsigned int msr);
void wrmsrl(unsigned int msr, uint64_t value);

#define rdmsrl(msr, value) ((value) = shim_rdmsr(msr))
