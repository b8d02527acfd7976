/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/export/perf-file.h"

#include "decode/base/text.h"
#include "decode/perf/header.h"
#include "decode/recording/format.h"

#include <errno.h>
#include <time.h>

#define RECORD_FINISHED_ROUND 68
/* A reader sorts, and so holds, two rounds at a time. */
#define ROUND_BYTES    (1U << 20)
#define MAX_NAME_BYTES 4095
#define WORD_BYTES     sizeof(uint64_t)

/* The kernel picks these numbers at boot, and the file says which they were. */
#define PMU_IBS_OP    PERF_TYPE_MAX
#define PMU_IBS_FETCH (PERF_TYPE_MAX + 1)

/* A perf refuses attributes that are longer than its own. */
#define ATTR_BYTES PERF_ATTR_SIZE_VER5

struct section {
    uint64_t offset, size;
};

struct file_head {
    char magic[8];
    uint64_t size, attr_entry_bytes;
    struct section attrs, data, unused;
    uint64_t features[4];
};

/* Each event has an id, and an entry that points to it. */
#define ATTR_ENTRY_BYTES (ATTR_BYTES + sizeof(struct section))

static uint32_t first_event(const struct export_source *source)
{
    return source->event_index == EXPORT_ALL_EVENTS ? 0 : source->event_index;
}

static uint32_t event_count(const struct export_source *source)
{
    return source->event_index == EXPORT_ALL_EVENTS ? source->recording->events->len : 1;
}

static struct perf_event_attr attributes_of(const struct event *event)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_HARDWARE,
        .size = ATTR_BYTES,
        .sample_period = event->period,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                       PERF_SAMPLE_CALLCHAIN,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .ksymbol = 1,
        .build_id = 1,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };

    if (format_ibs_registers(event->kind)) {
        attr.type = event->kind == EVENT_IBS_OP ? PMU_IBS_OP : PMU_IBS_FETCH;
        attr.sample_type |= PERF_SAMPLE_RAW;
    } else if (event->kind == EVENT_TIMER) {
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config = PERF_COUNT_SW_CPU_CLOCK;
    } else if (g_str_equal(event->name, "instructions")) {
        attr.config = PERF_COUNT_HW_INSTRUCTIONS;
    } else if (!g_str_equal(event->name, "cycles")) {
        attr.type = PERF_TYPE_RAW;
        attr.config = *event->name == 'r' ? g_ascii_strtoull(event->name + 1, nullptr, 16) : 0;
    }
    return attr;
}

static void put(struct perf_file *file, const void *bytes, size_t size)
{
    output_bytes(file->output, bytes, size);
}

void perf_file_start(struct perf_file *file, const struct export_source *source, FILE *stream)
{
    const uint32_t count = event_count(source);

    *file = (struct perf_file){
        .stamp.event_id = perf_file_event_id(first_event(source)),
        .source = source,
        .stream = stream,
        .output = output_open(stream),
        .data_offset = sizeof(struct file_head) + count * (WORD_BYTES + ATTR_ENTRY_BYTES),
        .round_end_bytes = ROUND_BYTES,
    };
    put(file, &(struct file_head){}, sizeof(struct file_head));
    for (uint32_t i = 0; i < count; i++)
        put(file, &(uint64_t){perf_file_event_id(first_event(source) + i)}, WORD_BYTES);
    for (uint32_t i = 0; i < count; i++) {
        const struct perf_event_attr attr =
            attributes_of(recording_event(source->recording, first_event(source) + i));
        const struct section ids = {sizeof(struct file_head) + i * WORD_BYTES, WORD_BYTES};

        put(file, &attr, ATTR_BYTES);
        put(file, &ids, sizeof(ids));
    }
}

/* With its final NUL. */
static size_t padded_bytes(size_t length)
{
    return (length / WORD_BYTES + 1) * WORD_BYTES;
}

void perf_file_add(struct perf_file *file, uint32_t type, uint16_t misc, const void *fields,
                   size_t size, const char *name)
{
    const size_t length = name ? strnlen(name, MAX_NAME_BYTES) : 0;
    const size_t name_bytes = name ? padded_bytes(length) : 0;
    const struct perf_event_header header = {
        type, misc, sizeof(header) + size + name_bytes + sizeof(file->stamp)};

    put(file, &header, sizeof(header));
    put(file, fields, size);
    put(file, name ? name : "", length);
    put(file, &(uint64_t){}, name_bytes - length);
    put(file, &file->stamp, sizeof(file->stamp));
    file->data_bytes += header.size;
}

void perf_file_add_sample(struct perf_file *file, const void *record, size_t size)
{
    static const struct perf_event_header round = {RECORD_FINISHED_ROUND, 0, sizeof(round)};

    put(file, record, size);
    file->data_bytes += size;
    if (file->data_bytes < file->round_end_bytes)
        return;
    put(file, &round, sizeof(round));
    file->data_bytes += sizeof(round);
    file->round_end_bytes = file->data_bytes + ROUND_BYTES;
}

