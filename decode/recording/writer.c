/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/writer.h"

#include "decode/recording/bundle.h"
#include "decode/recording/new-file.h"

#include <string.h>
#include <unistd.h>

#define PENDING_RECORD_BYTES (1U << 20)

struct stream {
    struct event event; /* Without its name. */
    struct batch batch;
};

struct writer {
    uint32_t cpu_count;
    struct sink sink;
    struct bundler *bundler;
    struct bundle *bundle; /* Its current one. */

    GString *record; /* The one being put together. */
    uint32_t last_ids[RECORD_KINDS];
    uint32_t stray_location_id;
    struct recent_symbols symbols;

    uint32_t event_count;
    struct stream streams[];
};

/* `stream` may be NULL. */
static void write_pending(struct writer *writer, struct stream *stream)
{
    writer->bundle->frames.stray_location_id = writer->stray_location_id;
    bundler_write(writer->bundler, stream ? &stream->batch : nullptr,
                  stream ? &stream->event : nullptr);
    writer->bundle = bundler_current(writer->bundler);
}

static void put_number(struct writer *writer, uint64_t value)
{
    wire_put_number(writer->record, value);
}

static void put_string(struct writer *writer, const char *string)
{
    wire_put_string(writer->record, string);
}

/* Returns the record's number among its kind, which is the id of a definition. */
static uint32_t end_record(struct writer *writer, enum record_kind kind)
{
    GString *group = writer->bundle->groups[kind];
    const size_t bytes_before = group->len;

    wire_put_block(group, writer->record);
    g_string_truncate(writer->record, 0);
    writer->bundle->record_bytes += group->len - bytes_before;
    if (writer->bundle->record_bytes >= PENDING_RECORD_BYTES)
        write_pending(writer, nullptr);
    return ++writer->last_ids[kind];
}

static void add_host(struct writer *writer, const struct host *host)
{
    const struct processor *processor = &host->processor;
    g_autofree char *vendor = g_strndup(processor->vendor, sizeof(processor->vendor) - 1);

    put_string(writer, host->name);
    put_string(writer, host->xen_version);
    put_string(writer, vendor);
    put_number(writer, processor->family);
    put_number(writer, processor->model);
    put_number(writer, processor->stepping);
    put_number(writer, processor->ibs_caps);
    put_number(writer, host->start_ns);
    put_number(writer, host->start_unix_ns);
    writer->cpu_count = host->cpu_count;
    put_number(writer, host->cpu_count);
    for (uint32_t cpu = 0; cpu < host->cpu_count; cpu++)
        put_number(writer, host->cpu_nodes ? host->cpu_nodes[cpu] : 0);
    put_number(writer, host->memory_range_count);
    for (uint32_t i = 0; i < host->memory_range_count; i++) {
        put_number(writer, host->memory_ranges[i].start_pa);
        put_number(writer, host->memory_ranges[i].end_pa);
        put_number(writer, host->memory_ranges[i].node);
    }
    end_record(writer, RECORD_HOST);
}

static void add_event(struct writer *writer, const struct event *event)
{
    struct stream *stream = &writer->streams[writer->event_count];

    stream->event = (struct event){.kind = event->kind, .period = event->period};
    stream->batch.head.event_index = writer->event_count++;
    batch_reserve(&stream->batch, batch_columns_of(event), FORMAT_MAX_CHUNK_SAMPLES);
    put_string(writer, event->name);
    put_number(writer, event->kind);
    put_number(writer, event->period);
    put_string(writer, event->options);
    end_record(writer, RECORD_EVENT);
}

static bool check_limits(const struct host *host, uint32_t event_count, GError **error)
{
    if (event_count == 0 || event_count > FORMAT_MAX_EVENTS || host->cpu_count == 0 ||
        host->cpu_count > FORMAT_MAX_CPUS)
        return failure(error, "a recording holds 1 to %u events and 1 to %u CPUs, not %u and %u",
                       FORMAT_MAX_EVENTS, FORMAT_MAX_CPUS, event_count, host->cpu_count);
    return host->memory_range_count <= FORMAT_MAX_MEMORY_RANGES ||
           failure(error, "a recording holds up to %u memory ranges, not %u",
                   FORMAT_MAX_MEMORY_RANGES, host->memory_range_count);
}

