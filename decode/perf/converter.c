/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/perf/converter.h"

#include "decode/perf/events.h"
#include "decode/perf/stacks.h"
#include "decode/recording/format.h"

#define NO_EVENT          UINT32_MAX
#define LINUX_MAX_CPUS    8192U /* For a file that does not say. */
#define STRING_POOL_BYTES 1024
#define QUEUE_SAMPLES     8U

/* Samples that the user's own BPF filter dropped. */
#define MISC_LOST_SAMPLES_BPF (1U << 15)

/* A sample that waits for the cache misses of its stack. */
struct queued_sample {
    const struct perf_event *event;
    struct sample sample;
    uint64_t registers[IBS_OP_REGISTERS];
    struct placed_stack stack;
};

struct converter {
    const struct perf_header *header;
    const struct import_options *options;
    struct naming *naming;
    struct machine *machine;
    GError *error;
    uint32_t ibs_caps;
    bool has_ibs_caps;
    uint32_t cpu_count;

    /*
     * The kernel tells of a full ring as it goes, for all the ring's events and
     * records together. A newer perf ends with each event's own count of the same.
     */
    GArray *ring_losses, *event_losses, *hardware_losses; /* struct loss, with perf's indices */

    /* From the first sample on. */
    struct writer *writer;
    struct stacks *stacks;
    struct queued_sample *queue;
    size_t queue_head, queue_tail;
    GArray *event_indices; /* The recording's for each of perf's, or NO_EVENT. */
    uint32_t event_count;
    uint64_t *taken;        /* See taken_on(). */
    uint32_t domain_ids[2]; /* The second is that of guests. */
    uint64_t start_ns, end_ns;
};

struct converter *converter_new(const struct perf_header *header,
                                const struct import_options *options, GError **error)
{
    struct naming *naming = naming_new(header, options, error);

    if (!naming)
        return nullptr;

    struct converter *converter = g_new(struct converter, 1);

    *converter = (struct converter){
        .header = header,
        .options = options,
        .naming = naming,
        .machine = machine_new(images_new(header, naming)),
        .ring_losses = g_array_new(FALSE, FALSE, sizeof(struct loss)),
        .event_losses = g_array_new(FALSE, FALSE, sizeof(struct loss)),
        .hardware_losses = g_array_new(FALSE, FALSE, sizeof(struct loss)),
        .event_indices = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
    };
    return converter;
}

void converter_free(struct converter *converter)
{
    if (!converter)
        return;
    stacks_free(converter->stacks);
    g_free(converter->queue);
    writer_free(converter->writer);
    machine_free(converter->machine);
    naming_free(converter->naming);
    g_array_unref(converter->ring_losses);
    g_array_unref(converter->event_losses);
    g_array_unref(converter->hardware_losses);
    g_array_unref(converter->event_indices);
    g_free(converter->taken);
    g_clear_error(&converter->error);
    g_free(converter);
}

const char *converter_check(struct converter *converter, const struct perf_record *record)
{
    const struct perf_header *header = converter->header;

    if (record->type != PERF_RECORD_SAMPLE)
        return nullptr;
    if (!converter->cpu_count)
        converter->cpu_count = header->cpu_count               ? header->cpu_count
                               : record->cpu == NUMBER_UNKNOWN ? 1
                                                               : LINUX_MAX_CPUS;
    if (record->cpu != NUMBER_UNKNOWN && record->cpu >= converter->cpu_count)
        return "a sample is from a CPU that the machine does not have";
    if (converter->writer && record->event->index >= converter->event_indices->len)
        return "a sample's event was described after the samples began";

    const enum event_kind kind = perf_event_kind(header, record->event);
    uint64_t registers[IBS_OP_REGISTERS];
    uint32_t caps;

    if (format_ibs_registers(kind)) {
        if (!perf_ibs_unpack(kind, record->sample.raw, &caps, registers))
            return "an IBS sample is too short for its registers";
        if (!converter->has_ibs_caps)
            converter->ibs_caps = caps;
        converter->has_ibs_caps = true;
    }
    return nullptr;
}

