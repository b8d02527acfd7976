/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Tells perf what code is at an address, just before a sample needs it. perf knows one kernel, so
 * each function of a guest's kernel or of Xen is announced as if it were a BPF program, and is
 * withdrawn while another guest has something else there. Programs are mapped in the same way.
 */
#pragma once

#include "decode/export/perf-file.h"

typedef struct perf_code PerfCode; /* For g_autoptr(). */

struct perf_code *perf_code_new(const struct recording *recording, struct perf_file *file);

/* Makes the location known to the process of the file's stamp. Returns its PERF_RECORD_MISC_ mode.
 */
uint16_t perf_code_announce(struct perf_code *code, uint32_t location_id);

/* Accepts NULL. */
void perf_code_free(struct perf_code *code);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PerfCode, perf_code_free)
