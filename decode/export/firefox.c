/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Version 60 of the Firefox Profiler's processed format, which later profilers upgrade. Its tables
 * are an array for each column, millions of numbers long, so they are printed and not built.
 */
#include "decode/base/text.h"
#include "decode/base/u64map.h"
#include "decode/export/call-tree.h"
#include "decode/export/threads.h"
#include "decode/export/walk.h"
#include "decode/report/dictionary.h"

#include <inttypes.h>

#define MS_DECIMALS      6
#define WEIGHT_DECIMALS  6
#define WEIGHT_ONE       1000000
#define NONE             UINT32_MAX
#define RESOURCE_LIBRARY 1

/* In the order of enum mode. The grey one is the default. */
#define CATEGORY(name, color)                                                                      \
    "{\"name\":\"" name "\",\"color\":\"" color "\",\"subcategories\":[\"Other\"]}"
#define CATEGORIES                                                                                 \
    CATEGORY("User", "yellow")                                                                     \
    "," CATEGORY("Kernel", "orange") "," CATEGORY("Xen", "blue") "," CATEGORY(                     \
        "Idle", "transparent") "," CATEGORY("Other", "grey")

#define LOSS_SCHEMA                                                                                \
    "{\"name\":\"loss\",\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"],"    \
    "\"tableLabel\":\"{marker.data.count} on CPU {marker.data.cpu}\",\"fields\":["                 \
    "{\"key\":\"count\",\"label\":\"Samples\",\"format\":\"integer\"},"                            \
    "{\"key\":\"cpu\",\"label\":\"CPU\",\"format\":\"string\"}]}"

struct timed_sample {
    uint64_t time_ns, period;
    uint32_t node;
};

struct firefox {
    const struct export_source *source;
    const struct recording *recording;
    const struct event *event;
    struct output *output;
    struct call_tree *tree;
    struct threads *threads;
    GPtrArray *samples; /* For each thread, an array of struct timed_sample. */
    uint64_t sample_count, total_period;
    uint64_t unit_period; /* What a sample of weight 1 stands for. */
    struct dictionary *strings;
};

/* A table's column, for `row` from 0 to count - 1. Each column is followed by a comma. */
#define PRINT_COLUMN(output, name, count, print_row)                                               \
    do {                                                                                           \
        output_text(output, "\"" name "\":[");                                                     \
        for (uint32_t row = 0; row < (count); row++) {                                             \
            output_bytes(output, ",", row > 0);                                                    \
            print_row;                                                                             \
        }                                                                                          \
        output_text(output, "],");                                                                 \
    } while (0)

static void print_index(struct output *output, uint32_t index)
{
    if (index == NONE)
        output_text(output, "null");
    else
        output_number(output, index);
}

static void print_constants(struct output *output, const char *name, uint32_t count,
                            const char *value)
{
    output_printf(output, "\"%s\":[", name);
    for (uint32_t row = 0; row < count; row++) {
        output_bytes(output, ",", row > 0);
        output_text(output, value);
    }
    output_text(output, "],");
}

static void print_member(struct output *output, const char *name, const char *untrusted)
{
    g_autofree char *text = text_json(untrusted);

    output_printf(output, "\"%s\":%s,", name, text);
}

static void print_time(const struct firefox *firefox, uint64_t time_ns)
{
    const uint64_t start_ns = firefox->recording->host.start_ns;

    output_fixed(firefox->output, MAX(time_ns, start_ns) - start_ns, MS_DECIMALS, 0);
}

static uint32_t string_of(struct firefox *firefox, const char *untrusted)
{
    const struct key_value value = {
        .known = true,
        .name = recording_keep(firefox->source->recording, untrusted),
    };

    return dictionary_number(firefox->strings, value) - 1;
}

static void gather(void *data, const struct batch *batch, uint32_t index)
{
    struct firefox *firefox = data;
    const uint32_t thread = threads_number(firefox->threads, batch->columns[COLUMN_CONTEXT][index]);
    const struct timed_sample sample = {
        .time_ns = batch->columns[COLUMN_TIME][index],
        .period = batch->columns[COLUMN_PERIOD][index],
        .node = call_tree_add(firefox->tree, batch->columns[COLUMN_LOCATION][index],
                              batch->columns[COLUMN_CALLER][index]),
    };

    if (thread > firefox->samples->len)
        g_ptr_array_add(firefox->samples, g_array_new(FALSE, FALSE, sizeof(sample)));
    g_array_append_val(firefox->samples->pdata[thread - 1], sample);
    firefox->sample_count++;
    firefox->total_period += sample.period;
}

