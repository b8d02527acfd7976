/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reads a recording. Opening checks the whole file and loads what the ids stand
 * for, with every amendment applied; samples stay in the file until a batch is
 * asked for. Every id that comes out of here is within its table.
 *
 * A file that is cut or damaged still opens if its start is sound. It then
 * offers what can be trusted, and says what is wrong in `cut` or `damage`.
 */
#pragma once

#include "decode/base/error.h"
#include "decode/recording/batch.h"

/* Readers follow no more callers than this from one sample. */
#define RECORDING_MAX_CALLERS 4096U

struct recorded_domain {
    struct domain domain;
    const char *uuid; /* As text. */
};

/* What debug information says of a location. No file holds this. */
struct location_line {
    const char *srcline; /* "PATH:LINE", or NULL. */
    uint32_t inliner_id; /* The location that its function was inlined at, or ID_UNKNOWN. */
};

struct sample_chunk {
    uint64_t file_offset;
    struct batch_head head;
};

struct recording {
    char *path;
    struct host host;
    GArray *events; /* struct event */

    /* By id. Element 0 has no names, unknown numbers and the mode MODE_COUNT. */
    GArray *domains; /* struct recorded_domain */
    GArray *tasks, *contexts, *images, *symbols, *locations;
    GArray *frames; /* NULL unless opened with stacks. */
    GArray *lines;  /* struct location_line, by location. NULL unless they were looked up. */

    /* Or NULL. Changes the locations and callers of each batch that is read, and may add frames. */
    void (*rewrite)(void *data, struct batch *batch, bool has_callers);
    void *rewrite_data;

    GArray *chunks; /* struct sample_chunk, in the order of the file */
    GArray *losses;
    GArray *domain_times;     /* Empty if the recording has none. */
    struct progress progress; /* The last. Its tallies are by event, then by CPU. */
    uint64_t end_ns;          /* The latest time in the file. */

    char *cut;    /* A warning, or NULL. */
    char *damage; /* An error, or NULL. recording_read() may set it too. */

    /* Private. */
    struct source *source;
    uint64_t cut_offset; /* Of the chunk that is cut. */
    struct batch_codec *codec;
    struct ibs_deriver *deriver; /* Made on first use. */
    GStringChunk *strings;
    GHashTable *kept;
    uint32_t *cpu_nodes;
    struct memory_range *memory_ranges;
    struct tally *tallies;
};

typedef struct recording Recording; /* For g_autoptr(). */

struct recording *recording_open(const char *path, bool with_stacks, GError **error);

/*
 * Loads what a cut file has gained since, and returns whether it has grown. Ids count
 * the file's records, so nothing else may have been added to the tables.
 */
bool recording_read_on(struct recording *recording);

/*
 * Fills `batch` with those of `columns` that are derived or that the chunk's event has.
 * Returns false, and notes the damage, if the chunk must be left out.
 */
bool recording_read(struct recording *recording, const struct sample_chunk *chunk, uint32_t columns,
                    struct batch *batch);

/*
 * How many ids a column may hold, or 0 if its values are not ids. CPUs count as
 * ids, here and in losses and tallies; the last stands for a CPU that is not known.
 */
uint32_t recording_id_count(const struct recording *recording, enum column_kind column);

/* A copy that lives as long as the recording. Accepts NULL. */
const char *recording_keep(struct recording *recording, const char *text);

bool recording_find_event(const struct recording *recording, const char *name,
                          uint32_t *event_index, GError **error);

/* Accepts NULL. */
void recording_free(struct recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

#define RECORDING_TABLE(function, table, type)                                                     \
    static inline const struct type *function(const struct recording *recording, uint32_t id)      \
    {                                                                                              \
        return &g_array_index(recording->table, struct type, id);                                  \
    }

RECORDING_TABLE(recording_event, events, event)
RECORDING_TABLE(recording_domain, domains, recorded_domain)
RECORDING_TABLE(recording_task, tasks, task)
RECORDING_TABLE(recording_context, contexts, context)
RECORDING_TABLE(recording_image, images, image)
RECORDING_TABLE(recording_symbol, symbols, symbol)
RECORDING_TABLE(recording_location, locations, location)
RECORDING_TABLE(recording_frame, frames, frame)
RECORDING_TABLE(recording_line, lines, location_line)
RECORDING_TABLE(recording_chunk, chunks, sample_chunk)
RECORDING_TABLE(recording_loss, losses, loss)
RECORDING_TABLE(recording_domain_time, domain_times, domain_time)
