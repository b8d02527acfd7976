/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/perf/reader.h"

#include "decode/base/ticker.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define MAGIC             "PERFILE2"
#define BIG_ENDIAN_MAGIC  "2ELIFREP"
#define MAGIC_BYTES       8
#define PIPE_HEADER_BYTES 16

/* Several of the longest records, and small enough to stay in the cache. */
#define WINDOW_BYTES (256U << 10)

/* Ties time and memory to the size of the file. Real samples pack some 5 to 100 times. */
#define MAX_EXPANSION       512
#define FREE_UNPACKED_BYTES (32 << 20)

/* The records that perf adds to the kernel's. */
enum {
    RECORD_FIRST_OF_PERF = 64,
    RECORD_ATTR = 64,
    RECORD_TRACING_DATA = 66,
    RECORD_BUILD_ID = 67,
    RECORD_ID_INDEX = 69,
    RECORD_AUXTRACE_INFO = 70,
    RECORD_AUXTRACE = 71,
    RECORD_EVENT_UPDATE = 78,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
    RECORD_TYPE_LIMIT = 256,
};

bool perf_reader_fail(struct perf_reader *reader, const char *fault)
{
    if (reader->damage)
        return false;
    return failure(&reader->damage, "%s: offset %#" PRIx64 ": %s", reader->name,
                   reader->record_offset, reader->header->excess ? reader->header->excess : fault);
}

static size_t window_size(const struct perf_window *window)
{
    return window->end - window->start;
}

static void window_compact(struct perf_window *window)
{
    memmove(window->bytes, window->bytes + window->start, window_size(window));
    window->end -= window->start;
    window->start = 0;
}

/* False at the end of the records. */
static bool read_more(struct perf_reader *reader)
{
    struct perf_window *window = &reader->stored;

    window_compact(window);

    const uint64_t offset = reader->next_offset + window->end;
    const size_t room = MIN(WINDOW_BYTES - window->end, reader->end_offset - offset);
    const ssize_t got = TEMP_FAILURE_RETRY(
        reader->is_pipe ? read(reader->fd, window->bytes + window->end, room)
                        : pread(reader->fd, window->bytes + window->end, room, (off_t)offset));

    if (got < 0)
        return perf_reader_fail(reader, g_strerror(errno));
    window->end += got;
    ticker_note_reading(reader->name, offset,
                        reader->is_pipe ? TICKER_NO_TOTAL : reader->end_offset);
    return got > 0;
}

/* False if the data is malformed, or unpacks to too much. */
static bool unpack_more(struct perf_reader *reader)
{
    struct perf_window *window = &reader->unpacked;

    window_compact(window);

    ZSTD_outBuffer out = {window->bytes, WINDOW_BYTES, window->end};
    const size_t packed_before = reader->packed.pos;

    if (reader->unpacking_room_bytes < 0)
        return perf_reader_fail(
            reader, "compressed data unpacks to over 512 times its size; record without -z");
    if (ZSTD_isError(ZSTD_decompressStream(reader->zstd, &out, &reader->packed)))
        return perf_reader_fail(reader, "compressed data is malformed");
    reader->unpacking_room_bytes += (int64_t)(reader->packed.pos - packed_before) * MAX_EXPANSION -
                                    (int64_t)(out.pos - window->end);
    window->end = out.pos;
    reader->is_unpacking = reader->packed.pos < reader->packed.size || out.pos == out.size;
    return true;
}

/* Whether the window starts with a whole record, or with one too small to be any. */
static bool has_record(const struct perf_window *window, struct perf_event_header *start)
{
    if (window_size(window) < sizeof(*start))
        return false;
    memcpy(start, window->bytes + window->start, sizeof(*start));
    return start->size <= window_size(window);
}

static void check_end(struct perf_reader *reader)
{
    const bool is_short =
        reader->end_offset != UINT64_MAX && reader->next_offset < reader->end_offset;

    if (!reader->was_killed &&
        (is_short || window_size(&reader->stored) || window_size(&reader->unpacked)))
        perf_reader_fail(reader, "the data ends within a record, or before its stated size");
}

static const uint8_t *take_record(struct perf_reader *reader, struct perf_event_header *start,
                                  bool *was_packed)
{
    struct perf_window *window = &reader->unpacked;

    /* A record may straddle compressed records, with others between them. */
    while (!has_record(window, start) && reader->is_unpacking) {
        if (!unpack_more(reader))
            return nullptr;
    }
    *was_packed = has_record(window, start);
    if (!*was_packed) {
        window = &reader->stored;
        reader->record_offset = reader->next_offset;
        while (!has_record(window, start)) {
            if (!read_more(reader)) {
                check_end(reader);
                return nullptr;
            }
        }
        reader->next_offset += start->size;
    }
    if (start->size < sizeof(*start) || start->type == 0 || start->type >= RECORD_TYPE_LIMIT) {
        perf_reader_fail(reader, "no record starts here");
        return nullptr;
    }
    window->start += start->size;
    return window->bytes + window->start - start->size;
}