static void print_meta(const struct firefox *firefox)
{
    struct output *output = firefox->output;
    const struct host *host = &firefox->recording->host;
    const bool is_time = firefox->event->kind == EVENT_TIMER && firefox->unit_period;
    g_autofree char *product = g_strdup_printf("%s on %s", firefox->event->name, host->name);

    output_text(output, "{\"meta\":{");
    print_member(output, "product", product);
    output_text(output, "\"interval\":");
    output_fixed(output, is_time ? firefox->unit_period : 1000000, MS_DECIMALS, 0);
    output_text(output, ",\"startTime\":");
    output_fixed(output, host->start_unix_ns, MS_DECIMALS, 0);
    if (is_time)
        output_text(output, ",\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\","
                            "\"threadCPUDelta\":\"ns\"}");
    output_printf(output,
                  ",\"logicalCPUs\":%u,\"importedFrom\":\"domprof\",\"version\":32,"
                  "\"preprocessedProfileVersion\":60,\"processType\":0,\"stackwalk\":1,"
                  "\"symbolicated\":true,\"usesOnlyOneStackType\":true,"
                  "\"sourceCodeIsNotOnSearchfox\":true,\"categories\":[" CATEGORIES "],"
                  "\"markerSchema\":[" LOSS_SCHEMA "]},\"libs\":[],",
                  host->cpu_count);
}

static void print_weight(const struct firefox *firefox, uint64_t period)
{
    const uint64_t unit = firefox->unit_period;

    if (!unit || period % unit == 0)
        output_number(firefox->output, unit ? period / unit : 1);
    else
        output_fixed(firefox->output, ((unsigned __int128)period * WEIGHT_ONE + unit / 2) / unit,
                     WEIGHT_DECIMALS, 0);
}

static void print_samples(const struct firefox *firefox, const struct timed_sample *samples,
                          uint32_t count)
{
    struct output *output = firefox->output;

    output_text(output, "\"samples\":{\"weightType\":\"samples\",");
    PRINT_COLUMN(output, "stack", count, output_number(output, samples[row].node - 1));
    PRINT_COLUMN(output, "time", count, print_time(firefox, samples[row].time_ns));
    PRINT_COLUMN(output, "weight", count, print_weight(firefox, samples[row].period));
    /* Without this, a thread's track would be full between its samples. */
    if (firefox->event->kind == EVENT_TIMER && firefox->unit_period)
        PRINT_COLUMN(output, "threadCPUDelta", count, output_number(output, samples[row].period));
    output_printf(output, "\"length\":%u},", count);
}

static void print_loss(const struct firefox *firefox, const struct loss *loss)
{
    g_autoptr(GString) cpu = g_string_new(nullptr);

    spell_value(cpu, KEY_IS_NUMBER, all_keys[KEY_CPU].value(firefox->recording, loss->cpu),
                OUTPUT_TEXT);
    output_printf(firefox->output, "{\"type\":\"loss\",\"count\":%" PRIu64 ",\"cpu\":\"%s\"}",
                  loss->count, cpu->str);
}

static void print_markers(struct firefox *firefox, const struct loss *losses, uint32_t count)
{
    struct output *output = firefox->output;

    output_text(output, "\"markers\":{");
    PRINT_COLUMN(output, "data", count, print_loss(firefox, &losses[row]));
    PRINT_COLUMN(output, "name", count, output_number(output, string_of(firefox, "Lost samples")));
    PRINT_COLUMN(output, "startTime", count, print_time(firefox, losses[row].time_ns));
    PRINT_COLUMN(output, "category", count, output_number(output, MODE_COUNT));
    print_constants(output, "endTime", count, "null");
    print_constants(output, "phase", count, "0");
    output_printf(output, "\"length\":%u}}", count);
}

static void start_thread(struct output *output, const char *process_name, const char *name,
                         uint32_t process, uint32_t number, bool is_main)
{
    output_text(output, number > 1 ? ",\n{" : "\n{");
    print_member(output, "processName", process_name);
    print_member(output, "name", name);
    output_printf(output,
                  "\"pid\":\"%u\",\"tid\":%u,\"isMainThread\":%s,\"processType\":\"default\","
                  "\"processStartupTime\":0,\"processShutdownTime\":null,\"registerTime\":0,"
                  "\"unregisterTime\":null,\"pausedRanges\":[],",
                  process, number, is_main ? "true" : "false");
}

