/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/writer.h"

#include "decode/recording/batch.h"
#include "decode/recording/new-file.h"
#include "decode/recording/pack.h"
#include "decode/recording/sink.h"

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
    ZSTD_CCtx *zstd;
    struct batch_codec *codec;
    GString *payload, *packed;

    GString *record;               /* The one being put together. */
    GString *groups[RECORD_KINDS]; /* Finished records, by kind: like packs well with like. */
    size_t pending_bytes;
    uint32_t last_ids[RECORD_KINDS];

    uint32_t event_count;
    struct stream streams[];
};

static void write_records(struct writer *writer)
{
    GString *payload = writer->payload;
    size_t unpacked_bytes = 0;

    if (!writer->pending_bytes)
        return;
    g_string_truncate(writer->packed, 0);
    for (unsigned kind = 0; kind < RECORD_KINDS; kind++) {
        if (!writer->groups[kind]->len)
            continue;
        g_string_truncate(payload, 0);
        wire_put_number(payload, kind);
        wire_put_block(payload, writer->groups[kind]);
        writer->pending_bytes -= writer->groups[kind]->len;
        g_string_truncate(writer->groups[kind], 0);
        pack_piece(writer->zstd, writer->packed, payload->str, payload->len,
                   writer->pending_bytes == 0);
        unpacked_bytes += payload->len;
    }
    g_string_truncate(payload, 0);
    wire_put_number(payload, unpacked_bytes);
    wire_put_block(payload, writer->packed);
    while (payload->len * FORMAT_MAX_EXPANSION < unpacked_bytes)
        g_string_append_c(payload, 0);
    sink_put_chunk(&writer->sink, CHUNK_RECORDS, payload);
}

static void write_samples(struct writer *writer, struct stream *stream)
{
    /* Definitions go first, so that no cut parts a sample from its names. */
    write_records(writer);
    if (!stream->batch.head.count)
        return;
    g_string_truncate(writer->payload, 0);
    batch_encode(writer->codec, &stream->batch, &stream->event, writer->payload);
    sink_put_chunk(&writer->sink, CHUNK_SAMPLES, writer->payload);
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
    GString *group = writer->groups[kind];
    const size_t bytes_before = group->len;

    wire_put_block(group, writer->record);
    g_string_truncate(writer->record, 0);
    writer->pending_bytes += group->len - bytes_before;
    if (writer->pending_bytes >= PENDING_RECORD_BYTES)
        write_records(writer);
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
        return NULL;
    }

    struct writer *writer = g_malloc0(sizeof(*writer) + event_count * sizeof(struct stream));

    writer->zstd = ZSTD_createCCtx();
    writer->codec = batch_codec_new();
    writer->payload = g_string_new(NULL);
    writer->packed = g_string_new(NULL);
    writer->record = g_string_new(NULL);
    for (unsigned kind = 0; kind < RECORD_KINDS; kind++)
        writer->groups[kind] = g_string_new(NULL);

    sink_open(&writer->sink, fd, path);
    add_host(writer, host);
    for (uint32_t i = 0; i < event_count; i++)
        add_event(writer, &events[i]);
    write_records(writer);
    if (sink_check(&writer->sink, error))
        return writer;
    writer_free(writer);
    return NULL;
}

struct writer *writer_create(const char *path, const struct host *host, const struct event *events,
                             uint32_t event_count, GError **error)
{
    g_auto(NewFile) file = {0};
    const int fd =
        check_limits(host, event_count, error) ? new_file_create(&file, path, error) : -1;
    struct writer *writer =
        fd < 0 ? NULL : writer_start(fd, path, host, events, event_count, error);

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
    return end_record(writer, RECORD_SYMBOL);
}

static void put_location(struct writer *writer, const struct location *location)
{
    /* What an image's locations share comes first, as one run for the compressor. */
    put_number(writer, location->mode);
    put_number(writer, location->image_id);
    put_number(writer, location->ip - location->offset);
    put_number(writer, location->symbol_id);
    put_number(writer, location->offset);
}

uint32_t writer_add_location(struct writer *writer, const struct location *location)
{
    put_location(writer, location);
    return end_record(writer, RECORD_LOCATION);
}

void writer_amend_location(struct writer *writer, uint32_t id, const struct location *location)
{
    put_number(writer, id);
    put_location(writer, location);
    end_record(writer, RECORD_LOCATION_AMENDMENT);
}

uint32_t writer_add_frame(struct writer *writer, const struct frame *frame)
{
    put_number(writer, frame->location_id);
    /* Counted back from the frame before, which leaves no way to spell a cycle. */
    put_number(writer, writer->last_ids[RECORD_FRAME] - frame->caller_id);
    return end_record(writer, RECORD_FRAME);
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
        write_samples(writer, stream);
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
        write_samples(writer, &writer->streams[i]);
    return sink_check(&writer->sink, error);
}

bool writer_finish(struct writer *writer, const struct progress *progress, GError **error)
{
    if (!writer_flush(writer, progress, error))
        return false;
    g_string_truncate(writer->payload, 0);
    sink_put_chunk(&writer->sink, CHUNK_END, writer->payload);
    sink_sync(&writer->sink);
    return sink_check(&writer->sink, error);
}

uint64_t writer_size_bytes(const struct writer *writer)
{
    return writer->sink.size_bytes;
}

void writer_free(struct writer *writer)
{
    if (!writer)
        return;
    sink_close(&writer->sink);
    ZSTD_freeCCtx(writer->zstd);
    batch_codec_free(writer->codec);
    g_string_free(writer->payload, TRUE);
    g_string_free(writer->packed, TRUE);
    g_string_free(writer->record, TRUE);
    for (unsigned kind = 0; kind < RECORD_KINDS; kind++)
        g_string_free(writer->groups[kind], TRUE);
    for (uint32_t i = 0; i < writer->event_count; i++)
        batch_clear(&writer->streams[i].batch);
    g_free(writer);
}
