/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A record may have fields at its end that a later version added. Each parser
 * reads those it knows, and stores nothing unless all of them were sound.
 */
#include "decode/recording/records.h"

#include <string.h>

#define STRING_POOL_BYTES 65536
#define UUID_TEXT_BYTES   sizeof("00000000-0000-0000-0000-000000000000")

static GArray *new_table(const void *unknown, size_t element_bytes)
{
    return g_array_append_vals(g_array_new(FALSE, FALSE, element_bytes), unknown, 1);
}

#define NEW_TABLE(type, ...) new_table(&(struct type){__VA_ARGS__}, sizeof(struct type))

void records_create_tables(struct recording *recording, bool with_stacks)
{
    recording->strings = g_string_chunk_new(STRING_POOL_BYTES);
    recording->events = g_array_new(FALSE, FALSE, sizeof(struct event));
    recording->losses = g_array_new(FALSE, FALSE, sizeof(struct loss));
    recording->domain_times = g_array_new(FALSE, FALSE, sizeof(struct domain_time));
    recording->domains = NEW_TABLE(recorded_domain, .domain.domid = NUMBER_UNKNOWN);
    recording->tasks = NEW_TABLE(task, .pid = NUMBER_UNKNOWN, .tid = NUMBER_UNKNOWN);
    recording->contexts = NEW_TABLE(context, .vcpu = NUMBER_UNKNOWN);
    recording->images = NEW_TABLE(image, .name = nullptr);
    recording->symbols = NEW_TABLE(symbol, .name = nullptr);
    recording->locations = NEW_TABLE(location, .mode = MODE_COUNT);
    recording->stray_ips = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    if (with_stacks)
        recording->frames = NEW_TABLE(frame, .caller_id = ID_UNKNOWN);
}

void records_free_tables(struct recording *recording)
{
    GArray *const tables[] = {
        recording->events,    recording->losses,   recording->domain_times, recording->domains,
        recording->tasks,     recording->contexts, recording->images,       recording->symbols,
        recording->locations, recording->frames,   recording->lines,        recording->stray_ips,
    };

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (tables[i])
            g_array_unref(tables[i]);
    }
    g_string_chunk_free(recording->strings);
    g_free(recording->cpu_nodes);
    g_free(recording->memory_ranges);
    g_free(recording->tallies);
}

static void append(GArray *table, const void *element, struct wire_cursor *record)
{
    if (table->len == UINT32_MAX - 1)
        wire_fail(record);
    if (!record->failed)
        g_array_append_vals(table, element, 1);
}

static void replace(GArray *table, uint32_t id, const void *element, struct wire_cursor *record)
{
    const size_t element_bytes = g_array_get_element_size(table);

    if (id == ID_UNKNOWN)
        wire_fail(record);
    if (!record->failed)
        memcpy(table->data + id * element_bytes, element, element_bytes);
}

static const char *string_or_empty(struct recording *recording, struct wire_cursor *record)
{
    const char *string = wire_string(record, recording->strings);

    return string ? string : "";
}

static void take_memory_ranges(struct recording *recording, struct host *host,
                               struct wire_cursor *record)
{
    host->memory_range_count = wire_below(record, FORMAT_MAX_MEMORY_RANGES + 1);
    host->memory_ranges = recording->memory_ranges =
        g_new(struct memory_range, host->memory_range_count);
    for (uint32_t i = 0; i < host->memory_range_count; i++) {
        struct memory_range *range = &recording->memory_ranges[i];

        range->start_pa = wire_number(record);
        range->end_pa = wire_number(record);
        range->node = wire_u32(record);
    }
}

static void parse_host(struct recording *recording, struct wire_cursor *record)
{
    struct host host = {};

    host.name = string_or_empty(recording, record);
    host.xen_version = string_or_empty(recording, record);
    g_strlcpy(host.processor.vendor, string_or_empty(recording, record),
              sizeof(host.processor.vendor));
    host.processor.family = wire_u32(record);
    host.processor.model = wire_u32(record);
    host.processor.stepping = wire_u32(record);
    host.processor.ibs_caps = wire_u32(record);
    host.start_ns = wire_number(record);
    host.start_unix_ns = wire_number(record);
    host.cpu_count = wire_below(record, FORMAT_MAX_CPUS + 1);
    if (recording->cpu_nodes || host.cpu_count == 0) {
        wire_fail(record);
        return;
    }
    host.cpu_nodes = recording->cpu_nodes = g_new(uint32_t, host.cpu_count);
    for (uint32_t cpu = 0; cpu < host.cpu_count; cpu++)
        recording->cpu_nodes[cpu] = wire_u32(record);
    take_memory_ranges(recording, &host, record);
    if (record->failed)
        return;
    recording->host = host;
    recording->end_ns = recording->progress.time_ns = host.start_ns;
}