/* The profiler tells threads apart by tid alone, so the guests' own numbers go in the names. */
static void print_thread(struct firefox *firefox, uint32_t number, struct u64map *first_threads)
{
    const struct recording *recording = firefox->recording;
    const struct export_thread thread = threads_at(firefox->threads, number);
    const GArray *samples = firefox->samples->pdata[number - 1];
    uint32_t *first = u64map_slot(first_threads, thread.process);

    if (!*first)
        *first = number;

    const uint32_t leader = threads_at(firefox->threads, *first).context_id;
    const bool has_pid = all_keys[KEY_PID].value(recording, leader).known;
    const bool has_root = all_keys[KEY_ROOT].value(recording, leader).known;
    g_autofree char *domain = threads_guest_name(recording, leader);
    g_autofree char *program = threads_name(recording, leader, KEY_COMM);
    g_autofree char *pid = threads_name(recording, leader, has_pid ? KEY_PID : KEY_ROOT);
    g_autofree char *comm = threads_name(recording, thread.context_id, KEY_COMM);
    g_autofree char *tid =
        threads_name(recording, thread.context_id, thread.is_vcpu ? KEY_VCPU : KEY_TID);
    g_autofree char *process_name =
        has_pid || has_root ? g_strdup_printf("%s/%s %s", domain, program, pid) : g_strdup(domain);
    g_autofree char *name =
        g_strdup_printf("%s/%s %s%s", domain, comm, thread.is_vcpu ? "vCPU " : "", tid);

    start_thread(firefox->output, process_name, name, thread.process, number, *first == number);
    print_samples(firefox, (const struct timed_sample *)samples->data, samples->len);
    print_markers(firefox, nullptr, 0);
}

static void print_threads(struct firefox *firefox)
{
    g_autoptr(GArray) losses = export_losses(firefox->source);
    const uint32_t count = firefox->samples->len;
    struct u64map first_threads = {};

    output_text(firefox->output, "\"threads\":[");
    for (uint32_t number = 1; number <= count; number++)
        print_thread(firefox, number, &first_threads);
    /* The profiler refuses a profile without threads. */
    if (losses->len > 0 || count == 0) {
        start_thread(firefox->output, "Lost samples", "Lost samples", 0, count + 1, true);
        print_samples(firefox, nullptr, 0);
        print_markers(firefox, (const struct loss *)losses->data, losses->len);
    }
    output_text(firefox->output, "],\n");
    u64map_clear(&first_threads);
}

static void print_stacks(const struct firefox *firefox)
{
    struct output *output = firefox->output;
    const struct call_tree *tree = firefox->tree;
    const uint32_t count = tree->nodes->len - 1;

    output_text(output, "\"stackTable\":{");
    PRINT_COLUMN(output, "frame", count,
                 output_number(output, call_tree_node(tree, row + 1).place - 1));
    PRINT_COLUMN(output, "prefix", count,
                 print_index(output, call_tree_node(tree, row + 1).caller - 1));
    output_printf(output, "\"length\":%u},\n", count);
}

static void print_line(const struct firefox *firefox, uint32_t location_id)
{
    uint32_t line;

    g_free(call_source_file(firefox->recording, location_id, &line));
    print_index(firefox->output, line ? line : NONE);
}

static uint32_t inline_depth(const struct recording *recording, uint32_t location_id)
{
    uint32_t depth = 0;

    while ((location_id = call_inliner(recording, location_id)))
        depth++;
    return depth;
}

static void print_frames(const struct firefox *firefox)
{
    struct output *output = firefox->output;
    const struct recording *recording = firefox->recording;
    const struct call_place *places = (const struct call_place *)firefox->tree->places->data + 1;
    const uint32_t count = firefox->tree->places->len - 1;

    output_text(output, "\"frameTable\":{");
    PRINT_COLUMN(output, "func", count, output_number(output, places[row].function - 1));
    PRINT_COLUMN(
        output, "category", count,
        output_number(output, recording_location(recording, places[row].location_id)->mode));
    PRINT_COLUMN(output, "line", count, print_line(firefox, places[row].location_id));
    PRINT_COLUMN(output, "inlineDepth", count,
                 output_number(output, inline_depth(recording, places[row].location_id)));
    print_constants(output, "address", count, "-1");
    print_constants(output, "subcategory", count, "0");
    print_constants(output, "nativeSymbol", count, "null");
    print_constants(output, "innerWindowID", count, "0");
    print_constants(output, "column", count, "null");
    output_printf(output, "\"length\":%u},\n", count);
}

/* The rows of a table whose only varying column is a string. */
struct named_rows {
    struct u64map numbers; /* By string. */
    GArray *strings;
};

static uint32_t named_row(struct firefox *firefox, struct named_rows *rows, const char *untrusted)
{
    const uint32_t string = string_of(firefox, untrusted);
    uint32_t *number = u64map_slot(&rows->numbers, string);

    if (!*number)
        *number = g_array_append_val(rows->strings, string)->len;
    return *number - 1;
}

struct function_row {
    uint32_t name, resource, source;
};