bool converter_awaits_ibs(const struct converter *converter)
{
    const struct perf_header *header = converter->header;

    if (converter->has_ibs_caps || converter->writer)
        return false;
    for (guint i = 0; i < header->events->len; i++) {
        if (format_ibs_registers(perf_event_kind(header, header->events->pdata[i])))
            return true;
    }
    return false;
}

static int compare_ranges(const void *left, const void *right)
{
    const struct memory_range *a = left;
    const struct memory_range *b = right;

    return (a->start_pa > b->start_pa) - (a->start_pa < b->start_pa);
}

/* A block that two nodes share is listed by both, and stays with the first. */
static GArray *ordered_memory(const struct perf_header *header)
{
    GArray *ranges = g_array_copy(header->memory_ranges);
    uint64_t end_pa = 0;
    guint kept = 0;

    g_array_sort(ranges, compare_ranges);
    for (guint i = 0; i < ranges->len; i++) {
        struct memory_range range = g_array_index(ranges, struct memory_range, i);

        range.start_pa = MAX(range.start_pa, end_pa);
        if (range.start_pa < range.end_pa) {
            g_array_index(ranges, struct memory_range, kept++) = range;
            end_pa = range.end_pa;
        }
    }
    return g_array_set_size(ranges, kept);
}

static const char *host_name(const struct converter *converter)
{
    return converter->header->host_name ? converter->header->host_name : "host";
}

static bool start_recording(struct converter *converter, uint64_t time_ns)
{
    const struct perf_header *header = converter->header;
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(struct event));
    g_autoptr(GStringChunk) strings = g_string_chunk_new(STRING_POOL_BYTES);
    g_autoptr(GArray) memory = ordered_memory(header);

    for (guint i = 0; i < header->events->len; i++) {
        const struct perf_event *event = header->events->pdata[i];
        const uint32_t index = perf_event_has_samples(event) ? events->len : NO_EVENT;

        if (index == FORMAT_MAX_EVENTS)
            return failure(&converter->error, "a recording holds at most %u events; record fewer",
                           FORMAT_MAX_EVENTS);
        if (index != NO_EVENT)
            perf_event_describe(header, event, events, strings);
        g_array_append_val(converter->event_indices, index);
    }
    if (!converter->cpu_count)
        converter->cpu_count = MAX(header->cpu_count, 1);

    struct host host = {
        .name = host_name(converter),
        .xen_version = "",
        .processor = header->processor,
        .cpu_count = converter->cpu_count,
        .cpu_nodes = header->cpu_nodes,
        .start_ns = time_ns,
        .start_unix_ns = header->unix_offset_ns ? time_ns + header->unix_offset_ns : 0,
        .memory_range_count = memory->len,
        .memory_ranges = (const struct memory_range *)memory->data,
    };

    host.processor.ibs_caps = converter->ibs_caps;
    converter->writer =
        writer_create(converter->options->output_path, &host, (const struct event *)events->data,
                      events->len, &converter->error);
    if (!converter->writer)
        return false;
    writer_use_thread(converter->writer);
    converter->stacks = stacks_new(converter->machine, converter->writer);
    converter->queue = g_new0(struct queued_sample, QUEUE_SAMPLES);
    converter->event_count = events->len;
    converter->taken = g_new0(uint64_t, (size_t)events->len *(host.cpu_count + 1));
    converter->start_ns = converter->end_ns = time_ns;
    return true;
}

static uint32_t event_index_of(const struct converter *converter, uint32_t perf_index)
{
    return perf_index < converter->event_indices->len
               ? g_array_index(converter->event_indices, uint32_t, perf_index)
               : NO_EVENT;
}