static void parse_event(struct recording *recording, struct wire_cursor *record)
{
    const uint32_t cpu_count = recording_id_count(recording, COLUMN_CPU);
    const uint32_t event_index = recording->events->len;
    struct progress *progress = &recording->progress;
    struct event event;

    event.name = string_or_empty(recording, record);

    const uint64_t kind = wire_number(record);

    /* An event of a later kind still has samples to count. */
    event.kind = kind <= EVENT_IBS_FETCH ? kind : EVENT_COUNTER;
    event.period = wire_number(record);
    event.options = wire_string(record, recording->strings);
    if (recording->host.cpu_count == 0 || event_index == FORMAT_MAX_EVENTS)
        wire_fail(record);
    append(recording->events, &event, record);
    if (record->failed)
        return;

    recording->tallies =
        g_renew(struct tally, recording->tallies, progress->tally_count + cpu_count);
    progress->tallies = recording->tallies;
    for (uint32_t cpu = 0; cpu < cpu_count; cpu++)
        recording->tallies[progress->tally_count++] =
            (struct tally){.event_index = event_index, .cpu = cpu};
}

static const char *uuid_text(struct recording *recording, const uint8_t uuid[16])
{
    char text[UUID_TEXT_BYTES];
    char *end = text;

    for (unsigned i = 0; i < 16; i++) {
        const bool after_dash = i == 4 || i == 6 || i == 8 || i == 10;

        end += g_snprintf(end, text + sizeof(text) - end, after_dash ? "-%02x" : "%02x", uuid[i]);
    }
    return g_string_chunk_insert(recording->strings, text);
}

static struct recorded_domain take_domain(struct recording *recording, struct wire_cursor *record)
{
    struct domain domain = {.name = wire_string(record, recording->strings)};
    const struct wire_cursor uuid = wire_bytes(record, sizeof(domain.uuid));

    memcpy(domain.uuid, uuid.next, uuid.end - uuid.next);
    domain.domid = wire_u32(record);
    return (struct recorded_domain){.domain = domain, .uuid = uuid_text(recording, domain.uuid)};
}

static void parse_domain(struct recording *recording, struct wire_cursor *record)
{
    const struct recorded_domain domain = take_domain(recording, record);

    append(recording->domains, &domain, record);
}

static void parse_domain_amendment(struct recording *recording, struct wire_cursor *record)
{
    const uint32_t id = wire_below(record, recording->domains->len);
    const struct recorded_domain domain = take_domain(recording, record);

    replace(recording->domains, id, &domain, record);
}

static void parse_task(struct recording *recording, struct wire_cursor *record)
{
    struct task task;

    task.pid = wire_u32(record);
    task.tid = wire_u32(record);
    task.start_ns = wire_number(record);
    task.comm = wire_string(record, recording->strings);
    task.cgroup = wire_string(record, recording->strings);
    task.root_address = wire_number(record);
    append(recording->tasks, &task, record);
}

static void parse_context(struct recording *recording, struct wire_cursor *record)
{
    struct context context;

    context.domain_id = wire_below(record, recording->domains->len);
    context.vcpu = wire_u32(record);
    context.task_id = wire_below(record, recording->tasks->len);
    context.reason = wire_string(record, recording->strings);
    append(recording->contexts, &context, record);
}

static void parse_image(struct recording *recording, struct wire_cursor *record)
{
    struct image image;

    image.name = wire_string(record, recording->strings);
    image.build_id = wire_string(record, recording->strings);
    append(recording->images, &image, record);
}

static void parse_symbol(struct recording *recording, struct wire_cursor *record)
{
    struct symbol symbol;

    symbol.name = wire_string(record, recording->strings);
    symbol.offset = wire_number(record);
    append(recording->symbols, &symbol, record);
}

static struct location take_location(const struct recording *recording, struct wire_cursor *record)
{
    struct location location;

