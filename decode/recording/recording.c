/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/recording.h"

#include "decode/base/names.h"
#include "decode/base/text.h"
#include "decode/ibs/columns.h"
#include "decode/ibs/meaning.h"
#include "decode/recording/frames.h"
#include "decode/recording/locations.h"
#include "decode/recording/pack.h"
#include "decode/recording/parts.h"
#include "decode/recording/records.h"
#include "decode/recording/source.h"

#include <inttypes.h>

char *recording_damage_text(const char *path, uint64_t file_offset, const char *fault,
                            bool ends_reading)
{
    return g_strdup_printf(
        "%s: offset 0x%" PRIx64 ": a chunk is damaged (%s), so %s left out; copy the file again "
        "from where it was recorded, or record anew",
        path, file_offset, fault ? fault : "its contents make no sense",
        ends_reading ? "everything from there on is" : "the samples of damaged chunks are");
}

/* The first damage is the one to tell, unless a later one ends the reading. */
static void note_damage(struct recording *recording, uint64_t file_offset, const char *fault,
                        bool ends_reading)
{
    if (recording->damage && !ends_reading)
        return;
    g_free(recording->damage);
    recording->damage = recording_damage_text(recording->path, file_offset, fault, ends_reading);
}

static void note_cut(struct recording *recording)
{
    recording->cut = g_strdup_printf(
        "%s is cut short at offset 0x%" PRIx64 " (`record` still runs, was killed or found the "
        "disk full, or the copy is partial); %s",
        recording->path, source_size_bytes(recording->source),
        recording->events->len ? "it was read up to the cut" : "it holds nothing, so record anew");
}

static bool load_records(struct recording *recording, ZSTD_DCtx *zstd, struct wire_cursor payload)
{
    const uint64_t allowed_bytes = (uint64_t)(payload.end - payload.next) * FORMAT_MAX_EXPANSION;
    const size_t size = wire_below(&payload, MIN(allowed_bytes, FORMAT_MAX_CHUNK_BYTES) + 1);
    g_autofree uint8_t *groups = g_malloc(size + 1);

    return pack_unpack(zstd, wire_block(&payload), groups, size) &&
           records_apply(recording, (struct wire_cursor){.next = groups, .end = groups + size});
}

static struct batch_codec *codec_of(struct recording *recording)
{
    if (!recording->codec)
        recording->codec = batch_codec_new();
    return recording->codec;
}

static bool load_definitions(struct recording *recording, ZSTD_DCtx *zstd,
                             const struct chunk *chunk)
{
    if (chunk->kind == CHUNK_RECORDS)
        return load_records(recording, zstd, chunk->payload);

    struct column_codec *codec = batch_codec_columns(codec_of(recording));

    if (chunk->kind == CHUNK_LOCATIONS)
        return locations_load(recording, codec, chunk->payload);
    return !recording->frames || frames_load(recording, codec, chunk->payload);
}

static bool index_samples(struct recording *recording, uint64_t file_offset,
                          struct wire_cursor payload)
{
    const struct sample_chunk chunk = {
        .file_offset = file_offset,
        .head = batch_decode_head(&payload, recording->events->len),
    };

    if (payload.failed)
        return false;
    g_array_append_val(recording->chunks, chunk);
    recording->end_ns = MAX(recording->end_ns, chunk.head.last_ns);
    return true;
}

/* Returns whether to read on. */
static bool load_chunk(struct recording *recording, ZSTD_DCtx *zstd, uint64_t file_offset,
                       const struct chunk *chunk)
{
    if (chunk->state == CHUNK_CUT) {
        note_cut(recording);
        recording->cut_offset = file_offset;
        return false;
    }
    if (chunk->state != CHUNK_SOUND) {
        /* Nothing depends on samples. Ids count records, so a gap in those would shift names. */
        const bool is_harmless = chunk->state == CHUNK_BAD_PAYLOAD && chunk->kind == CHUNK_SAMPLES;

        note_damage(recording, file_offset, chunk->fault, !is_harmless);
        return is_harmless;
    }
    switch (chunk->kind) {
    case CHUNK_RECORDS:
    case CHUNK_LOCATIONS:
    case CHUNK_FRAMES:
        if (load_definitions(recording, zstd, chunk))
            return true;
        note_damage(recording, file_offset, nullptr, true);
        return false;
    case CHUNK_SAMPLES:
        if (!index_samples(recording, file_offset, chunk->payload))
            note_damage(recording, file_offset, nullptr, false);
        return true;
    case CHUNK_END:
        if (recording->events->len == 0)
            note_damage(recording, file_offset, "the recording ends without an event", true);
        else if (chunk->next_offset < source_size_bytes(recording->source))
            note_damage(recording, chunk->next_offset, "it follows the recording's end", true);
        return false;
    default:
        return true;
    }
}