static uint32_t context_of(struct converter *converter, struct thread *thread, bool is_guest)
{
    uint32_t *domain_id = &converter->domain_ids[is_guest];
    uint32_t *id = &thread->context_ids[is_guest];

    if (!*domain_id) {
        g_autofree char *name =
            g_strconcat(host_name(converter), is_guest ? "-guests" : "", nullptr);
        const struct domain domain = {.name = name, .uuid[15] = is_guest, .domid = is_guest};

        *domain_id = writer_add_domain(converter->writer, &domain);
    }
    if (!*id) {
        const struct context context = {
            .domain_id = *domain_id,
            .vcpu = NUMBER_UNKNOWN,
            .task_id = writer_add_task(converter->writer, &thread->task),
        };

        *id = writer_add_context(converter->writer, &context);
    }
    return *id;
}

static uint32_t known_cpu(const struct converter *converter, uint32_t cpu)
{
    return cpu < converter->cpu_count ? cpu : NUMBER_UNKNOWN;
}

static uint64_t *taken_on(const struct converter *converter, uint32_t event_index, uint32_t cpu)
{
    const uint32_t cpu_count = converter->cpu_count;

    return &converter->taken[event_index * (cpu_count + 1) + format_cpu(cpu_count, cpu)];
}

static unsigned cpu_mode_at(uint64_t ip, bool is_guest)
{
    if (ip >> 63)
        return is_guest ? PERF_RECORD_MISC_GUEST_KERNEL : PERF_RECORD_MISC_KERNEL;
    return is_guest ? PERF_RECORD_MISC_GUEST_USER : PERF_RECORD_MISC_USER;
}

static void write_sample(struct converter *converter, const struct perf_event *event,
                         struct sample *sample)
{
    sample->event_index = event_index_of(converter, event->index);
    if (sample->event_index == NO_EVENT)
        return;
    writer_add_sample(converter->writer, sample);
    ++*taken_on(converter, sample->event_index, sample->cpu);
}

/* When a group's leader samples for all, each member's period is what it has counted since. */
static void write_group(struct converter *converter, const struct perf_record *record,
                        struct sample *sample)
{
    const struct perf_header *header = converter->header;
    struct wire_cursor counts = record->sample.counts;
    uint64_t id;
    uint64_t value;

    while (perf_record_next_count(record->event, &counts, &id, &value)) {
        struct perf_counter *counter = perf_header_counter(header, id);

        if (!counter || counter->event == record->event)
            continue;
        /* A value falls where threads share an id, and then it says nothing of a period. */
        sample->period = value > counter->value ? value - counter->value : 0;
        counter->value = value;
        if (sample->period && !format_ibs_registers(perf_event_kind(header, counter->event)))
            write_sample(converter, counter->event, sample);
    }
}

static void shorten_queue(struct converter *converter, size_t length)
{
    while (converter->queue_head - converter->queue_tail > length) {
        struct queued_sample *queued = &converter->queue[converter->queue_tail++ % QUEUE_SAMPLES];

        stacks_resolve(converter->stacks, &queued->stack, &queued->sample);
        write_sample(converter, queued->event, &queued->sample);
    }
}

static void add_sample(struct converter *converter, const struct perf_record *record)
{
    const enum event_kind kind = perf_event_kind(converter->header, record->event);
    struct thread *thread = machine_thread(converter->machine, record->pid, record->tid);
    unsigned cpu_mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    const bool is_guest =
        cpu_mode == PERF_RECORD_MISC_GUEST_KERNEL || cpu_mode == PERF_RECORD_MISC_GUEST_USER;
    uint64_t ip = record->sample.ip;
    struct queued_sample *queued = &converter->queue[converter->queue_head++ % QUEUE_SAMPLES];
    uint64_t *registers = queued->registers;
    uint32_t caps;

    queued->event = record->event;
    queued->sample = (struct sample){
        .time_ns = MAX(record->time_ns, converter->start_ns),
        .period = record->sample.period,
        .cpu = known_cpu(converter, record->cpu),
        .context_id = context_of(converter, thread, is_guest),
        .ibs = registers,
    };
    if (format_ibs_registers(kind))
        memset(registers, 0, sizeof(queued->registers));
    if (format_ibs_registers(kind) && perf_ibs_unpack(kind, record->sample.raw, &caps, registers))
        registers[kind == EVENT_IBS_OP ? IBS_OP_FRAME_IP : IBS_FETCH_FRAME_IP] =
            perf_ibs_address(kind, caps, registers, &ip)
                ? stacks_first_address(record->sample.chain)
                : ip;
    if (ip != record->sample.ip || cpu_mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN)
        cpu_mode = cpu_mode_at(ip, is_guest);
    stacks_place(converter->stacks, thread, cpu_mode, ip, record->sample.chain, &queued->stack);
    converter->end_ns = MAX(converter->end_ns, queued->sample.time_ns);

    const bool has_group = wire_has_more(&record->sample.counts);

    shorten_queue(converter, has_group ? 0 : QUEUE_SAMPLES - 1);
    if (has_group)
        write_group(converter, record, &queued->sample);
}

