/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Symbols listed as untrusted text, one a line. Parsing overwrites the text,
 * and passes over lines that are not symbols. The tables come sealed.
 */
#pragma once

#include "decode/base/error.h"
#include "decode/symbols/symtab.h"

/* A JIT's perf-PID.map, "START SIZE NAME". Of several at one address, the last stays. */
struct symtab *perf_map_parse(char *text);

/* The kernel or one module, out of /proc/kallsyms or a System.map. */
struct listed_image {
    struct symtab *symtab; /* By address. */
    uint64_t lowest_address;
};

/*
 * Maps "[module]", and "" for the kernel, to a struct listed_image. Also gives
 * the address of the kernel's symbol `anchor`, or 0. Fails if there are too many modules.
 */
GHashTable *kallsyms_text_parse(char *text, const char *anchor, uint64_t *anchor_address,
                                GError **error);