static void load_chunks(struct recording *recording, uint64_t file_offset, bool only_head)
{
    ZSTD_DCtx *zstd = ZSTD_createDCtx();

    while (!only_head || recording->events->len == 0) {
        const struct chunk chunk = source_chunk(recording->source, file_offset);

        if (!load_chunk(recording, zstd, file_offset, &chunk))
            break;
        file_offset = chunk.next_offset;
    }
    ZSTD_freeDCtx(zstd);
}

struct recording *recording_new(const char *path, bool with_stacks)
{
    struct recording *recording = g_new0(struct recording, 1);

    recording->path = g_strdup(path);
    recording->kept = name_set_new();
    recording->chunks = g_array_new(FALSE, FALSE, sizeof(struct sample_chunk));
    records_create_tables(recording, with_stacks);
    return recording;
}

static struct recording *open_file(const char *path, uint64_t size_bytes, bool with_stacks,
                                   bool only_head, GError **error)
{
    struct source *source = source_open(path, error);

    if (!source)
        return nullptr;

    struct recording *recording = recording_new(path, with_stacks);

    source_limit(source, size_bytes);
    recording->source = source;
    load_chunks(recording, sizeof(struct file_header), only_head);
    if (recording->events->len > 0)
        return recording;
    (void)failure(error, "%s", recording->damage ? recording->damage : recording->cut);
    recording_free(recording);
    return nullptr;
}

struct recording *recording_open(const char *path, bool with_stacks, GError **error)
{
    return open_file(path, UINT64_MAX, with_stacks, false, error);
}

struct recording *recording_open_head(const char *path, GError **error)
{
    return open_file(path, UINT64_MAX, false, true, error);
}

struct recording *recording_open_start(const char *path, uint64_t size_bytes, bool with_stacks,
                                       GError **error)
{
    return open_file(path, size_bytes, with_stacks, false, error);
}

bool recording_read_on(struct recording *recording)
{
    if (!recording->cut || recording->parts || !source_grow(recording->source))
        return false;
    g_clear_pointer(&recording->cut, g_free);
    load_chunks(recording, recording->cut_offset, false);
    return true;
}

uint32_t recording_id_count(const struct recording *recording, enum column_kind column)
{
    switch (column) {
    case COLUMN_CPU:
        return recording->host.cpu_count + 1;
    case COLUMN_CONTEXT:
        return recording->contexts->len;
    case COLUMN_LOCATION:
        return recording->locations->len;
    case COLUMN_CALLER:
        g_assert(recording->frames);
        return recording->frames->len;
    case COLUMN_LEVEL:
        return ibs_memory_levels.count + 1;
    case COLUMN_TLB:
        return ibs_tlb_results.count + 1;
    case COLUMN_PAGE:
        return ibs_page_sizes.count + 1;
    case COLUMN_NODE:
        return recording->host.memory_range_count + 1;
    case COLUMN_WIDTH:
        return 1U << ibs_fields[OP_MEM_WIDTH].bits;
    default:
        return 0;
    }
}

static bool ids_are_defined(const struct recording *recording, uint32_t columns,
                            const struct batch *batch)
{
    for (unsigned kind = 0; kind < COLUMN_KINDS; kind++) {
        const uint32_t id_count =
            columns & COLUMN_BIT(kind) ? recording_id_count(recording, kind) : 0;

        const size_t count = id_count ? batch->head.count : 0;
        uint64_t signs = 0;

        /* In this form the compiler checks several ids at once. */
        for (size_t i = 0; i < count; i++)
            signs |= (id_count - UINT64_C(1) - batch->columns[kind][i]) | batch->columns[kind][i];
        if (signs >> 63)
            return false;
    }
    return true;
}

static bool read_stored(struct recording *recording, const struct sample_chunk *chunk,
                        uint32_t columns, struct batch *batch)
{
    const struct event *event = recording_event(recording, chunk->head.event_index);
    struct chunk stored = source_chunk(recording->source, chunk->file_offset);

    columns &= batch_columns_of(event);
    batch->head = chunk->head;
    if (stored.state == CHUNK_SOUND) {
        (void)batch_decode_head(&stored.payload, recording->events->len);
        if (batch_decode(recording->codec, stored.payload, event, columns, batch) &&
            ids_are_defined(recording, columns, batch))
            return true;
    }
    note_damage(recording, chunk->file_offset, stored.fault, false);
    return false;
}

