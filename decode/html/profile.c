/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/html/profile.h"

#include "decode/html/describe.h"
#include "decode/html/members.h"
#include "decode/ibs/meaning.h"

#include <zlib.h>

/* A large recording gets coarser time, which leaves more room for its stacks. */
#define MANY_SAMPLES     500000U
#define MOST_BUCKETS     250U
#define FEWER_BUCKETS    128U
#define COMPARED_BUCKETS 32U

#define USUAL_CELL_BYTES 0.85 /* After compression. */
#define MOST_ATTEMPTS    4

static const struct cube_plan {
    const char *name;
    uint32_t budget_parts;
    uint64_t facts; /* That a sample needs. */
} plans[CUBE_KINDS] = {
    [CUBE_STACKS] = {"stacks", 9, 0},
    [CUBE_FUNCTIONS] = {"functions", 4, 0},
    [CUBE_TASKS] = {"tasks", 3, 0},
    [CUBE_CPUS] = {"cpus", 4, 0},
    [CUBE_INSTRUCTIONS] = {"instructions", 1, 0},
    [CUBE_LATENCIES] = {"latencies", 1, FACT(TIMED)},
    [CUBE_SOURCES] = {"sources", 1, FACT(MEMORY)},
};

/* As the period, but samples whose period is 0 count alike. */
static const struct metric_list time_metrics = {
    {[METRIC_SAMPLES] = {.addend = ADDEND_ONE},
     [CUBE_WEIGHT] = {.addend = ADDEND_ONE, .is_by_period = true}},
    BASIC_METRIC_COUNT,
};

uint64_t profile_sample_count(const struct recording *recording, uint32_t event_index)
{
    uint64_t count = 0;

    for (uint32_t i = 0; i < recording->chunks->len; i++) {
        const struct batch_head *head = &recording_chunk(recording, i)->head;

        count += head->event_index == event_index ? head->count : 0;
    }
    return count;
}

static struct profile *start_profile(void)
{
    struct profile *profile = g_new0(struct profile, 1);

    labels_init(&profile->labels);
    paths_init(&profile->paths);
    paths_init(&profile->stacks);
    return profile;
}

static void add_side(struct profile *profile, struct reading *reading, uint32_t event_index,
                     uint32_t most_buckets, bool with_hosts)
{
    const struct event *event = recording_event(reading->recording, event_index);

    profile->sides[profile->side_count++] = (struct side){
        .reading = reading,
        .event_index = event_index,
        /* A bucket of a few ticks would show their rhythm. */
        .axis = axis_new(reading->recording, &reading->filter, most_buckets,
                         event->kind == EVENT_TIMER ? 4 * event->period : 0),
        .placer = placer_new(reading->recording, &profile->labels, &profile->paths,
                             &profile->stacks, with_hosts),
    };
}

static void add_cubes(struct profile *profile, enum cube_kind last)
{
    const struct side *side = &profile->sides[0];
    const struct recording *recording = side->reading->recording;
    const struct event *event = recording_event(recording, side->event_index);
    const uint32_t bucket_count = side[0].axis.count + side[1].axis.count;

    for (enum cube_kind kind = 0; kind <= last; kind++) {
        const struct paths *tails = kind == CUBE_STACKS ? &profile->stacks : &profile->paths;
        const bool is_by_cycles = kind == CUBE_INSTRUCTIONS;
        const struct metric_list metrics =
            is_by_cycles ? describe_ibs_metrics(recording, event->kind, nullptr) : time_metrics;

        profile->cubes[kind] = cube_new(&profile->labels, &profile->paths, tails, &metrics,
                                        bucket_count, is_by_cycles ? 0 : event->period);
    }
}

struct profile *profile_new(struct reading *reading, uint32_t event_index)
{
    const enum event_kind kind = recording_event(reading->recording, event_index)->kind;
    const bool is_large = profile_sample_count(reading->recording, event_index) > MANY_SAMPLES;
    struct profile *profile = start_profile();

    add_side(profile, reading, event_index, is_large ? FEWER_BUCKETS : MOST_BUCKETS, true);
    add_cubes(profile, kind == EVENT_IBS_OP      ? CUBE_SOURCES
                       : kind == EVENT_IBS_FETCH ? CUBE_LATENCIES
                                                 : CUBE_CPUS);
    return profile;
}

struct profile *profile_new_comparison(struct reading *old, struct reading *new)
{
    struct profile *profile = start_profile();

    add_side(profile, old, old->event_index, COMPARED_BUCKETS, false);
    add_side(profile, new, new->event_index, COMPARED_BUCKETS, false);
    add_cubes(profile, CUBE_FUNCTIONS);
    return profile;
}

typedef void (*cube_step)(struct cube *cube, struct placed_samples *samples);

struct pass {
    struct profile *profile;
    const struct side *side;
    cube_step step;
    struct placed_samples samples;
};

