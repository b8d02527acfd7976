/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/export/pprof.h"

#include "decode/base/names.h"
#include "decode/base/text.h"
#include "decode/base/u64map.h"
#include "decode/export/pprof.pb-c.h"
#include "decode/export/walk.h"
#include "decode/lookup/lines.h"

#include <inttypes.h>

/* Under a limit of size. A location with all its names then stays within the allowed excess. */
#define MAX_NAME_CHARACTERS 2048

#define PREFETCHED_FRAMES 4U

struct encoder {
    const struct stack_sums *profile;
    const struct recording *recording;
    const struct pprof_style *style;
    struct output *output;
    GByteArray *packed;
    size_t written_bytes;

    GHashTable *strings; /* The index of each. */
    struct u64map mappings, functions, made_up_locations;
    uint32_t *location_of_place;
    uint32_t location_count;

    /* Of the row at hand. */
    uint32_t row;
    Pprof__Label labels[KEY_COUNT];
    Pprof__Label *label_list[KEY_COUNT];
    size_t label_count;
    uint32_t task_location;
};

/* Messages that follow each other read as one, so the profile is never whole in memory. */
static void put(struct encoder *encoder, const Pprof__Profile *part)
{
    const size_t size = pprof__profile__get_packed_size(part);

    if (size > encoder->packed->len)
        g_byte_array_set_size(encoder->packed, size);
    pprof__profile__pack(part, encoder->packed->data);
    output_bytes(encoder->output, (const char *)encoder->packed->data, size);
    encoder->written_bytes += size;
}

#define PUT_ONE(encoder, field, element)                                                           \
    do {                                                                                           \
        Pprof__Profile part = PPROF__PROFILE__INIT;                                                \
        typeof(*part.field) one = (element);                                                       \
                                                                                                   \
        part.n_##field = 1;                                                                        \
        part.field = &one;                                                                         \
        put(encoder, &part);                                                                       \
    } while (0)

/* Accepts NULL. */
static uint32_t string_of(struct encoder *encoder, const char *untrusted)
{
    g_autofree char *text = text_printable(untrusted ? untrusted : "");
    const uint32_t count = g_hash_table_size(encoder->strings);
    void *index;

    if (encoder->style->max_bytes && g_utf8_strlen(text, -1) > MAX_NAME_CHARACTERS)
        *g_utf8_offset_to_pointer(text, MAX_NAME_CHARACTERS) = '\0';
    if (g_hash_table_lookup_extended(encoder->strings, text, nullptr, &index))
        return GPOINTER_TO_UINT(index);
    PUT_ONE(encoder, strings, text);
    g_hash_table_insert(encoder->strings, g_steal_pointer(&text), GUINT_TO_POINTER(count));
    return count;
}

/* One mapping serves an image wherever it was loaded, since an address is given as its offset. */
static uint32_t mapping_of(struct encoder *encoder, const struct image *image)
{
    const uint32_t file = string_of(encoder, image->name ? image->name : KEY_UNKNOWN_TEXT);
    const uint32_t build_id = string_of(encoder, image->build_id);
    uint32_t *id = u64map_slot(&encoder->mappings, u64map_pair(file, build_id));
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;

    if (*id)
        return *id;
    mapping.id = *id = encoder->mappings.count;
    mapping.limit = UINT64_MAX;
    mapping.file = file;
    mapping.build_id = build_id;
    mapping.has_functions = true;
    mapping.has_files = mapping.has_lines = encoder->recording->lines != nullptr;
    PUT_ONE(encoder, mappings, &mapping);
    return *id;
}

static uint32_t function_of(struct encoder *encoder, uint32_t name, uint32_t file)
{
    uint32_t *id = u64map_slot(&encoder->functions, u64map_pair(name, file));
    Pprof__Function function = PPROF__FUNCTION__INIT;

    if (*id)
        return *id;
    function.id = *id = encoder->functions.count;
    function.name = name;
    function.file = file;
    PUT_ONE(encoder, functions, &function);
    return *id;
}

/* Readers join functions by name, and Xen and Linux share some. */
static Pprof__Line line_of(struct encoder *encoder, uint32_t location_id)
{
    const enum mode mode = recording_location(encoder->recording, location_id)->mode;
    uint32_t number;
    g_autofree char *file = call_source_file(encoder->recording, location_id, &number);
    g_autofree char *plain = call_function_name(encoder->recording, location_id);
    g_autofree char *name =
        g_strconcat(mode == MODE_XEN || mode == MODE_IDLE ? XEN_PREFIX : "", plain, nullptr);
    const uint32_t name_index = string_of(encoder, name);
    Pprof__Line line = PPROF__LINE__INIT;

    line.function_id = function_of(encoder, name_index, string_of(encoder, file));
    line.number = number;
    return line;
}