struct writer *writer_start(int fd, const char *path, const struct host *host,
                            const struct event *events, uint32_t event_count, GError **error)
{
    if (!check_limits(host, event_count, error)) {
        close(fd);
        return nullptr;
    }

    struct writer *writer = g_malloc0(sizeof(*writer) + event_count * sizeof(struct stream));

    writer->bundler = bundler_new(&writer->sink);
    writer->bundle = bundler_current(writer->bundler);
    writer->record = g_string_new(nullptr);

    sink_open(&writer->sink, fd, path);
    add_host(writer, host);
    for (uint32_t i = 0; i < event_count; i++)
        add_event(writer, &events[i]);
    write_pending(writer, nullptr);
    if (sink_check(&writer->sink, error))
        return writer;
    writer_free(writer);
    return nullptr;
}

struct writer *writer_create(const char *path, const struct host *host, const struct event *events,
                             uint32_t event_count, GError **error)
{
    g_auto(NewFile) file = {};
    const int fd =
        check_limits(host, event_count, error) ? new_file_create(&file, path, error) : -1;
    struct writer *writer =
        fd < 0 ? nullptr : writer_start(fd, path, host, events, event_count, error);

    if (!writer)
        new_file_undo(&file);
    return writer;
}

static void put_domain(struct writer *writer, const struct domain *domain)
{
    put_string(writer, domain->name);
    g_string_append_len(writer->record, (const char *)domain->uuid, sizeof(domain->uuid));
    put_number(writer, domain->domid);
}

uint32_t writer_add_domain(struct writer *writer, const struct domain *domain)
{
    put_domain(writer, domain);
    return end_record(writer, RECORD_DOMAIN);
}

void writer_amend_domain(struct writer *writer, uint32_t id, const struct domain *domain)
{
    put_number(writer, id);
    put_domain(writer, domain);
    end_record(writer, RECORD_DOMAIN_AMENDMENT);
}

uint32_t writer_add_task(struct writer *writer, const struct task *task)
{
    put_number(writer, task->pid);
    put_number(writer, task->tid);
    put_number(writer, task->start_ns);
    put_string(writer, task->comm);
    put_string(writer, task->cgroup);
    put_number(writer, task->root_address);
    return end_record(writer, RECORD_TASK);
}

uint32_t writer_add_context(struct writer *writer, const struct context *context)
{
    put_number(writer, context->domain_id);
    put_number(writer, context->vcpu);
    put_number(writer, context->task_id);
    put_string(writer, context->reason);
    return end_record(writer, RECORD_CONTEXT);
}

uint32_t writer_add_image(struct writer *writer, const struct image *image)
{
    put_string(writer, image->name);
    put_string(writer, image->build_id);
    return end_record(writer, RECORD_IMAGE);
}

uint32_t writer_add_symbol(struct writer *writer, const struct symbol *symbol)
{
    put_string(writer, symbol->name);
    put_number(writer, symbol->offset);
    locations_note_symbol(&writer->symbols, writer->last_ids[RECORD_SYMBOL] + 1, symbol);
    return end_record(writer, RECORD_SYMBOL);
}

uint32_t writer_add_location(struct writer *writer, const struct location *location)
{
    locations_add(&writer->bundle->locations, &writer->symbols, location);
    if (writer->bundle->locations.count == FORMAT_MAX_CHUNK_SAMPLES)
        write_pending(writer, nullptr);
    return ++writer->last_ids[RECORD_LOCATION];
}

void writer_amend_location(struct writer *writer, uint32_t id, const struct location *location)
{
    /* Records are written before the locations that wait with them. */
    if (id > writer->last_ids[RECORD_LOCATION] - writer->bundle->locations.count)
        write_pending(writer, nullptr);
    put_number(writer, id);
    put_number(writer, location->mode);
    put_number(writer, location->image_id);
    put_number(writer, location->ip - location->offset);
    put_number(writer, location->symbol_id);
    put_number(writer, location->offset);
    end_record(writer, RECORD_LOCATION_AMENDMENT);
}

uint32_t writer_add_frame(struct writer *writer, const struct frame *frame)
{
    struct frame_batch *frames = &writer->bundle->frames;

    frames->location_ids[frames->count] = frame->location_id;
    frames->steps_back[frames->count] = writer->last_ids[RECORD_FRAME] - frame->caller_id;
    if (++frames->count == FORMAT_MAX_CHUNK_SAMPLES)
        write_pending(writer, nullptr);
    return ++writer->last_ids[RECORD_FRAME];
}