static void append_u32(GString *out, uint32_t value)
{
    g_string_append_len(out, (const char *)&value, sizeof(value));
}

static void append_u64(GString *out, uint64_t value)
{
    g_string_append_len(out, (const char *)&value, sizeof(value));
}

static void append_string(GString *out, const char *untrusted)
{
    g_autofree char *text = text_printable(untrusted);
    const size_t length = strlen(text);

    append_u32(out, padded_bytes(length));
    g_string_append(out, text);
    g_string_append_len(out, (const char *)&(uint64_t){}, (gssize)(padded_bytes(length) - length));
}

static void write_host_name(GString *out, const struct export_source *source)
{
    append_string(out, source->recording->host.name);
}

static void write_release(GString *out, const struct export_source *source)
{
    const char *version = source->recording->host.xen_version;
    g_autofree char *release = g_strconcat(*version ? "Xen " : "unknown", version, nullptr);

    append_string(out, release);
}

static void write_architecture(GString *out, const struct export_source *)
{
    append_string(out, "x86_64");
}

/* Those that exist, and those that are online. */
static void write_cpu_counts(GString *out, const struct export_source *source)
{
    append_u32(out, source->recording->host.cpu_count);
    append_u32(out, source->recording->host.cpu_count);
}

static void write_cpuid(GString *out, const struct export_source *source)
{
    const struct processor *processor = &source->recording->host.processor;
    g_autofree char *text = g_strdup_printf("%s,%u,%u,%u", processor->vendor, processor->family,
                                            processor->model, processor->stepping);

    append_string(out, text);
}

static void write_event_names(GString *out, const struct export_source *source)
{
    append_u32(out, event_count(source));
    append_u32(out, ATTR_BYTES);
    for (uint32_t i = first_event(source); i < first_event(source) + event_count(source); i++) {
        const struct event *event = recording_event(source->recording, i);
        const struct perf_event_attr attr = attributes_of(event);
        g_autofree char *name = recording_event_label(source->recording, i);

        g_string_append_len(out, (const char *)&attr, ATTR_BYTES);
        append_u32(out, 1);
        append_string(out, name);
        append_u64(out, perf_file_event_id(i));
    }
}

static void write_pmus(GString *out, const struct export_source *)
{
    append_u32(out, 2);
    append_u32(out, PMU_IBS_OP);
    append_string(out, "ibs_op");
    append_u32(out, PMU_IBS_FETCH);
    append_string(out, "ibs_fetch");
}

static void write_clock(GString *out, const struct export_source *source)
{
    const struct host *host = &source->recording->host;

    if (!host->start_unix_ns)
        return;
    append_u32(out, 1); /* The version. */
    append_u32(out, CLOCK_MONOTONIC);
    append_u64(out, host->start_unix_ns);
    append_u64(out, host->start_ns);
}

/* Returns a bit for each feature that the file has. */
static uint64_t put_features(struct perf_file *file)
{
    static void (*const writers[])(GString *, const struct export_source *) = {
        [FEATURE_HOSTNAME] = write_host_name, [FEATURE_OSRELEASE] = write_release,
        [FEATURE_ARCH] = write_architecture,  [FEATURE_NRCPUS] = write_cpu_counts,
        [FEATURE_CPUID] = write_cpuid,        [FEATURE_EVENT_DESC] = write_event_names,
        [FEATURE_PMU_MAPPINGS] = write_pmus,  [FEATURE_CLOCK_DATA] = write_clock,
    };
    g_autoptr(GString) bodies = g_string_new(nullptr);
    struct section sections[G_N_ELEMENTS(writers)];
    size_t count = 0;
    uint64_t features = 0;

    for (size_t feature = 0; feature < G_N_ELEMENTS(writers); feature++) {
        const size_t start = bodies->len;

        if (writers[feature])
            writers[feature](bodies, file->source);
        if (bodies->len == start)
            continue;
        sections[count++] = (struct section){start, bodies->len - start};
        features |= 1ULL << feature;
    }
    for (size_t i = 0; i < count; i++)
        sections[i].offset += file->data_offset + file->data_bytes + count * sizeof(*sections);
    put(file, sections, count * sizeof(*sections));
    put(file, bodies->str, bodies->len);
    return features;
}

bool perf_file_finish(struct perf_file *file, GError **error)
{
    const uint64_t attrs_bytes = event_count(file->source) * ATTR_ENTRY_BYTES;
    const struct file_head head = {
        .magic = {'P', 'E', 'R', 'F', 'I', 'L', 'E', '2'},
        .size = sizeof(head),
        .attr_entry_bytes = ATTR_ENTRY_BYTES,
        .attrs = {file->data_offset - attrs_bytes, attrs_bytes},
        .data = {file->data_offset, file->data_bytes},
        .features = {put_features(file)},
    };

    if (!output_close(file->output, error))
        return false;
    return (fseek(file->stream, 0, SEEK_SET) == 0 &&
            fwrite(&head, sizeof(head), 1, file->stream) == 1) ||
           failure(error, "cannot write the output: %s", g_strerror(errno));
}
