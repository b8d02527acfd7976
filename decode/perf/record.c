/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/perf/record.h"

#define BUILD_ID_BYTES 20
#define WORD_BYTES     sizeof(uint64_t)

#define READ_TIMES (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)

/* What a record other than a sample ends with. */
#define TRAILER_FIELDS                                                                             \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |                 \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

bool perf_record_is_used(uint32_t type)
{
    switch (type) {
    case PERF_RECORD_SAMPLE:
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
    case PERF_RECORD_KSYMBOL:
        return true;
    default:
        /* EXIT is among these: a task is still sampled after it, and its FORK tells of reuse. */
        return false;
    }
}

static size_t words_bytes(uint64_t flags)
{
    return __builtin_popcountll(flags) * WORD_BYTES;
}

/* perf sees to it that all events of a file have the id in the same place. 0 if there is none. */
static uint64_t peek_id(const struct perf_event_attr *attr, uint32_t type, struct wire_cursor body)
{
    const uint64_t fields = attr->sample_type;
    const bool is_outermost = fields & PERF_SAMPLE_IDENTIFIER;

    if (!(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
        return 0;
    if (type == PERF_RECORD_SAMPLE) {
        const uint64_t before =
            PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;

        wire_bytes(&body, is_outermost ? 0 : words_bytes(fields & before));
    } else if (attr->sample_id_all) {
        const uint64_t after = is_outermost ? 0 : PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;

        wire_bytes(&body, fields_size(&body) - WORD_BYTES - words_bytes(fields & after));
    } else {
        return 0;
    }
    return field_u64(&body);
}

static uint64_t word_if(struct wire_cursor *body, uint64_t is_present)
{
    return is_present ? field_u64(body) : 0;
}

static void take_task(struct wire_cursor *body, struct perf_record *record)
{
    record->pid = field_u32(body);
    record->tid = field_u32(body);
}

/* The run of fields that samples and trailers share. */
static void take_origin(struct wire_cursor *body, uint64_t fields, struct perf_record *record)
{
    if (fields & PERF_SAMPLE_TID)
        take_task(body, record);
    record->time_ns = word_if(body, fields & PERF_SAMPLE_TIME);
    word_if(body, fields & PERF_SAMPLE_ADDR);
    word_if(body, fields & PERF_SAMPLE_ID);
    word_if(body, fields & PERF_SAMPLE_STREAM_ID);
    if (fields & PERF_SAMPLE_CPU) {
        const uint32_t cpu = field_u64(body);

        /* A record that perf made up has zeros here. */
        if (record->time_ns || record->cpu == NUMBER_UNKNOWN || record->type == PERF_RECORD_SAMPLE)
            record->cpu = cpu;
    }
}

static struct wire_cursor take_counts(struct wire_cursor *body, uint64_t format)
{
    const size_t count_bytes =
        WORD_BYTES + words_bytes(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));

    if (!(format & PERF_FORMAT_GROUP))
        return wire_bytes(body, count_bytes + words_bytes(format & READ_TIMES));

    const uint64_t count = field_u64(body);

    wire_bytes(body, words_bytes(format & READ_TIMES));
    return field_array(body, count, count_bytes);
}

bool perf_record_next_count(const struct perf_event *event, struct wire_cursor *counts,
                            uint64_t *id, uint64_t *value)
{
    const uint64_t format = event->attr.read_format;

    *value = field_u64(counts);
    if (!(format & PERF_FORMAT_GROUP))
        wire_bytes(counts, words_bytes(format & READ_TIMES));
    *id = word_if(counts, format & PERF_FORMAT_ID);
    word_if(counts, format & PERF_FORMAT_LOST);
    return !counts->failed;
}

/* All that is needed comes before the branch stack, so later fields may be of any kind. */
static void parse_sample(struct wire_cursor *body, struct perf_record *record)
{
    const struct perf_event_attr *attr = &record->event->attr;
    const uint64_t fields = attr->sample_type;
    const struct wire_cursor none = wire_bytes(body, 0);
    struct perf_sample *sample = &record->sample;

    word_if(body, fields & PERF_SAMPLE_IDENTIFIER);
    sample->ip = word_if(body, fields & PERF_SAMPLE_IP);
    take_origin(body, fields, record);
    sample->period = fields & PERF_SAMPLE_PERIOD ? field_u64(body)
                     : attr->freq                ? 1
                                                 : attr->sample_period;
    sample->counts = fields & PERF_SAMPLE_READ ? take_counts(body, attr->read_format) : none;
    sample->chain =
        fields & PERF_SAMPLE_CALLCHAIN ? field_array(body, field_u64(body), WORD_BYTES) : none;
    sample->raw = fields & PERF_SAMPLE_RAW ? wire_bytes(body, field_u32(body)) : none;
}

static void parse_mmap(struct wire_cursor *body, struct perf_record *record)
{
    struct perf_mmap *mmap = &record->mmap;

    *mmap = (struct perf_mmap){.build_id = wire_bytes(body, 0)};
    take_task(body, record);
    mmap->start = field_u64(body);
    mmap->size = field_u64(body);
    mmap->file_offset = field_u64(body);
    if (record->type == PERF_RECORD_MMAP2) {
        if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
            const size_t size = field_u32(body) & UINT8_MAX;
            struct wire_cursor padded = wire_bytes(body, BUILD_ID_BYTES);

            mmap->build_id = wire_bytes(&padded, MIN(size, BUILD_ID_BYTES));
        } else {
            field_u64(body); /* The device. */
            mmap->inode = field_u64(body);
            mmap->inode_generation = field_u64(body);
        }
        field_u64(body); /* The protection and the flags. */
    }
    mmap->path = field_text(body);
}

