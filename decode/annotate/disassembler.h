/* SPDX-License-Identifier: GPL-2.0-or-later */
/* x86 instructions as text. This is the only user of binutils, whose licence is GPLv3. */
#pragma once

#include "decode/lookup/binary.h"

/* Borrows the binary. NULL unless it has code for x86-64 or i386. */
struct disassembler *disassembler_new(struct binary *binary);

/* The instruction's text, until the next call, and its size. NULL if no code is there. */
const char *disassembler_decode(struct disassembler *state, uint64_t address, size_t *size);

/* Accepts NULL. */
void disassembler_free(struct disassembler *state);