static uint32_t add_location(struct encoder *encoder, const struct image *image, uint64_t address,
                             Pprof__Line *lines, size_t count)
{
    Pprof__Location location = PPROF__LOCATION__INIT;
    Pprof__Line *list[LINES_MAX_LEVELS];

    for (size_t i = 0; i < count; i++)
        list[i] = &lines[i];
    location.id = ++encoder->location_count;
    location.mapping_id = mapping_of(encoder, image);
    location.address = address;
    location.n_lines = count;
    location.lines = list;
    PUT_ONE(encoder, locations, &location);
    return location.id;
}

/* A location of pprof's holds the functions that it was inlined into. */
static uint32_t location_of(struct encoder *encoder, uint32_t place)
{
    uint32_t id = call_tree_place(encoder->profile->tree, place).location_id;
    const struct location *location = recording_location(encoder->recording, id);
    Pprof__Line lines[LINES_MAX_LEVELS];
    size_t count = 0;

    do
        lines[count++] = line_of(encoder, id);
    while ((id = call_inliner(encoder->recording, id)));
    return add_location(encoder, recording_image(encoder->recording, location->image_id),
                        location->image_id ? location->offset : location->ip, lines, count);
}

static uint32_t made_up_location(struct encoder *encoder, const char *name)
{
    const uint32_t function_id = function_of(encoder, string_of(encoder, name), 0);
    uint32_t *id = u64map_slot(&encoder->made_up_locations, function_id);
    Pprof__Line line = PPROF__LINE__INIT;

    line.function_id = function_id;
    if (!*id)
        *id = add_location(encoder, &(struct image){}, 0, &line, 1);
    return *id;
}

static void take_row(struct encoder *encoder, uint32_t row)
{
    encoder->row = row;
    encoder->label_count = 0;
    for (const enum key_index *key = encoder->style->labels; *key != KEY_COUNT; key++) {
        Pprof__Label *label = &encoder->labels[encoder->label_count];

        pprof__label__init(label);
        label->key = string_of(encoder, all_keys[*key].name);
        label->text = string_of(encoder, stack_sums_spell(encoder->profile, row, *key).text);
        encoder->label_list[encoder->label_count] = label;
        encoder->label_count += label->text != 0;
    }
    if (encoder->style->has_task_frames)
        encoder->task_location =
            made_up_location(encoder, stack_sums_spell(encoder->profile, row, KEY_COMM).text);
}

static void put_sample(struct encoder *encoder, const struct stack_sum *stack,
                       uint64_t *location_ids, size_t count)
{
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    int64_t values[] = {(int64_t)stack->samples, (int64_t)MIN(stack->weight, INT64_MAX)};

    sample.n_location_ids = count;
    sample.location_ids = location_ids;
    sample.n_values = G_N_ELEMENTS(values);
    sample.values = values;
    sample.n_labels = encoder->label_count;
    sample.labels = encoder->label_list;
    PUT_ONE(encoder, samples, &sample);
}

static bool is_full(const struct encoder *encoder)
{
    return encoder->style->max_bytes && encoder->written_bytes >= encoder->style->max_bytes;
}

/* Returns whether there was room. */
static bool put_stack(struct encoder *encoder, const struct stack_sum *stack)
{
    const struct call_tree *tree = encoder->profile->tree;
    uint32_t places[RECORDING_MAX_CALLERS + 1];
    uint64_t ids[RECORDING_MAX_CALLERS + 2];
    const size_t depth = call_tree_path(tree, stack->node, places);
    size_t count = 0;

    for (size_t i = 0; i < depth; i++) {
        uint32_t *id = &encoder->location_of_place[places[i]];

        if (i > 0 && encoder->recording->lines &&
            call_inliner(encoder->recording, call_tree_place(tree, places[i - 1]).location_id))
            continue;
        if (is_full(encoder))
            return false;
        if (!*id)
            *id = location_of(encoder, places[i]);
        ids[count++] = *id;
    }
    if (stack->row != encoder->row)
        take_row(encoder, stack->row);
    if (encoder->style->has_task_frames)
        ids[count++] = encoder->task_location;
    put_sample(encoder, stack, ids, count);
    return true;
}

/* Each of the first frames of a stack is found through the one before, and misses the cache. */
[[gnu::always_inline]] static inline void look_ahead(const struct encoder *encoder,
                                                     const struct stack_sum *stacks, size_t count)
{
    const struct call_tree *tree = encoder->profile->tree;

    for (size_t depth = 0; depth < PREFETCHED_FRAMES && count > PREFETCHED_FRAMES; depth++) {
        uint32_t node = stacks[PREFETCHED_FRAMES - depth].node;

        for (size_t i = 0; i < depth; i++)
            node = call_tree_node(tree, node).caller;
        __builtin_prefetch(&g_array_index(tree->nodes, struct call_node, node));
    }
}