/* Passes over data that follows a record without counting in its size. */
static bool skip(struct perf_reader *reader, uint64_t size)
{
    do {
        const size_t step = MIN(size, window_size(&reader->stored));

        reader->stored.start += step;
        reader->next_offset += step;
        size -= step;
    } while (size > 0 && read_more(reader));
    return size == 0 || reader->was_killed;
}

static bool add_event(struct perf_reader *reader, struct wire_cursor body)
{
    struct wire_cursor peek = body;

    field_u32(&peek); /* The type. */

    const struct wire_cursor attr = wire_bytes(&body, field_u32(&peek));

    return perf_header_add_event(reader->header, attr, body);
}

static bool start_unpacking(struct perf_reader *reader, struct wire_cursor data)
{
    reader->packed = (ZSTD_inBuffer){.src = data.next, .size = fields_size(&data)};
    reader->is_unpacking = fields_size(&data) > 0;
    return !data.failed;
}

static bool apply_own_record(struct perf_reader *reader, const struct perf_event_header *start,
                             struct wire_cursor body, bool was_packed)
{
    switch (start->type) {
    case RECORD_ATTR:
        return add_event(reader, body);
    case RECORD_BUILD_ID:
        return perf_header_add_build_id(reader->header, start->misc, body);
    case RECORD_ID_INDEX:
        return perf_header_add_id_index(reader->header, body);
    case RECORD_EVENT_UPDATE:
        return perf_header_update_event(reader->header, body);
    case RECORD_FEATURE: {
        const uint64_t feature = field_u64(&body);

        return perf_feature_parse(reader->header, feature, body);
    }
    case RECORD_AUXTRACE_INFO:
        reader->has_aux_traces = true;
        return true;
    case RECORD_AUXTRACE:
        reader->has_aux_traces = true;
        return !was_packed && skip(reader, field_u64(&body));
    case RECORD_TRACING_DATA:
        return !was_packed && skip(reader, field_u32(&body));
    case RECORD_COMPRESSED:
        return !was_packed && start_unpacking(reader, body);
    case RECORD_COMPRESSED2:
        return !was_packed && start_unpacking(reader, wire_bytes(&body, field_u64(&body)));
    default:
        return true;
    }
}

const uint8_t *perf_reader_next(struct perf_reader *reader, struct perf_event_header *start)
{
    bool was_packed;

    for (const uint8_t *bytes; (bytes = take_record(reader, start, &was_packed));) {
        if (start->type < RECORD_FIRST_OF_PERF || start->type == PERF_RECORD_FINISHED_ROUND)
            return bytes;
        if (!apply_own_record(reader, start,
                              fields_of(bytes + sizeof(*start), start->size - sizeof(*start)),
                              was_packed)) {
            perf_reader_fail(reader, "one of perf's own records is cut or malformed");
            break;
        }
    }
    return nullptr;
}

void perf_reader_waive(struct perf_reader *reader, size_t bytes)
{
    reader->unpacking_room_bytes += (int64_t)bytes;
}

bool perf_reader_open(struct perf_reader *reader, int fd, const char *name, GError **error)
{
    *reader = (struct perf_reader){
        .name = name,
        .header = perf_header_new(),
        .fd = fd,
        .is_pipe = true,
        .end_offset = UINT64_MAX,
        .stored.bytes = g_malloc(WINDOW_BYTES),
        .unpacked.bytes = g_malloc(WINDOW_BYTES),
        .zstd = ZSTD_createDStream(),
        .unpacking_room_bytes = FREE_UNPACKED_BYTES,
    };
    while (window_size(&reader->stored) < PIPE_HEADER_BYTES && read_more(reader))
        continue;
    if (reader->damage)
        return failure(error, "%s", reader->damage->message);

    struct wire_cursor start = fields_of(reader->stored.bytes, reader->stored.end);
    const uint8_t *magic = wire_bytes(&start, MAGIC_BYTES).next;
    const uint64_t header_bytes = field_u64(&start);

    if (!start.failed && memcmp(magic, BIG_ENDIAN_MAGIC, MAGIC_BYTES) == 0)
        return failure(error, "%s is from a big-endian machine, which domprof does not read", name);
    if (start.failed || memcmp(magic, MAGIC, MAGIC_BYTES) != 0)
        return failure(error, "%s is %s; name what `perf record` wrote", name,
                       reader->stored.end ? "not a perf.data" : "empty");
    if (header_bytes == PIPE_HEADER_BYTES)
        return skip(reader, PIPE_HEADER_BYTES);
    reader->is_pipe = false;
    reader->stored.end = 0;
    return perf_reader_read_sections(reader, error);
}

void perf_reader_clear(struct perf_reader *reader)
{
    perf_header_free(reader->header);
    g_clear_error(&reader->damage);
    g_free(reader->stored.bytes);
    g_free(reader->unpacked.bytes);
    ZSTD_freeDStream(reader->zstd);
}