static struct function_row describe_function(struct firefox *firefox, uint32_t location_id,
                                             struct named_rows *resources,
                                             struct named_rows *sources)
{
    uint32_t line;
    g_autofree char *name = call_function_name(firefox->recording, location_id);
    g_autofree char *file = call_source_file(firefox->recording, location_id, &line);
    const char *image = all_keys[KEY_DSO].value(firefox->recording, location_id).name;

    return (struct function_row){
        .name = string_of(firefox, name),
        .resource = named_row(firefox, resources, image ? image : KEY_UNKNOWN_TEXT),
        .source = file ? named_row(firefox, sources, file) : NONE,
    };
}

static void print_origins(struct output *output, const GArray *resources, const GArray *sources)
{
    output_text(output, "\"resourceTable\":{");
    PRINT_COLUMN(output, "name", resources->len,
                 output_number(output, g_array_index(resources, uint32_t, row)));
    print_constants(output, "type", resources->len, G_STRINGIFY(RESOURCE_LIBRARY));
    print_constants(output, "lib", resources->len, "null");
    print_constants(output, "host", resources->len, "null");
    output_printf(output, "\"length\":%u},\n\"sources\":{", resources->len);
    PRINT_COLUMN(output, "filename", sources->len,
                 output_number(output, g_array_index(sources, uint32_t, row)));
    print_constants(output, "uuid", sources->len, "null");
    output_printf(output, "\"length\":%u},\n", sources->len);
}

static void print_functions(struct firefox *firefox)
{
    struct output *output = firefox->output;
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(struct function_row));
    g_autoptr(GArray) images = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    struct named_rows resources = {.strings = images};
    struct named_rows sources = {.strings = files};

    for (uint32_t number = 1; number < firefox->tree->places->len; number++) {
        const struct call_place place = call_tree_place(firefox->tree, number);

        if (place.function <= list->len)
            continue;

        const struct function_row function =
            describe_function(firefox, place.location_id, &resources, &sources);

        g_array_append_val(list, function);
    }

    const struct function_row *functions = (const struct function_row *)list->data;

    output_text(output, "\"funcTable\":{");
    PRINT_COLUMN(output, "name", list->len, output_number(output, functions[row].name));
    PRINT_COLUMN(output, "resource", list->len, output_number(output, functions[row].resource));
    PRINT_COLUMN(output, "source", list->len, print_index(output, functions[row].source));
    print_constants(output, "isJS", list->len, "false");
    print_constants(output, "relevantForJS", list->len, "false");
    print_constants(output, "lineNumber", list->len, "null");
    print_constants(output, "columnNumber", list->len, "null");
    output_printf(output, "\"length\":%u},\n", list->len);
    print_origins(output, images, files);
    u64map_clear(&resources.numbers);
    u64map_clear(&sources.numbers);
}

static bool print_profile(struct firefox *firefox, FILE *stream, GError **error)
{
    struct output *output = firefox->output = output_open(stream);

    /* An event that was sampled at a frequency has no period of its own. */
    firefox->unit_period = firefox->event->period && firefox->total_period
                               ? firefox->event->period
                               : firefox->total_period / MAX(firefox->sample_count, 1);
    print_meta(firefox);
    print_threads(firefox);
    output_text(output, "\"shared\":{");
    print_stacks(firefox);
    print_frames(firefox);
    print_functions(firefox);
    PRINT_COLUMN(
        output, "stringArray", dictionary_count(firefox->strings),
        output_text(output, dictionary_spell(firefox->strings, row + 1, OUTPUT_JSON).text));
    output_text(output, "\"nativeSymbols\":{\"libIndex\":[],\"address\":[],\"name\":[],"
                        "\"functionSize\":[],\"length\":0}}}\n");
    return output_close(output, error);
}

bool export_firefox(const struct export_source *source, FILE *stream, GError **error)
{
    const uint32_t columns = COLUMN_BIT(COLUMN_PERIOD) | COLUMN_BIT(COLUMN_CONTEXT) |
                             COLUMN_BIT(COLUMN_LOCATION) | COLUMN_BIT(COLUMN_CALLER);
    g_autoptr(CallTree) tree = call_tree_new(source->recording, CALLS_BY_LINE);
    g_autoptr(Threads) threads = threads_new(source->recording);
    g_autoptr(GPtrArray) samples = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    struct firefox firefox = {
        .source = source,
        .recording = source->recording,
        .event = recording_event(source->recording, source->event_index),
        .tree = tree,
        .threads = threads,
        .samples = samples,
        .strings = dictionary_new(source->recording, &all_keys[KEY_SYM]),
    };
    const bool ok = export_walk(source, columns, gather, &firefox, error) &&
                    print_profile(&firefox, stream, error);

    dictionary_free(firefox.strings);
    return ok;
}