static void put_rest(struct encoder *encoder, const struct stack_sum *stacks, size_t count)
{
    uint64_t location_id = made_up_location(encoder, "[other]");
    struct stack_sum sum = {};

    for (size_t i = 0; i < count; i++) {
        sum.samples += stacks[i].samples;
        sum.weight += stacks[i].weight;
    }
    encoder->label_count = 0;
    put_sample(encoder, &sum, &location_id, 1);
}

char *pprof_type_name(const struct event *event)
{
    return g_strcanon(g_strdup(event->kind == EVENT_TIMER ? "cpu" : event->name),
                      G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS, '_');
}

static void put_head(struct encoder *encoder)
{
    const struct export_source *source = &encoder->profile->source;
    const struct host *host = &encoder->recording->host;
    const struct event *event = recording_event(encoder->recording, source->event_index);
    const bool is_time = event->kind == EVENT_TIMER;
    g_autofree char *type = pprof_type_name(event);
    Pprof__ValueType samples = PPROF__VALUE_TYPE__INIT;
    Pprof__ValueType weight = PPROF__VALUE_TYPE__INIT;
    Pprof__ValueType *types[] = {&samples, &weight};
    Pprof__Profile head = PPROF__PROFILE__INIT;
    uint64_t first_ns;
    uint64_t last_ns;

    string_of(encoder, ""); /* It must be the first. */
    samples.type = string_of(encoder, "samples");
    samples.unit = string_of(encoder, "count");
    weight.type = string_of(encoder, type);
    weight.unit = string_of(encoder, is_time ? "nanoseconds" : "count");
    export_span(source, &first_ns, &last_ns);
    head.n_sample_types = G_N_ELEMENTS(types);
    head.sample_types = types;
    head.period_type = &weight;
    head.period = (int64_t)event->period;
    head.duration_ns = (int64_t)(last_ns - first_ns);
    if (host->start_unix_ns)
        head.start_unix_ns = (int64_t)(host->start_unix_ns + first_ns - host->start_ns);
    put(encoder, &head);
}

static void put_losses(struct encoder *encoder)
{
    g_autoptr(GArray) losses = export_losses(&encoder->profile->source);
    uint64_t lost = 0;

    for (uint32_t i = 0; i < losses->len; i++)
        lost += g_array_index(losses, struct loss, i).count;

    g_autofree char *comment = g_strdup_printf("Lost samples: %" PRIu64, lost);

    if (lost)
        PUT_ONE(encoder, comments, string_of(encoder, comment));
}

void pprof_write(const struct stack_sums *profile, const struct pprof_style *style,
                 const struct stack_sum *stacks, size_t count, struct output *output)
{
    struct encoder encoder = {
        .profile = profile,
        .recording = profile->source.recording,
        .style = style,
        .output = output,
        .packed = g_byte_array_new(),
        .strings = g_hash_table_new_full(name_hash, g_str_equal, g_free, nullptr),
        .location_of_place = g_new0(uint32_t, profile->tree->places->len),
    };
    const size_t wanted =
        style->max_stacks && count > style->max_stacks ? style->max_stacks - 1 : count;
    size_t done = 0;

    put_head(&encoder);
    put_losses(&encoder);
    for (; done < wanted && !output->write_errno; done++) {
        look_ahead(&encoder, stacks + done, count - done);
        if (!put_stack(&encoder, &stacks[done]))
            break;
    }
    if (done < count)
        put_rest(&encoder, stacks + done, count - done);
    g_byte_array_unref(encoder.packed);
    g_hash_table_unref(encoder.strings);
    u64map_clear(&encoder.mappings);
    u64map_clear(&encoder.functions);
    u64map_clear(&encoder.made_up_locations);
    g_free(encoder.location_of_place);
}

bool export_pprof(const struct export_source *source, FILE *stream, GError **error)
{
    static const enum key_index keys[] = {KEY_HOST, KEY_DOMAIN, KEY_VCPU,
                                          KEY_COMM, KEY_MODE,   KEY_COUNT};
    g_autoptr(StackSums) profile = stack_sums_new(source, keys, CALLS_BY_ADDRESS);
    struct output *output = output_open(stream);

    pprof_write(profile, &(struct pprof_style){.labels = keys},
                (const struct stack_sum *)profile->stacks->data, profile->stacks->len, output);
    return output_close(output, error);
}
