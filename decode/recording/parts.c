/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/recording/parts.h"

#include "decode/recording/inputs.h"
#include "decode/recording/source.h"

#define MAPPED_BYTES (32U << 20)

struct parts *parts_new(struct recording *merged)
{
    struct parts *parts = g_new0(struct parts, 1);

    parts->list = g_array_new(FALSE, FALSE, sizeof(struct part));
    parts->periods = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    parts->unifier = unifier_new(merged);
    parts->mapped = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    parts->max_mapped_bytes = MAPPED_BYTES;
    return parts;
}

/* A walk in time order takes turns among files that overlap, so those keep their maps. */
static void make_room(struct parts *parts, const struct part *coming)
{
    for (uint32_t i = parts->mapped->len; i-- > 0;) {
        struct part *part = parts_at(parts, g_array_index(parts->mapped, uint32_t, i));

        if (part->start_ns <= coming->end_ns && coming->start_ns <= part->end_ns)
            continue;
        parts->mapped_bytes -= id_maps_bytes(&part->maps);
        id_maps_clear(&part->maps);
        g_array_remove_index_fast(parts->mapped, i);
    }
    parts->max_mapped_bytes = MAX(MAPPED_BYTES, 2 * parts->mapped_bytes);
}

bool parts_map(struct parts *parts, uint32_t index, struct recording *file)
{
    struct part *part = parts_at(parts, index);

    recording_place_strays(file);

    if (parts->mapped_bytes > parts->max_mapped_bytes)
        make_room(parts, part);
    if (!unifier_map(parts->unifier, file, &part->maps)) {
        id_maps_clear(&part->maps);
        return false;
    }
    parts->mapped_bytes += id_maps_bytes(&part->maps);
    g_array_append_val(parts->mapped, index);
    return true;
}

static bool give_up(struct recording *merged, struct part *part)
{
    const bool has_vanished = inputs_has_vanished(part->path);
    g_autofree char *message = g_strdup_printf(
        "%s %s while it was read, so samples of it are left out; run the command again", part->path,
        has_vanished ? "was removed" : "changed");

    inputs_note_fault(has_vanished ? &merged->cut : &merged->damage, message);
    part->is_gone = true;
    return false;
}

static bool prepare(struct recording *merged, uint32_t index)
{
    struct parts *parts = merged->parts;
    struct part *part = parts_at(parts, index);

    if (part->is_gone)
        return false;
    if (!part->maps.domains) {
        g_autoptr(Recording) file =
            recording_open_start(part->path, part->size_bytes, merged->frames, nullptr);

        if (!file || !parts_map(parts, index, file))
            return give_up(merged, part);
    }
    if (parts->source_part != part) {
        source_free(parts->source);
        parts->source = source_open(part->path, nullptr);
        parts->source_part = part;
    }
    return parts->source || give_up(merged, part);
}

static bool map_ids(const GArray *map, uint64_t *ids, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        if (ids[i] >= map->len)
            return false;
        ids[i] = g_array_index(map, uint32_t, ids[i]);
    }
    return true;
}

static bool translate(const struct recording *merged, const struct part *part, uint32_t columns,
                      struct batch *batch)
{
    const uint32_t count = batch->head.count;
    const uint32_t cpu_count = recording_host(merged, part->host_index)->cpu_count;

    for (unsigned kind = 0; kind < COLUMN_IBS; kind++) {
        const GArray *map = columns & COLUMN_BIT(kind) ? part->maps.by_column[kind] : nullptr;

        if (map && !map_ids(map, batch->columns[kind], count))
            return false;
    }
    for (uint32_t i = 0; columns & COLUMN_BIT(COLUMN_TIME) && i < count; i++)
        batch->columns[COLUMN_TIME][i] += part->shift_ns;
    for (uint32_t i = 0; columns & COLUMN_BIT(COLUMN_CPU) && i < count; i++) {
        uint64_t *cpu = &batch->columns[COLUMN_CPU][i];

        if (*cpu > cpu_count)
            return false;
        *cpu = *cpu == cpu_count ? merged->host.cpu_count : *cpu;
    }
    return true;
}

static bool decode(struct recording *merged, const struct sample_chunk *chunk,
                   struct wire_cursor payload, uint32_t columns, struct batch *batch)
{
    const struct part *part = parts_at(merged->parts, chunk->part_index);
    struct event event = *recording_event(merged, chunk->head.event_index);

    batch->head = batch_decode_head(&payload, part->event_count);
    if (payload.failed || batch->head.count != chunk->head.count ||
        batch->head.first_ns + part->shift_ns != chunk->head.first_ns ||
        batch->head.last_ns + part->shift_ns != chunk->head.last_ns)
        return false;
    event.period = g_array_index(merged->parts->periods, uint64_t,
                                 part->first_event + batch->head.event_index);
    columns &= batch_columns_of(&event);
    if (!batch_decode(merged->codec, payload, &event, columns, batch))
        return false;
    batch->head = chunk->head;
    return translate(merged, part, columns, batch);
}

bool parts_read(struct recording *merged, const struct sample_chunk *chunk, uint32_t columns,
                struct batch *batch)
{
    if (!prepare(merged, chunk->part_index))
        return false;

    struct part *part = parts_at(merged->parts, chunk->part_index);
    const struct chunk stored = source_chunk(merged->parts->source, chunk->file_offset);

    if (stored.state == CHUNK_SOUND && decode(merged, chunk, stored.payload, columns, batch))
        return true;
    if (!part->has_fault) {
        g_autofree char *message =
            recording_damage_text(part->path, chunk->file_offset, stored.fault, false);

        inputs_note_fault(&merged->damage, message);
    }
    part->has_fault = true;
    return false;
}

void parts_free(struct parts *parts)
{
    if (!parts)
        return;
    for (uint32_t i = 0; i < parts->list->len; i++)
        id_maps_clear(&parts_at(parts, i)->maps);
    g_array_unref(parts->list);
    g_array_unref(parts->periods);
    unifier_free(parts->unifier);
    g_array_unref(parts->mapped);
    source_free(parts->source);
    g_free(parts);
}
