/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/html/placer.h"

#include "decode/report/dictionary.h"
#include "decode/report/figure.h"

/* A browser lays out a tree by recursion. */
#define MAX_CALLERS_SHOWN 512U

/* What is worked out once for each id. */
enum memo {
    MEMO_DOMAIN,      /* A label for a domain id. */
    MEMO_CPU,         /* A label for a CPU. */
    MEMO_HOST,        /* A label for a context. */
    MEMO_FUNCTION,    /* A label for a location. */
    MEMO_LEAF,        /* A path of that label alone. */
    MEMO_INSTRUCTION, /* A path for a location. */
    MEMO_COMM,        /* A path for a context. */
    MEMO_THREAD,      /* The same. */
    MEMO_LATENCY,     /* A label for a number of cycles. */
    MEMO_SOURCE,      /* A label for a level of memory. */
    MEMO_COUNT,
};

struct named_frame {
    uint32_t path, depth;
};

struct placer {
    const struct recording *recording;
    struct labels *labels;
    struct paths *paths, *stacks;
    bool with_hosts;
    GArray *memos[MEMO_COUNT];
    struct u64map hosts_cpus;            /* Labels, by the label of the host and the CPU. */
    GArray *frames;                      /* struct named_frame, by id */
    uint32_t rest_paths[MODE_COUNT + 1]; /* By mode. */
};

typedef uint32_t (*work_out)(struct placer *placer, uint32_t id);

struct placer *placer_new(const struct recording *recording, struct labels *labels,
                          struct paths *paths, struct paths *stacks, bool with_hosts)
{
    struct placer *placer = g_new(struct placer, 1);

    *placer = (struct placer){
        .recording = recording,
        .labels = labels,
        .paths = paths,
        .stacks = stacks,
        .with_hosts = with_hosts && recording->has_many_hosts,
        .frames = g_array_new(FALSE, TRUE, sizeof(struct named_frame)),
    };
    g_array_set_size(placer->frames, 1);
    for (size_t i = 0; i < MEMO_COUNT; i++)
        placer->memos[i] = growing_array_new();
    for (enum mode mode = 0; mode <= MODE_COUNT; mode++)
        placer->rest_paths[mode] = paths_extend(paths, PATH_ROOT, labels_rest(mode));
    return placer;
}

static inline uint32_t recall(struct placer *placer, enum memo memo, work_out work, uint32_t id)
{
    uint32_t *slot = growing_slot(placer->memos[memo], id);

    if (!*slot)
        *slot = work(placer, id);
    return *slot;
}

/* Printable, for g_free(). */
static char *spell(enum key_type type, struct key_value value)
{
    GString *text = g_string_new(nullptr);

    spell_value(text, type, value, OUTPUT_TEXT);
    return g_string_free(text, FALSE);
}

static char *spell_key(const struct placer *placer, enum key_index key, uint32_t id)
{
    return spell(all_keys[key].type, all_keys[key].value(placer->recording, id));
}

/* Frees the name. */
static uint32_t owner_label(struct placer *placer, char *name, const char *detail)
{
    const uint32_t label = labels_add(placer->labels, LABEL_OWNER, MODE_COUNT, name, detail);

    g_free(name);
    return label;
}

static uint32_t name_domain(struct placer *placer, uint32_t id)
{
    const struct recorded_domain *recorded = recording_domain(placer->recording, id);
    const struct key_value host = {.known = recorded->host != nullptr, .name = recorded->host};
    g_autofree char *detail = placer->with_hosts ? spell(KEY_IS_NAME, host) : g_strdup("");

    return owner_label(placer, spell(KEY_IS_NAME, key_domain_name(recorded)), detail);
}

uint32_t placer_domain_label(struct placer *placer, uint32_t domain_id)
{
    return recall(placer, MEMO_DOMAIN, name_domain, domain_id);
}

static uint32_t name_cpu(struct placer *placer, uint32_t cpu)
{
    return owner_label(placer, spell_key(placer, KEY_CPU, cpu), "");
}

uint32_t placer_cpu_label(struct placer *placer, uint32_t cpu)
{
    return recall(placer, MEMO_CPU, name_cpu, cpu);
}

static uint32_t domain_of(struct placer *placer, uint32_t context)
{
    return placer_domain_label(placer, recording_context(placer->recording, context)->domain_id);
}

static uint32_t owner_path(struct placer *placer, uint32_t group, uint32_t member)
{
    return paths_extend(placer->paths, paths_extend(placer->paths, PATH_ROOT, group), member);
}

static uint32_t name_host(struct placer *placer, uint32_t context)
{
    return owner_label(placer, spell_key(placer, KEY_HOST, context), "");
}

static uint32_t cpu_of(struct placer *placer, uint32_t cpu, uint32_t context)
{
    if (!placer->with_hosts)
        return placer_cpu_label(placer, cpu);

    const uint32_t host = recall(placer, MEMO_HOST, name_host, context);
    uint32_t *label = u64map_slot(&placer->hosts_cpus, u64map_pair(host, cpu));

    if (!*label) {
        g_autofree char *detail = spell_key(placer, KEY_HOST, context);

        *label = owner_label(placer, spell_key(placer, KEY_CPU, cpu), detail);
    }
    return *label;
}

static uint32_t name_comm(struct placer *placer, uint32_t context)
{
    return owner_path(placer, domain_of(placer, context),
                      owner_label(placer, spell_key(placer, KEY_COMM, context), ""));
}

