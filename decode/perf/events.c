/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/perf/events.h"

#include <inttypes.h>

#define NS_PER_SECOND 1000000000U

#define CAP_BRANCH_TARGET (1U << 5)
#define CAP_RIP_INVALID   (1U << 7)
#define CAP_OP_DATA4      (1U << 10)
#define OP_RIP_INVALID    (1ULL << 38)

static bool is_event(const struct perf_event *event, uint32_t type, uint64_t config)
{
    return event->attr.type == type && event->attr.config == config;
}

bool perf_event_has_samples(const struct perf_event *event)
{
    return !is_event(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
}

bool perf_event_is_ibs(const struct perf_header *header, const struct perf_event *event)
{
    const uint32_t type = event->attr.type;

    return type >= PERF_TYPE_MAX && (type == header->ibs_op_type || type == header->ibs_fetch_type);
}

enum event_kind perf_event_kind(const struct perf_header *header, const struct perf_event *event)
{
    if (perf_event_is_ibs(header, event) && (event->attr.sample_type & PERF_SAMPLE_RAW))
        return event->attr.type == header->ibs_op_type ? EVENT_IBS_OP : EVENT_IBS_FETCH;
    if (is_event(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK) ||
        is_event(event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK))
        return EVENT_TIMER;
    return EVENT_COUNTER;
}

static char *plain_name(const struct perf_header *header, const struct perf_event *event)
{
    static const struct {
        uint32_t type;
        uint64_t config;
        const char *name;
    } known[] = {
        {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, "cycles"},
        {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, "instructions"},
        {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, "cpu-clock"},
        {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, "task-clock"},
    };
    const uint64_t config = event->attr.config;

    if (perf_event_is_ibs(header, event))
        return g_strdup(event->attr.type == header->ibs_op_type ? "ibs_op" : "ibs_fetch");
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++) {
        if (is_event(event, known[i].type, known[i].config))
            return g_strdup(known[i].name);
    }
    if (event->name)
        return g_strdup(event->name);
    if (event->attr.type == PERF_TYPE_RAW)
        return g_strdup_printf("r%" PRIx64, config);
    return g_strdup_printf("pmu%u-%" PRIx64, event->attr.type, config);
}

static bool is_taken(const GArray *events, const char *name)
{
    for (guint i = 0; i < events->len; i++) {
        if (g_str_equal(g_array_index(events, struct event, i).name, name))
            return true;
    }
    return false;
}

static bool has_namesake(const struct perf_header *header, const struct perf_event *event,
                         const char *name)
{
    for (guint i = 0; i < header->events->len; i++) {
        g_autofree char *other = plain_name(header, header->events->pdata[i]);

        if (i != event->index && g_str_equal(other, name))
            return true;
    }
    return false;
}

void perf_event_describe(const struct perf_header *header, const struct perf_event *event,
                         GArray *events, GStringChunk *strings)
{
    g_autofree char *plain = plain_name(header, event);
    /* "cycles:u" and "cycles:k" must stay apart. */
    g_autoptr(GString) name =
        g_string_new(event->name && has_namesake(header, event, plain) ? event->name : plain);
    g_auto(GStrv) parts = g_strsplit(event->name ? event->name : "", "/", 3);
    struct event described = {.kind = perf_event_kind(header, event)};

    while (is_taken(events, name->str))
        g_string_append_printf(name, "#%u", events->len + 1);
    described.name = g_string_chunk_insert(strings, name->str);
    if (g_strv_length(parts) == 3 && *parts[1] && !strchr(described.name, '/'))
        described.options = g_string_chunk_insert(strings, parts[1]);
    if (!event->attr.freq)
        described.period = event->attr.sample_period;
    else if (described.kind == EVENT_TIMER && event->attr.sample_freq)
        described.period = NS_PER_SECOND / event->attr.sample_freq;
    g_array_append_val(events, described);
}

bool perf_ibs_unpack(enum event_kind kind, struct wire_cursor raw, uint32_t *caps,
                     uint64_t *registers)
{
    const unsigned last_certain = kind == EVENT_IBS_OP ? IBS_OP_DC_PHYSICAL : IBS_FETCH_PHYSICAL;

    memset(registers, 0, IBS_OP_REGISTERS * sizeof(*registers));
    *caps = field_u32(&raw);
    for (unsigned i = 0; i <= last_certain; i++)
        registers[i] = field_u64(&raw);
    if (raw.failed)
        return false;

    /* Older kernels leave these out, and then they read as zero. */
    if (kind == EVENT_IBS_FETCH) {
        registers[IBS_FETCH_EXTD_CTL] = field_u64(&raw);
        return true;
    }
    if (*caps & CAP_BRANCH_TARGET)
        registers[IBS_OP_BRANCH_TARGET] = field_u64(&raw);
    if (*caps & CAP_OP_DATA4)
        registers[IBS_OP_DATA4] = field_u64(&raw);
    return true;
}

bool perf_ibs_address(enum event_kind kind, uint32_t caps, const uint64_t *registers, uint64_t *ip)
{
    if (kind == EVENT_IBS_OP && (caps & CAP_RIP_INVALID) &&
        (registers[IBS_OP_DATA] & OP_RIP_INVALID))
        return false;
    *ip = registers[kind == EVENT_IBS_OP ? IBS_OP_RIP : IBS_FETCH_LINEAR];
    return true;
}
