/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The files behind a merged recording. Private to the reader. One is open at a time, and
 * only some keep their maps of ids: the others' records are parsed again when their turn comes.
 */
#pragma once

#include "decode/recording/unifier.h"

struct part {
    const char *path;
    uint64_t size_bytes; /* When it was first read. It may have grown since. */
    uint64_t shift_ns;   /* From its clock to the merged one. */
    uint64_t start_ns, end_ns;
    uint32_t host_index;
    uint32_t first_range; /* The place of its host's memory ranges among the merged ones. */
    uint32_t first_event, event_count; /* In parts.periods. */
    struct id_maps maps;
    bool is_gone, has_fault;
};

struct parts {
    GArray *list;    /* struct part */
    GArray *periods; /* Of each file's events. */
    struct unifier *unifier;

    /* Private. */
    GArray *mapped; /* The places of those that have their maps. */
    size_t mapped_bytes, max_mapped_bytes;
    struct source *source;
    const struct part *source_part;
};

struct parts *parts_new(struct recording *merged);

static inline struct part *parts_at(const struct parts *parts, uint32_t index)
{
    return &g_array_index(parts->list, struct part, index);
}

/* Gives a part the maps for its file, as unifier_map() does, and may take other parts' away. */
bool parts_map(struct parts *parts, uint32_t index, struct recording *file);

/* Fills a batch with stored columns, in the merged recording's terms; or notes why it cannot. */
bool parts_read(struct recording *merged, const struct sample_chunk *chunk, uint32_t columns,
                struct batch *batch);

/* Accepts NULL. */
void parts_free(struct parts *parts);