static uint32_t name_thread(struct placer *placer, uint32_t context)
{
    g_autofree char *tid = spell_key(placer, KEY_TID, context);

    return owner_path(placer, domain_of(placer, context),
                      owner_label(placer, spell_key(placer, KEY_COMM, context), tid));
}

static enum mode mode_of(const struct placer *placer, uint32_t location)
{
    return recording_location(placer->recording, location)->mode;
}

static uint32_t code_label(struct placer *placer, enum key_index key, uint32_t location)
{
    struct key_value image = all_keys[KEY_DSO].value(placer->recording, location);

    image.is_path = false; /* Programs in two folders stay apart. */

    g_autofree char *name = spell_key(placer, key, location);
    g_autofree char *detail = spell(KEY_IS_NAME, image);

    return labels_add(placer->labels, LABEL_CODE, mode_of(placer, location), name, detail);
}

static uint32_t name_function(struct placer *placer, uint32_t location)
{
    return code_label(placer, KEY_SYM, location);
}

static uint32_t function_of(struct placer *placer, uint32_t location)
{
    return recall(placer, MEMO_FUNCTION, name_function, location);
}

static uint32_t name_leaf(struct placer *placer, uint32_t location)
{
    return paths_extend(placer->paths, PATH_ROOT, function_of(placer, location));
}

static uint32_t name_instruction(struct placer *placer, uint32_t location)
{
    return paths_extend(placer->paths, PATH_ROOT, code_label(placer, KEY_SYMOFF, location));
}

static uint32_t name_latency(struct placer *placer, uint32_t cycles)
{
    const struct figure *range = latency_figures;

    while (range->kind != FIGURE_BUCKET || cycles > range->limit)
        range++;
    return owner_label(placer, g_strdup(range->name), "");
}

static uint32_t name_source(struct placer *placer, uint32_t level)
{
    return owner_label(placer, spell_key(placer, KEY_MEM, level), "");
}

/* Names the frames that are new: looking up inlined functions adds some with each batch. */
static void name_frames(struct placer *placer)
{
    for (uint32_t id = placer->frames->len; id < placer->recording->frames->len; id++) {
        const struct frame *frame = recording_frame(placer->recording, id);
        struct named_frame named =
            g_array_index(placer->frames, struct named_frame, frame->caller_id);

        if (named.depth < MAX_CALLERS_SHOWN)
            named.path =
                paths_extend(placer->stacks, named.path, function_of(placer, frame->location_id));
        else if (named.depth == MAX_CALLERS_SHOWN)
            named.path = paths_extend(placer->stacks, named.path,
                                      labels_add(placer->labels, LABEL_CODE, MODE_COUNT,
                                                 STACK_CUT_SYMBOL, KEY_UNKNOWN_TEXT));
        named.depth++;
        g_array_append_val(placer->frames, named);
    }
}

static inline uint32_t owner_of(struct placer *placer, enum cube_kind kind,
                                uint64_t *const *columns, uint32_t index)
{
    const uint32_t context = columns[COLUMN_CONTEXT][index];

    switch (kind) {
    case CUBE_TASKS:
        return recall(placer, MEMO_THREAD, name_thread, context);
    case CUBE_CPUS:
        return owner_path(placer, cpu_of(placer, columns[COLUMN_CPU][index], context),
                          domain_of(placer, context));
    case CUBE_LATENCIES:
        return owner_path(
            placer, domain_of(placer, context),
            recall(placer, MEMO_LATENCY, name_latency, columns[COLUMN_LATENCY][index]));
    case CUBE_SOURCES:
        return owner_path(placer, domain_of(placer, context),
                          recall(placer, MEMO_SOURCE, name_source, columns[COLUMN_LEVEL][index]));
    default:
        return recall(placer, MEMO_COMM, name_comm, context);
    }
}

static inline uint32_t tail_of(struct placer *placer, enum cube_kind kind, uint64_t *const *columns,
                               uint32_t index)
{
    const uint32_t location = columns[COLUMN_LOCATION][index];

    switch (kind) {
    case CUBE_STACKS:
        return paths_extend(
            placer->stacks,
            g_array_index(placer->frames, struct named_frame, columns[COLUMN_CALLER][index]).path,
            function_of(placer, location));
    case CUBE_FUNCTIONS:
        return recall(placer, MEMO_LEAF, name_leaf, location);
    case CUBE_INSTRUCTIONS:
        return recall(placer, MEMO_INSTRUCTION, name_instruction, location);
    default:
        return placer->rest_paths[mode_of(placer, location)];
    }
}

void placer_place(struct placer *placer, enum cube_kind kind, struct placed_samples *samples)
{
    uint64_t *const *columns = samples->batch->columns;

    name_frames(placer);
    for (uint32_t i = 0; i < samples->count; i++) {
        const uint32_t index = samples->indices[i];
        const uint32_t owner = owner_of(placer, kind, columns, index);

        samples->places[i] = u64map_pair(owner, tail_of(placer, kind, columns, index));
    }
}

void placer_free(struct placer *placer)
{
    if (!placer)
        return;
    for (size_t i = 0; i < MEMO_COUNT; i++)
        g_array_unref(placer->memos[i]);
    u64map_clear(&placer->hosts_cpus);
    g_array_unref(placer->frames);
    g_free(placer);
}