static void derive(struct recording *recording, const struct part *part, enum event_kind kind,
                   uint32_t columns, struct batch *batch)
{
    const uint32_t host_index = part ? part->host_index : 0;

    if (!recording->deriver || recording->deriver_host_index != host_index) {
        g_free(recording->deriver);
        recording->deriver = ibs_deriver_new(batch->host);
        recording->deriver_host_index = host_index;
    }
    ibs_derive(recording->deriver, kind, columns, batch);
    for (uint32_t i = 0; part && columns & COLUMN_BIT(COLUMN_NODE) && i < batch->head.count; i++) {
        uint64_t *range = &batch->columns[COLUMN_NODE][i];

        *range += *range ? part->first_range : 0;
    }
}

bool recording_read(struct recording *recording, const struct sample_chunk *chunk, uint32_t columns,
                    struct batch *batch)
{
    const enum event_kind kind = recording_event(recording, chunk->head.event_index)->kind;
    const bool is_rewritten =
        recording->rewrite && columns & (COLUMN_BIT(COLUMN_LOCATION) | COLUMN_BIT(COLUMN_CALLER));
    const struct part *part =
        recording->parts ? parts_at(recording->parts, chunk->part_index) : nullptr;

    (void)codec_of(recording);
    batch->host = recording_host(recording, part ? part->host_index : 0);
    if (is_rewritten)
        columns |= COLUMN_BIT(COLUMN_CONTEXT) | COLUMN_BIT(COLUMN_LOCATION);
    if (!(part ? parts_read : read_stored)(recording, chunk,
                                           columns | ibs_source_columns(kind, columns), batch))
        return false;
    if (is_rewritten)
        recording->rewrite(recording->rewrite_data, batch, columns & COLUMN_BIT(COLUMN_CALLER));
    if (columns & COLUMNS_DERIVED)
        derive(recording, part, kind, columns, batch);
    return true;
}

const char *recording_keep(struct recording *recording, const char *text)
{
    return name_set_keep(recording->kept, text);
}

uint32_t recording_file_count(const struct recording *recording)
{
    return recording->parts ? recording->parts->list->len : 1;
}

uint32_t recording_host_count(const struct recording *recording)
{
    return recording->hosts ? recording->hosts->len : 1;
}

const struct host *recording_host(const struct recording *recording, uint32_t index)
{
    return recording->hosts ? &g_array_index(recording->hosts, struct host, index)
                            : &recording->host;
}

double recording_covered_ns(const struct recording *recording, uint64_t from_ns, uint64_t to_ns)
{
    const struct part whole = {.start_ns = recording->host.start_ns, .end_ns = recording->end_ns};
    double covered_ns = 0;

    for (uint32_t i = 0; i < recording_file_count(recording); i++) {
        const struct part *part = recording->parts ? parts_at(recording->parts, i) : &whole;
        const uint64_t start_ns = MAX(part->start_ns, from_ns);
        const uint64_t end_ns = MIN(part->end_ns, to_ns);

        covered_ns += end_ns > start_ns ? (double)(end_ns - start_ns) : 0;
    }
    return covered_ns;
}

double recording_sampled_ns(const struct recording *recording)
{
    const struct progress *progress = &recording->progress;

    return recording->parts ? recording->sampled_ns
                            : ((double)progress->time_ns - (double)recording->host.start_ns) *
                                  progress->sampled_cpus;
}

char *recording_event_label(const struct recording *recording, uint32_t event_index)
{
    const struct event *event = recording_event(recording, event_index);

    return event->options && *event->options
               ? g_strconcat(event->name, "/", event->options, "/", nullptr)
               : g_strdup(event->name);
}

bool recording_find_event(const struct recording *recording, const char *name,
                          uint32_t *event_index, GError **error)
{
    g_autoptr(GString) names = g_string_new(nullptr);

    for (uint32_t i = 0; i < recording->events->len; i++) {
        g_autofree char *label = recording_event_label(recording, i);

        if (g_ascii_strcasecmp(label, name) == 0) {
            *event_index = i;
            return true;
        }
    }
    for (uint32_t i = 0; i < recording->events->len; i++) {
        const char *recorded = recording_event(recording, i)->name;

        if (g_ascii_strcasecmp(recorded, name) == 0) {
            *event_index = i;
            return true;
        }
        g_autofree char *printable = text_printable(recorded);

        g_string_append_printf(names, "%s%s", i ? ", " : "", printable);
    }
    return failure(error, "%s has no event '%s'; it has %s", recording->path, name, names->str);
}

void recording_free(struct recording *recording)
{
    if (!recording)
        return;
    parts_free(recording->parts);
    g_clear_pointer(&recording->hosts, g_array_unref);
    g_clear_pointer(&recording->context_hosts, g_ptr_array_unref);
    records_free_tables(recording);
    g_array_unref(recording->chunks);
    batch_codec_free(recording->codec);
    g_hash_table_unref(recording->kept);
    g_free(recording->deriver);
    source_free(recording->source);
    g_free(recording->cut);
    g_free(recording->damage);
    g_free(recording->path);
    g_free(recording);
}