static void parse_ksymbol(struct wire_cursor *body, struct perf_ksymbol *ksymbol)
{
    ksymbol->start = field_u64(body);
    ksymbol->size = field_u32(body);
    ksymbol->type = field_number(body, sizeof(uint16_t));
    ksymbol->is_gone = field_number(body, sizeof(uint16_t)) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    ksymbol->name = field_text(body);
}

static void parse_side_record(struct wire_cursor *body, struct perf_record *record)
{
    const struct perf_event_attr *attr = &record->event->attr;
    const uint64_t fields = attr->sample_id_all ? attr->sample_type & TRAILER_FIELDS : 0;
    struct wire_cursor trailer = *body;

    wire_bytes(&trailer, fields_size(body) - words_bytes(fields));
    take_origin(&trailer, fields, record);
    switch (record->type) {
    case PERF_RECORD_COMM:
        take_task(body, record);
        record->comm = field_text(body);
        break;
    case PERF_RECORD_FORK:
        record->pid = field_u32(body);
        record->parent.pid = field_u32(body);
        record->tid = field_u32(body);
        record->parent.tid = field_u32(body);
        break;
    case PERF_RECORD_LOST:
        field_u64(body); /* The id. */
        record->lost = field_u64(body);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        record->lost = field_u64(body);
        break;
    case PERF_RECORD_KSYMBOL:
        parse_ksymbol(body, &record->ksymbol);
        break;
    default:
        parse_mmap(body, record);
    }
    if (trailer.failed)
        wire_fail(body);
}

const char *perf_record_parse(const struct perf_header *header, const uint8_t *bytes,
                              struct perf_record *record)
{
    struct perf_event_header start;

    if (header->events->len == 0)
        return "a record comes before any event is described";
    memcpy(&start, bytes, sizeof(start));
    record->type = start.type;
    record->misc = start.misc;
    record->event = header->events->pdata[0];
    record->pid = record->tid = record->cpu = NUMBER_UNKNOWN;

    struct wire_cursor body = fields_of(bytes + sizeof(start), start.size - sizeof(start));
    const uint64_t id = peek_id(&record->event->attr, start.type, body);
    const struct perf_counter *counter = id ? perf_header_counter(header, id) : nullptr;

    if (counter) {
        record->event = counter->event;
        record->cpu = counter->cpu;
    }
    if (start.type != PERF_RECORD_SAMPLE)
        parse_side_record(&body, record);
    else if (counter || header->events->len == 1)
        parse_sample(&body, record);
    else
        return "a sample belongs to none of the file's events";
    record->used_bytes = start.type == PERF_RECORD_SAMPLE ? body.next - bytes : start.size;
    return body.failed ? "a record is too short for its fields" : nullptr;
}