uint32_t writer_add_stray(struct writer *writer, uint64_t user_va, uint32_t caller_id)
{
    struct frame_batch *frames = &writer->bundle->frames;

    if (!writer->stray_location_id)
        writer->stray_location_id =
            writer_add_location(writer, &(struct location){.mode = MODE_USER});
    frames->stray_ips[frames->stray_count++] = user_va;
    return writer_add_frame(writer, &(struct frame){writer->stray_location_id, caller_id});
}

void writer_add_sample(struct writer *writer, const struct sample *sample)
{
    g_assert(sample->event_index < writer->event_count);

    struct stream *stream = &writer->streams[sample->event_index];
    uint64_t *const *columns = stream->batch.columns;
    const uint32_t row = stream->batch.head.count++;
    const uint32_t registers = format_ibs_registers(stream->event.kind);

    columns[COLUMN_TIME][row] = sample->time_ns;
    columns[COLUMN_PERIOD][row] = sample->period;
    columns[COLUMN_CPU][row] = format_cpu(writer->cpu_count, sample->cpu);
    columns[COLUMN_CONTEXT][row] = sample->context_id;
    columns[COLUMN_LOCATION][row] = sample->location_id;
    columns[COLUMN_CALLER][row] = sample->caller_id;
    for (uint32_t i = 0; i < registers; i++)
        columns[COLUMN_IBS + i][row] = sample->ibs[i];
    if (stream->batch.head.count == FORMAT_MAX_CHUNK_SAMPLES)
        write_pending(writer, stream);
}

void writer_add_loss(struct writer *writer, const struct loss *loss)
{
    put_number(writer, loss->event_index);
    put_number(writer, format_cpu(writer->cpu_count, loss->cpu));
    put_number(writer, loss->time_ns);
    put_number(writer, loss->count);
    end_record(writer, RECORD_LOSS);
}

void writer_add_domain_time(struct writer *writer, const struct domain_time *time)
{
    put_number(writer, time->domain_id);
    put_number(writer, time->time_ns);
    put_number(writer, time->span_ns);
    put_number(writer, time->running_ns);
    put_number(writer, time->waiting_ns);
    end_record(writer, RECORD_DOMAIN_TIME);
}

bool writer_flush(struct writer *writer, const struct progress *progress, GError **error)
{
    for (uint32_t i = 0; i < progress->tally_count; i++) {
        const struct tally *tally = &progress->tallies[i];

        put_number(writer, tally->event_index);
        put_number(writer, format_cpu(writer->cpu_count, tally->cpu));
        put_number(writer, tally->taken);
        put_number(writer, tally->skipped);
        put_number(writer, tally->throttled);
        put_number(writer, tally->counted);
        put_number(writer, tally->counted_in_sampler);
        end_record(writer, RECORD_TALLY);
    }
    put_number(writer, progress->time_ns);
    put_number(writer, progress->sampled_cpus);
    put_number(writer, progress->sampler_ns);
    put_number(writer, progress->agent_ns);
    end_record(writer, RECORD_PROGRESS);

    for (uint32_t i = 0; i < writer->event_count; i++)
        write_pending(writer, &writer->streams[i]);
    bundler_wait(writer->bundler);
    return sink_check(&writer->sink, error);
}

bool writer_finish(struct writer *writer, const struct progress *progress, GError **error)
{
    if (!writer_flush(writer, progress, error))
        return false;
    sink_put_chunk(&writer->sink, CHUNK_END, g_string_truncate(writer->record, 0));
    sink_sync(&writer->sink);
    return sink_check(&writer->sink, error);
}

void writer_use_thread(struct writer *writer)
{
    bundler_use_thread(writer->bundler);
}

uint64_t writer_size_bytes(const struct writer *writer)
{
    bundler_wait(writer->bundler);
    return writer->sink.size_bytes;
}

void writer_free(struct writer *writer)
{
    if (!writer)
        return;
    bundler_free(writer->bundler);
    sink_close(&writer->sink);
    g_string_free(writer->record, TRUE);
    for (uint32_t i = 0; i < writer->event_count; i++)
        batch_clear(&writer->streams[i].batch);
    g_free(writer);
}
