/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The optional sections of a perf.data's header. */
#include "decode/perf/header.h"

#include "decode/base/names.h"
#include "decode/recording/format.h"

#include <stdlib.h>

#define MAX_MEMORY_RANGES 65536U

static const char *keep_string(struct perf_header *header, struct wire_cursor *body)
{
    const char *text = field_string(body);

    return *text ? name_set_keep(header->strings, text) : nullptr;
}

static void parse_build_ids(struct perf_header *header, struct wire_cursor *body)
{
    while (wire_has_more(body)) {
        field_u32(body);

        const uint16_t misc = field_number(body, sizeof(uint16_t));
        const uint64_t size = field_number(body, sizeof(uint16_t));

        if (!perf_header_add_build_id(header, misc,
                                      wire_bytes(body, size - sizeof(struct perf_event_header))))
            wire_fail(body);
    }
}

static void parse_host_name(struct perf_header *header, struct wire_cursor *body)
{
    header->host_name = keep_string(header, body);
}

static void parse_os_release(struct perf_header *header, struct wire_cursor *body)
{
    header->os_release = keep_string(header, body);
}

static void parse_cpu_count(struct perf_header *header, struct wire_cursor *body)
{
    const uint32_t count = field_u32(body);

    if (count > FORMAT_MAX_CPUS)
        header->excess =
            "it is from a machine with over 16,384 CPUs, which a recording cannot hold";
    header->cpu_count = count <= FORMAT_MAX_CPUS ? count : wire_fail(body);
}

/* On x86 it is "vendor,family,model,stepping". */
static void parse_cpuid(struct perf_header *header, struct wire_cursor *body)
{
    g_auto(GStrv) parts = g_strsplit(field_string(body), ",", 4);

    if (g_strv_length(parts) < 4)
        return;
    g_strlcpy(header->processor.vendor, parts[0], sizeof(header->processor.vendor));
    header->processor.family = strtoul(parts[1], nullptr, 10);
    header->processor.model = strtoul(parts[2], nullptr, 10);
    header->processor.stepping = strtoul(parts[3], nullptr, 10);
}

static void parse_event_names(struct perf_header *header, struct wire_cursor *body)
{
    const uint32_t count = field_u32(body);
    const uint32_t attr_bytes = field_u32(body);

    for (uint32_t i = 0; i < MIN(count, header->events->len); i++) {
        struct perf_event *event = header->events->pdata[i];

        wire_bytes(body, attr_bytes);

        const uint32_t id_count = field_u32(body);

        event->name = keep_string(header, body);
        field_array(body, id_count, sizeof(uint64_t));
    }
}

/* The list is like "0-3,8". Returns how many CPUs it set. */
static size_t set_node(struct perf_header *header, const char *cpu_list, uint32_t node)
{
    size_t count = 0;

    for (char *next; g_ascii_isdigit(*cpu_list) && count <= FORMAT_MAX_CPUS;
         cpu_list = next + (*next == ',')) {
        const unsigned long first = strtoul(cpu_list, &next, 10);
        const unsigned long last = *next == '-' ? strtoul(next + 1, &next, 10) : first;

        for (unsigned long cpu = first; cpu <= last && cpu < FORMAT_MAX_CPUS; cpu++, count++)
            header->cpu_nodes[cpu] = node;
    }
    return count;
}

static void parse_cpu_nodes(struct perf_header *header, struct wire_cursor *body)
{
    size_t cpus = 0;

    for (uint32_t left = field_u32(body); left > 0 && !body->failed; left--) {
        const uint32_t node = field_u32(body);

        field_array(body, 2, sizeof(uint64_t)); /* Total and free memory. */
        cpus += set_node(header, field_string(body), node);
        if (cpus > FORMAT_MAX_CPUS)
            wire_fail(body);
    }
}

static void parse_pmus(struct perf_header *header, struct wire_cursor *body)
{
    for (uint32_t left = field_u32(body); left > 0 && !body->failed; left--) {
        const uint32_t type = field_u32(body);
        const char *name = field_string(body);

        if (g_str_equal(name, "ibs_op"))
            header->ibs_op_type = type;
        else if (g_str_equal(name, "ibs_fetch"))
            header->ibs_fetch_type = type;
    }
}

static void add_memory(GArray *ranges, struct memory_range block)
{
    struct memory_range *last =
        ranges->len ? &g_array_index(ranges, struct memory_range, ranges->len - 1) : nullptr;

    if (last && last->node == block.node && last->end_pa == block.start_pa)
        last->end_pa = block.end_pa;
    else if (block.start_pa < block.end_pa && ranges->len < MAX_MEMORY_RANGES)
        g_array_append_val(ranges, block);
}

/* Each node has a bitmap of its blocks. */
static void parse_memory_nodes(struct perf_header *header, struct wire_cursor *body)
{
    if (field_u64(body) != 1) /* The version. */
        return;

    const uint64_t block_bytes = field_u64(body);

    for (uint64_t left = field_u64(body); left > 0 && !body->failed; left--) {
        const uint32_t node = field_u64(body);

        field_u64(body); /* The number of bits, which comes twice. */

        const uint64_t bits = field_u64(body);
        const struct wire_cursor map = field_array(body, bits / 64 + (bits % 64 != 0), 8);

        for (uint64_t i = 0; i < bits && !body->failed; i++) {
            if (map.next[i / 8] >> (i % 8) & 1)
                add_memory(header->memory_ranges,
                           (struct memory_range){i * block_bytes, (i + 1) * block_bytes, node});
        }
    }
}

/* Version 0 is that of --kcore, whose data file has all the records. */
static void parse_folder_format(struct perf_header *header, struct wire_cursor *body)
{
    header->is_part_of_folder = field_u64(body) != 0;
}

static void parse_clock(struct perf_header *header, struct wire_cursor *body)
{
    field_array(body, 2, sizeof(uint32_t)); /* The version and the clock. */

    const uint64_t unix_ns = field_u64(body);
    const uint64_t clock_ns = field_u64(body);

    header->unix_offset_ns = body->failed ? 0 : unix_ns - clock_ns;
}

static void (*const parsers[])(struct perf_header *, struct wire_cursor *) = {
    [FEATURE_BUILD_ID] = parse_build_ids,
    [FEATURE_HOSTNAME] = parse_host_name,
    [FEATURE_OSRELEASE] = parse_os_release,
    [FEATURE_NRCPUS] = parse_cpu_count,
    [FEATURE_CPUID] = parse_cpuid,
    [FEATURE_EVENT_DESC] = parse_event_names,
    [FEATURE_NUMA_TOPOLOGY] = parse_cpu_nodes,
    [FEATURE_PMU_MAPPINGS] = parse_pmus,
    [FEATURE_MEM_TOPOLOGY] = parse_memory_nodes,
    [FEATURE_DIR_FORMAT] = parse_folder_format,
    [FEATURE_CLOCK_DATA] = parse_clock,
};

bool perf_feature_is_used(uint64_t feature)
{
    return feature < G_N_ELEMENTS(parsers) && parsers[feature];
}

bool perf_feature_parse(struct perf_header *header, uint64_t feature, struct wire_cursor body)
{
    /* perf leaves a section empty when the machine does not have the facts. */
    if (perf_feature_is_used(feature) && wire_has_more(&body))
        parsers[feature](header, &body);
    return !body.failed;
}