static void scan_batch(void *data, const struct batch *batch)
{
    struct pass *pass = data;
    struct profile *profile = pass->profile;
    const struct side *side = pass->side;
    struct placed_samples *samples = &pass->samples;
    const uint32_t first_bucket = side == profile->sides ? 0 : profile->sides[0].axis.count;
    const uint64_t *times = batch->columns[COLUMN_TIME];

    samples->batch = batch;
    for (enum cube_kind kind = 0; kind < CUBE_KINDS && profile->cubes[kind]; kind++) {
        if (kind == 0 || plans[kind].facts != plans[kind - 1].facts) {
            samples->count = filter_select(&side->reading->filter, plans[kind].facts,
                                           samples->batch, samples->indices);
            for (uint32_t i = 0; i < samples->count; i++)
                samples->buckets[i] =
                    first_bucket + axis_bucket(&side->axis, times[samples->indices[i]]);
        }
        placer_place(side->placer, kind, samples);
        pass->step(profile->cubes[kind], samples);
    }
}

static void scan(struct profile *profile, cube_step step)
{
    const uint32_t columns =
        (COLUMN_BIT(COLUMN_IBS) - 1) | (profile->cubes[CUBE_INSTRUCTIONS] ? COLUMNS_DERIVED : 0);
    g_autofree struct pass *pass = g_new(struct pass, 1);

    pass->profile = profile;
    pass->step = step;
    for (size_t i = 0; i < profile->side_count; i++) {
        const struct side *side = pass->side = &profile->sides[i];
        const struct scan plan =
            filter_scan(&side->reading->filter, side->event_index, columns, scan_batch, pass);

        scan_run(side->reading->recording, &plan);
    }
}

/* In zlib's format. The numbers repeat only in runs, and a search for more would be slow. */
static GString *deflate_parts(const char *text, const GString *numbers)
{
    const size_t text_bytes = strlen(text) + 1; /* The page finds the numbers by the NUL. */
    GString *out = g_string_new(nullptr);
    z_stream stream = {.next_in = (Bytef *)text, .avail_in = text_bytes};

    g_string_set_size(out, 2 * compressBound(text_bytes + numbers->len));
    stream.next_out = (Bytef *)out->str;
    stream.avail_out = out->len;
    if (deflateInit(&stream, Z_DEFAULT_COMPRESSION) != Z_OK)
        g_error("out of memory");
    deflate(&stream, Z_BLOCK);
    deflateParams(&stream, Z_DEFAULT_COMPRESSION, Z_RLE);
    stream.next_in = (Bytef *)numbers->str;
    stream.avail_in = numbers->len;
    deflate(&stream, Z_FINISH);
    g_string_truncate(out, stream.total_out);
    deflateEnd(&stream);
    return out;
}

static GString *pack(struct profile *profile, struct json_object *summaries)
{
    struct json_object *data = json_object_new_object();
    struct json_object *cubes = json_set_array(data, "cubes");
    struct packing packing = {g_string_new(nullptr), json_set_array(data, "labels"),
                              growing_array_new()};

    for (enum cube_kind kind = 0; kind < CUBE_KINDS && profile->cubes[kind]; kind++) {
        struct json_object *cube = cube_pack(profile->cubes[kind], &packing);

        json_set_text(cube, "name", plans[kind].name);
        json_object_array_add(cubes, cube);
    }
    json_object_object_add(data, "sides", json_object_get(summaries));
    if (profile->side_count == 1)
        describe_timeline(profile, &packing, data);

    GString *packed = deflate_parts(
        json_object_to_json_string_ext(data, JSON_C_TO_STRING_NOSLASHESCAPE), packing.numbers);

    g_string_free(packing.numbers, TRUE);
    g_array_unref(packing.label_numbers);
    json_object_put(data);
    return packed;
}

/* Stacks come last, and get what the others leave. */
static void fold_cubes(struct profile *profile, uint64_t budget_cells)
{
    uint32_t count = 0;
    uint32_t parts = 0;

    for (; count < CUBE_KINDS && profile->cubes[count]; count++)
        parts += plans[count].budget_parts;
    for (uint32_t kind = count; kind-- > 0; parts -= plans[kind].budget_parts) {
        const uint64_t spent =
            cube_fold(profile->cubes[kind], budget_cells * plans[kind].budget_parts / parts);

        budget_cells -= MIN(spent, budget_cells);
    }
}

GString *profile_pack(struct profile *profile, size_t budget_bytes)
{
    struct json_object *summaries = json_object_new_array();
    double budget_cells = (double)budget_bytes / USUAL_CELL_BYTES;

    scan(profile, cube_weigh);
    for (size_t i = 0; i < profile->side_count; i++)
        describe_side(&profile->sides[i], json_push_object(summaries));
    /* Uneven periods and long names take more room, and only compression tells how much. */
    for (int attempt = 1;; attempt++) {
        fold_cubes(profile, (uint64_t)budget_cells);
        scan(profile, cube_fill);

        GString *packed = pack(profile, summaries);

        if (packed->len <= budget_bytes || attempt == MOST_ATTEMPTS) {
            json_object_put(summaries);
            return packed;
        }
        budget_cells *= (double)budget_bytes / (double)packed->len * (1 - 0.2 * attempt);
        g_string_free(packed, TRUE);
    }
}

void profile_free(struct profile *profile)
{
    for (enum cube_kind kind = 0; kind < CUBE_KINDS; kind++)
        cube_free(profile->cubes[kind]);
    for (size_t i = 0; i < profile->side_count; i++)
        placer_free(profile->sides[i].placer);
    paths_clear(&profile->paths);
    paths_clear(&profile->stacks);
    labels_clear(&profile->labels);
    g_free(profile);
}
