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

#define RECORDING_NO_WALL_CLOCK                                                                    \
    "%s does not know the time of day; give --time in seconds from its start"

struct recorded_domain {
    struct domain domain;
    const char *uuid; /* As text. */
    const char *host; /* NULL unless the recording is merged. */
};

/* What debug information says of a location. No file holds this. */
struct location_line {
    const char *srcline; /* "PATH:LINE", or NULL. */
    uint32_t inliner_id; /* The location that its function was inlined at, or ID_UNKNOWN. */
};

struct sample_chunk {
    uint64_t file_offset;
    struct batch_head head;
    uint32_t part_index; /* Which file of a merged recording. */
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

    /* Zero unless the recording is merged from many files: see merge.h. */
    bool has_many_hosts;
    GPtrArray *context_hosts; /* The name of each context's host. */
    uint64_t mixed_periods;   /* A bit for each event whose period differs between files. */

    /* Private. */
    struct parts *parts;
    GArray *hosts;
    double sampled_ns;
    struct source *source;
    uint64_t cut_offset; /* Of the chunk that is cut. */
    struct batch_codec *codec;
    GArray *stray_ips; /* Of the frames from this id on that have this location. */
    uint32_t first_stray_frame_id, stray_location_id;
    uint32_t first_placed_stray_id, placed_stray_count; /* Locations. */
    struct ibs_deriver *deriver;                        /* Made on first use. */
    uint32_t deriver_host_index;
    GStringChunk *strings;
    GHashTable *kept;
    uint32_t *cpu_nodes;
    struct memory_range *memory_ranges;
    struct tally *tallies;
};

typedef struct recording Recording; /* For g_autoptr(). */

struct recording *recording_open(const char *path, bool with_stacks, GError **error);

/* For merging: an empty recording, one with only the host and events, and a file's first bytes. */
struct recording *recording_new(const char *path, bool with_stacks);
struct recording *recording_open_head(const char *path, GError **error);
struct recording *recording_open_start(const char *path, uint64_t size_bytes, bool with_stacks,
                                       GError **error);
/* For g_free(). Without a `fault`, the chunk makes no sense. */
char *recording_damage_text(const char *path, uint64_t file_offset, const char *fault,
                            bool ends_reading);

/*
 * Loads what a cut file has gained since, and returns whether it has grown. Ids count
 * the file's records, so nothing else may have been added to the tables.
 */
bool recording_read_on(struct recording *recording);

/*
 * Frames at addresses where no code was mapped share one location, with the address 0, until this
 * gives each its own. The recording cannot be read on after that.
 */
void recording_place_strays(struct recording *recording);

/* Whether a location is one of those. It has no names. */
static inline bool recording_is_stray(const struct recording *recording, uint32_t location_id)
{
    return location_id - recording->first_placed_stray_id < recording->placed_stray_count;
}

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

uint32_t recording_file_count(const struct recording *recording);
/* A host that changed its hardware or its Xen between files counts once for each. */
uint32_t recording_host_count(const struct recording *recording);
const struct host *recording_host(const struct recording *recording, uint32_t index);

/* How much of a span lies within the files. Files that overlap each count. */
double recording_covered_ns(const struct recording *recording, uint64_t from_ns, uint64_t to_ns);
/* The time of all sampled CPUs together, up to the last progress. */
double recording_sampled_ns(const struct recording *recording);

/* The name, and any options between slashes; for g_free(). */
char *recording_event_label(const struct recording *recording, uint32_t event_index);
/* Takes a name or a label. */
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
