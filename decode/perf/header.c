/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/perf/header.h"

#include "decode/base/names.h"
#include "decode/recording/format.h"
#include "decode/symbols/elf_file.h"

#define MAX_EVENTS   4096U
#define MAX_COUNTERS (1U << 20)

#define EVENT_UPDATE_NAME 2

#define BUILD_ID_BYTES       20
#define MISC_BUILD_ID_SIZE   (1U << 15)
#define SHORT_BUILD_ID_BYTES 16

struct perf_header *perf_header_new(void)
{
    struct perf_header *header = g_new0(struct perf_header, 1);

    header->events = g_ptr_array_new_with_free_func(g_free);
    header->cpu_nodes = g_new0(uint32_t, FORMAT_MAX_CPUS);
    header->memory_ranges = g_array_new(FALSE, FALSE, sizeof(struct memory_range));
    header->counters = g_array_new(FALSE, FALSE, sizeof(struct perf_counter));
    header->build_ids = g_hash_table_new(name_hash, g_str_equal);
    header->strings = name_set_new();
    return header;
}

void perf_header_free(struct perf_header *header)
{
    g_ptr_array_unref(header->events);
    g_free(header->cpu_nodes);
    g_array_unref(header->memory_ranges);
    g_array_unref(header->counters);
    u64map_clear(&header->counter_by_id);
    g_hash_table_unref(header->build_ids);
    g_hash_table_unref(header->strings);
    g_free(header);
}

bool perf_header_add_event(struct perf_header *header, struct wire_cursor attr,
                           struct wire_cursor ids)
{
    if (header->events->len == MAX_EVENTS)
        header->excess = "it has over 4,096 events; record fewer";
    if (header->counters->len + fields_size(&ids) / sizeof(uint64_t) > MAX_COUNTERS)
        header->excess =
            "its events were opened over 1,048,576 times; record with -a, or fewer threads";
    if (fields_size(&attr) < PERF_ATTR_SIZE_VER0 || header->excess)
        return false;

    struct perf_event *event = g_new0(struct perf_event, 1);
    const struct perf_counter counter = {.event = event, .cpu = NUMBER_UNKNOWN};

    memcpy(&event->attr, attr.next, MIN(fields_size(&attr), sizeof(event->attr)));
    event->index = header->events->len;
    g_ptr_array_add(header->events, event);
    while (wire_has_more(&ids)) {
        g_array_append_val(header->counters, counter);
        *u64map_slot(&header->counter_by_id, field_u64(&ids)) = header->counters->len;
    }
    return !ids.failed;
}

bool perf_header_add_id_index(struct perf_header *header, struct wire_cursor body)
{
    struct wire_cursor entries = field_array(&body, field_u64(&body), 4 * sizeof(uint64_t));

    while (wire_has_more(&entries)) {
        struct perf_counter *counter = perf_header_counter(header, field_u64(&entries));

        field_u64(&entries); /* The ring. */

        const uint64_t cpu = field_u64(&entries);

        field_u64(&entries); /* The thread. */
        if (counter && cpu < FORMAT_MAX_CPUS)
            counter->cpu = cpu;
    }
    return !body.failed;
}

bool perf_header_update_event(struct perf_header *header, struct wire_cursor body)
{
    const uint64_t type = field_u64(&body);
    const struct perf_counter *counter = perf_header_counter(header, field_u64(&body));

    if (counter && type == EVENT_UPDATE_NAME)
        counter->event->name = name_set_keep(header->strings, field_text(&body));
    return !body.failed;
}

bool perf_header_add_build_id(struct perf_header *header, uint16_t misc, struct wire_cursor body)
{
    const unsigned cpu_mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

    field_u32(&body); /* The machine. */

    const struct wire_cursor id = wire_bytes(&body, BUILD_ID_BYTES);
    size_t size = field_u32(&body) & UINT8_MAX;
    const char *path = field_text(&body);

    if (body.failed)
        return false;
    /* Older perfs give no size, and pad a shorter id with zeros. */
    if (!(misc & MISC_BUILD_ID_SIZE))
        size = memcmp(id.next + SHORT_BUILD_ID_BYTES, "\0\0\0", 4) == 0 ? SHORT_BUILD_ID_BYTES
                                                                        : BUILD_ID_BYTES;
    if (size > BUILD_ID_BYTES)
        return false;
    if (size == 0 || cpu_mode == PERF_RECORD_MISC_GUEST_KERNEL ||
        cpu_mode == PERF_RECORD_MISC_GUEST_USER)
        return true;
    if (cpu_mode == PERF_RECORD_MISC_KERNEL && strstr(path, "vmlinux"))
        path = PERF_KERNEL_NAME;

    g_autofree char *hex = build_id_to_hex(id.next, size);
    char *kept = name_set_keep(header->strings, hex);
    void *earlier = kept;

    /* Containers can have different programs at one path. */
    if (g_hash_table_lookup_extended(header->build_ids, path, nullptr, &earlier) && earlier != kept)
        kept = nullptr;
    g_hash_table_insert(header->build_ids, name_set_keep(header->strings, path), kept);
    return true;
}

const char *perf_header_build_id(const struct perf_header *header, const char *path)
{
    return g_hash_table_lookup(header->build_ids, path);
}
