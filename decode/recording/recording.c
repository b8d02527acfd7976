/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/recording.h"

#include "decode/base/names.h"
#include "decode/base/text.h"
#include "decode/ibs/columns.h"
#include "decode/ibs/meaning.h"
#include "decode/recording/pack.h"
#include "decode/recording/records.h"
#include "decode/recording/source.h"

#include <inttypes.h>

#define MALFORMED "its contents make no sense"

/* The first damage is the one to tell, unless a later one ends the reading. */
static void note_damage(struct recording *recording, uint64_t file_offset, const char *fault,
                        bool ends_reading)
{
    if (recording->damage && !ends_reading)
        return;
    g_free(recording->damage);
    recording->damage = g_strdup_printf(
        "%s: offset 0x%" PRIx64 ": a chunk is damaged (%s), so %s left out; copy the file again "
        "from where it was recorded, or record anew",
        recording->path, file_offset, fault,
        ends_reading ? "everything from there on is" : "the samples of damaged chunks are");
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
        if (load_records(recording, zstd, chunk->payload))
            return true;
        note_damage(recording, file_offset, MALFORMED, true);
        return false;
    case CHUNK_SAMPLES:
        if (!index_samples(recording, file_offset, chunk->payload))
            note_damage(recording, file_offset, MALFORMED, false);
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

static void load_chunks(struct recording *recording, uint64_t file_offset)
{
    ZSTD_DCtx *zstd = ZSTD_createDCtx();

    for (;;) {
        const struct chunk chunk = source_chunk(recording->source, file_offset);

        if (!load_chunk(recording, zstd, file_offset, &chunk))
            break;
        file_offset = chunk.next_offset;
    }
    ZSTD_freeDCtx(zstd);
}

struct recording *recording_open(const char *path, bool with_stacks, GError **error)
{
    struct source *source = source_open(path, error);

    if (!source)
        return NULL;

    struct recording *recording = g_new0(struct recording, 1);

    recording->path = g_strdup(path);
    recording->source = source;
    recording->kept = name_set_new();
    recording->codec = batch_codec_new();
    recording->chunks = g_array_new(FALSE, FALSE, sizeof(struct sample_chunk));
    records_create_tables(recording, with_stacks);
    load_chunks(recording, sizeof(struct file_header));
    if (recording->events->len > 0)
        return recording;
    (void)failure(error, "%s", recording->damage ? recording->damage : recording->cut);
    recording_free(recording);
    return NULL;
}

bool recording_read_on(struct recording *recording)
{
    if (!recording->cut || !source_grow(recording->source))
        return false;
    g_clear_pointer(&recording->cut, g_free);
    load_chunks(recording, recording->cut_offset);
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

        for (uint32_t i = 0; id_count && i < batch->head.count; i++) {
            if (batch->columns[kind][i] >= id_count)
                return false;
        }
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
    note_damage(recording, chunk->file_offset, stored.fault ? stored.fault : MALFORMED, false);
    return false;
}

bool recording_read(struct recording *recording, const struct sample_chunk *chunk, uint32_t columns,
                    struct batch *batch)
{
    const enum event_kind kind = recording_event(recording, chunk->head.event_index)->kind;
    const bool is_rewritten =
        recording->rewrite && columns & (COLUMN_BIT(COLUMN_LOCATION) | COLUMN_BIT(COLUMN_CALLER));

    if (is_rewritten)
        columns |= COLUMN_BIT(COLUMN_CONTEXT) | COLUMN_BIT(COLUMN_LOCATION);
    if (!read_stored(recording, chunk, columns | ibs_source_columns(kind, columns), batch))
        return false;
    if (is_rewritten)
        recording->rewrite(recording->rewrite_data, batch, columns & COLUMN_BIT(COLUMN_CALLER));
    if (columns & COLUMNS_DERIVED) {
        if (!recording->deriver)
            recording->deriver = ibs_deriver_new(&recording->host);
        ibs_derive(recording->deriver, kind, columns, batch);
    }
    return true;
}

const char *recording_keep(struct recording *recording, const char *text)
{
    return name_set_keep(recording->kept, text);
}

bool recording_find_event(const struct recording *recording, const char *name,
                          uint32_t *event_index, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);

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