    location.mode = wire_below(record, MODE_COUNT);
    location.image_id = wire_below(record, recording->images->len);

    const uint64_t base = wire_number(record);

    location.symbol_id = wire_below(record, recording->symbols->len);
    location.offset = wire_number(record);
    location.ip = base + location.offset;
    return location;
}

static void parse_location(struct recording *recording, struct wire_cursor *record)
{
    const struct location location = take_location(recording, record);

    append(recording->locations, &location, record);
}

static void parse_location_amendment(struct recording *recording, struct wire_cursor *record)
{
    const uint32_t id = wire_below(record, recording->locations->len);
    const struct location location = take_location(recording, record);

    replace(recording->locations, id, &location, record);
}

static void parse_frame(struct recording *recording, struct wire_cursor *record)
{
    const uint32_t id = recording->frames->len;
    struct frame frame;

    frame.location_id = wire_below(record, recording->locations->len);
    frame.caller_id = id - 1 - wire_below(record, id);
    append(recording->frames, &frame, record);
}

static void parse_loss(struct recording *recording, struct wire_cursor *record)
{
    struct loss loss;

    loss.event_index = wire_below(record, recording->events->len);
    loss.cpu = wire_below(record, recording_id_count(recording, COLUMN_CPU));
    loss.time_ns = wire_number(record);
    loss.count = wire_number(record);
    append(recording->losses, &loss, record);
}

static void parse_domain_time(struct recording *recording, struct wire_cursor *record)
{
    struct domain_time time;

    time.domain_id = wire_below(record, recording->domains->len);
    time.time_ns = wire_number(record);
    time.span_ns = wire_number(record);
    time.running_ns = wire_number(record);
    time.waiting_ns = wire_number(record);
    append(recording->domain_times, &time, record);
}

static void parse_tally(struct recording *recording, struct wire_cursor *record)
{
    struct tally tally;

    tally.event_index = wire_below(record, recording->events->len);
    tally.cpu = wire_below(record, recording_id_count(recording, COLUMN_CPU));
    tally.taken = wire_number(record);
    tally.skipped = wire_number(record);
    tally.throttled = wire_number(record);
    tally.counted = wire_number(record);
    tally.counted_in_sampler = wire_number(record);
    if (!record->failed)
        recording
            ->tallies[tally.event_index * recording_id_count(recording, COLUMN_CPU) + tally.cpu] =
            tally;
}

static void parse_progress(struct recording *recording, struct wire_cursor *record)
{
    struct progress progress = recording->progress;

    progress.time_ns = wire_number(record);
    progress.sampled_cpus = wire_u32(record);
    progress.sampler_ns = wire_number(record);
    progress.agent_ns = wire_number(record);
    if (record->failed)
        return;
    recording->progress = progress;
    recording->end_ns = MAX(recording->end_ns, progress.time_ns);
}

static void (*const parsers[RECORD_KINDS])(struct recording *, struct wire_cursor *) = {
    [RECORD_HOST] = parse_host,
    [RECORD_EVENT] = parse_event,
    [RECORD_DOMAIN] = parse_domain,
    [RECORD_TASK] = parse_task,
    [RECORD_CONTEXT] = parse_context,
    [RECORD_IMAGE] = parse_image,
    [RECORD_SYMBOL] = parse_symbol,
    [RECORD_LOCATION] = parse_location,
    [RECORD_FRAME] = parse_frame,
    [RECORD_DOMAIN_AMENDMENT] = parse_domain_amendment,
    [RECORD_LOCATION_AMENDMENT] = parse_location_amendment,
    [RECORD_LOSS] = parse_loss,
    [RECORD_TALLY] = parse_tally,
    [RECORD_PROGRESS] = parse_progress,
    [RECORD_DOMAIN_TIME] = parse_domain_time,
};

bool records_apply(struct recording *recording, struct wire_cursor groups)
{
    while (wire_has_more(&groups)) {
        const uint64_t kind = wire_number(&groups);
        struct wire_cursor group = wire_block(&groups);

        if (kind >= RECORD_KINDS || !parsers[kind] || (kind == RECORD_FRAME && !recording->frames))
            continue;
        while (wire_has_more(&group)) {
            struct wire_cursor record = wire_block(&group);

            parsers[kind](recording, &record);
            if (record.failed)
                return false;
        }
    }
    return !groups.failed;
}
