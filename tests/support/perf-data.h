/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes up a perf.data of an AMD host with the events cycles, ibs_op and ibs_fetch. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdint.h>

enum fake_event {
    FAKE_CYCLES = 1,
    FAKE_IBS_OP,
    FAKE_IBS_FETCH,
};

enum fake_form {
    FAKE_FILE,
    FAKE_KILLED,
    FAKE_PIPE,
    FAKE_ZSTD,
    FAKE_ZSTD2,
    FAKE_FORMS,
};

struct fake_sample {
    enum fake_event event;
    uint16_t cpu_mode;
    uint32_t pid;
    uint64_t time_ns, ip;
    uint64_t chain[8]; /* Up to the first 0, like the next. */
    uint64_t ibs[10];
    uint32_t ibs_caps;
};

/* Each appends a record. They are on CPU 1, and a task's tid is its pid. */
void fake_perf_sample(GString *records, struct fake_sample sample);
/* A pid of UINT32_MAX is the kernel. `build_id` has 20 bytes, or is NULL. */
void fake_perf_mmap(GString *records, uint64_t time_ns, uint32_t pid, uint64_t start, uint64_t size,
                    uint64_t file_offset, const char *path, const char *build_id);
void fake_perf_exec(GString *records, uint64_t time_ns, uint32_t pid, const char *comm);
void fake_perf_fork(GString *records, uint64_t time_ns, uint32_t pid, uint32_t parent);
/* A NULL name unregisters it. */
void fake_perf_bpf(GString *records, uint64_t time_ns, uint64_t start, const char *name);
void fake_perf_lost(GString *records, uint64_t time_ns, uint32_t type, uint64_t count);
void fake_perf_round(GString *records);

GString *fake_perf_data(const GString *records, enum fake_form form);