static void note_loss(struct converter *converter, const struct perf_record *record)
{
    const struct loss loss = {record->time_ns, record->event->index, record->cpu, record->lost};

    if (record->type == PERF_RECORD_LOST)
        g_array_append_val(converter->ring_losses, loss);
    else if (!(record->misc & MISC_LOST_SAMPLES_BPF))
        g_array_append_val(record->time_ns ? converter->hardware_losses : converter->event_losses,
                           loss);
}

void converter_add(struct converter *converter, const struct perf_record *record)
{
    if (converter->error)
        return;
    if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
        note_loss(converter, record);
    else if (record->type != PERF_RECORD_SAMPLE)
        machine_apply(converter->machine, record);
    else if (converter->writer || start_recording(converter, record->time_ns))
        add_sample(converter, record);
}

bool converter_has_failed(const struct converter *converter)
{
    return converter->error;
}

/* Losses of an event without samples go to `stand_in`, which may be NO_EVENT. */
static void write_losses(struct converter *converter, const GArray *losses, uint32_t stand_in)
{
    for (guint i = 0; i < losses->len; i++) {
        struct loss loss = g_array_index(losses, struct loss, i);
        const uint32_t index = event_index_of(converter, loss.event_index);

        loss.event_index = index == NO_EVENT ? stand_in : index;
        if (loss.event_index == NO_EVENT || loss.count == 0)
            continue;
        loss.cpu = known_cpu(converter, loss.cpu);
        loss.time_ns = loss.time_ns ? CLAMP(loss.time_ns, converter->start_ns, converter->end_ns)
                                    : converter->end_ns;
        writer_add_loss(converter->writer, &loss);
        *taken_on(converter, loss.event_index, loss.cpu) += loss.count;
    }
}

bool converter_finish(struct converter *converter, bool *is_written, GError **error)
{
    *is_written = converter->writer;
    if (converter->error)
        return failure(error, "%s", converter->error->message);
    if (!converter->writer)
        return true;

    shorten_queue(converter, 0);
    if (converter->event_losses->len)
        write_losses(converter, converter->event_losses, NO_EVENT);
    else
        write_losses(converter, converter->ring_losses, 0);
    write_losses(converter, converter->hardware_losses, NO_EVENT);

    g_autoptr(GArray) tallies = g_array_new(FALSE, FALSE, sizeof(struct tally));
    struct progress progress = {.time_ns = converter->end_ns};

    for (uint32_t cpu = 0; cpu <= converter->cpu_count; cpu++) {
        const guint before = tallies->len;

        for (uint32_t event = 0; event < converter->event_count; event++) {
            const struct tally tally = {
                .event_index = event,
                .cpu = known_cpu(converter, cpu),
                .taken = *taken_on(converter, event, cpu),
            };

            if (tally.taken)
                g_array_append_val(tallies, tally);
        }
        /* Samples without a CPU may be from any. */
        if (tallies->len > before)
            progress.sampled_cpus = cpu < converter->cpu_count ? progress.sampled_cpus + 1 : cpu;
    }
    progress.tally_count = tallies->len;
    progress.tallies = (const struct tally *)tallies->data;
    return writer_finish(converter->writer, &progress, error);
}
