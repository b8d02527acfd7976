/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What a perf.data says of its events and its machine. A file has this before
 * and after its records; a pipe sends it as records. The parsers here take
 * either, and return false if the bytes are malformed.
 */
#pragma once

#include "decode/base/u64map.h"
#include "decode/perf/fields.h"
#include "decode/recording/model.h"

#include <linux/perf_event.h>

#define PERF_KERNEL_NAME "[kernel.kallsyms]"

#define PERF_FEATURE_COUNT 256

enum perf_feature {
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OSRELEASE = 4,
    FEATURE_ARCH = 6,
    FEATURE_NRCPUS = 7,
    FEATURE_CPUID = 9,
    FEATURE_EVENT_DESC = 12,
    FEATURE_NUMA_TOPOLOGY = 14,
    FEATURE_PMU_MAPPINGS = 16,
    FEATURE_MEM_TOPOLOGY = 22,
    FEATURE_DIR_FORMAT = 24,
    FEATURE_CLOCK_DATA = 29,
};

struct perf_event {
    struct perf_event_attr attr;
    const char *name; /* As perf shows it, or NULL. */
    uint32_t index;
};

/* An event is opened once for each CPU or thread, and each has an id. */
struct perf_counter {
    struct perf_event *event;
    uint32_t cpu;   /* Or NUMBER_UNKNOWN. */
    uint64_t value; /* As last read by a sample. */
};

struct perf_header {
    GPtrArray *events;                  /* struct perf_event */
    const char *host_name, *os_release; /* NULL if not known. */
    struct processor processor;
    uint32_t cpu_count;                   /* 0 if not known. */
    uint32_t *cpu_nodes;                  /* For FORMAT_MAX_CPUS. */
    GArray *memory_ranges;                /* struct memory_range, in no order */
    uint64_t unix_offset_ns;              /* From the samples' clock to the wall clock, or 0. */
    uint32_t ibs_op_type, ibs_fetch_type; /* As attr.type, or 0. */
    bool is_part_of_folder;
    const char *excess; /* The limit that made a parser fail, with the way out; or NULL. */

    /* Private. */
    GArray *counters;
    struct u64map counter_by_id; /* The index, plus one. */
    GHashTable *build_ids;
    GHashTable *strings;
};

struct perf_header *perf_header_new(void);
void perf_header_free(struct perf_header *header);

bool perf_header_add_event(struct perf_header *header, struct wire_cursor attr,
                           struct wire_cursor ids);
bool perf_header_add_id_index(struct perf_header *header, struct wire_cursor body);
bool perf_header_update_event(struct perf_header *header, struct wire_cursor body);
bool perf_header_add_build_id(struct perf_header *header, uint16_t misc, struct wire_cursor body);

bool perf_feature_is_used(uint64_t feature);
bool perf_feature_parse(struct perf_header *header, uint64_t feature, struct wire_cursor body);

/* In hex. NULL if none is recorded for the path, or several are. */
const char *perf_header_build_id(const struct perf_header *header, const char *path);

/* Or NULL. */
static inline struct perf_counter *perf_header_counter(const struct perf_header *header,
                                                       uint64_t id)
{
    const uint32_t number = u64map_get(&header->counter_by_id, id);

    return number ? &g_array_index(header->counters, struct perf_counter, number - 1) : nullptr;
}
