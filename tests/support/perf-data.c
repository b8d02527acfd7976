/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tests/support/perf-data.h"

#include <string.h>
#include <zstd.h>

#define EVENTS            3
#define FILE_HEADER_BYTES 104
#define PACKED_PIECE      50 /* Small, so that records straddle the pieces. */

#define PUT(out, type, ...)                                                                        \
    g_string_append_len(out, (const char *)(type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

enum {
    RECORD_ATTR = 64,
    RECORD_ROUND = 68,
    RECORD_FEATURE = 80,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED2 = 83,
};

static void put_all(GString *out, const GString *bytes)
{
    g_string_append_len(out, bytes->str, (gssize)bytes->len);
}

static void put_text(GString *out, const char *text)
{
    g_string_append(out, text);
    for (size_t left = 8 - strlen(text) % 8; left > 0; left--)
        g_string_append_c(out, 0);
}

static void put_string(GString *out, const char *text)
{
    PUT(out, uint32_t, strlen(text) / 8 * 8 + 8);
    put_text(out, text);
}

/* Frees `body`. */
static void put_record(GString *out, uint32_t type, uint16_t misc, GString *body)
{
    PUT(out, struct perf_event_header, {type, misc, sizeof(struct perf_event_header) + body->len});
    put_all(out, body);
    g_string_free(body, TRUE);
}

static void put_side_record(GString *out, uint32_t type, uint16_t misc, GString *body,
                            uint64_t time_ns)
{
    put_record(out, type, misc, PUT(body, uint64_t, 0, time_ns, 1, FAKE_CYCLES));
}

static void put_words(GString *out, const uint64_t *words, size_t count)
{
    g_string_append_len(out, (const char *)words, (gssize)(count * sizeof(*words)));
}

static size_t count_words(const uint64_t *words, size_t limit)
{
    size_t count = 0;

    while (count < limit && words[count])
        count++;
    return count;
}

void fake_perf_sample(GString *records, struct fake_sample sample)
{
    const size_t depth = count_words(sample.chain, G_N_ELEMENTS(sample.chain));
    const size_t registers = count_words(sample.ibs, G_N_ELEMENTS(sample.ibs));
    GString *body = PUT(g_string_new(nullptr), uint64_t, sample.event, sample.ip);

    PUT(body, uint32_t, sample.pid, sample.pid);
    PUT(body, uint64_t, sample.time_ns, 1, 1000, depth);
    put_words(body, sample.chain, depth);
    if (sample.event != FAKE_CYCLES) {
        PUT(body, uint32_t, sizeof(uint32_t) + registers * sizeof(uint64_t), sample.ibs_caps);
        put_words(body, sample.ibs, registers);
    }
    put_record(records, PERF_RECORD_SAMPLE, sample.cpu_mode, body);
}

void fake_perf_mmap(GString *records, uint64_t time_ns, uint32_t pid, uint64_t start, uint64_t size,
                    uint64_t file_offset, const char *path, const char *build_id)
{
    const uint16_t misc = pid == UINT32_MAX ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    GString *body = PUT(g_string_new(nullptr), uint32_t, pid, pid);

    PUT(body, uint64_t, start, size, file_offset);
    if (build_id) {
        g_string_append_len(PUT(body, uint32_t, 20), build_id, 20);
        PUT(body, uint64_t, 0);
    }
    put_text(body, path);
    put_side_record(records, build_id ? PERF_RECORD_MMAP2 : PERF_RECORD_MMAP,
                    build_id ? misc | PERF_RECORD_MISC_MMAP_BUILD_ID : misc, body, time_ns);
}

void fake_perf_exec(GString *records, uint64_t time_ns, uint32_t pid, const char *comm)
{
    GString *body = PUT(g_string_new(nullptr), uint32_t, pid, pid);

    put_text(body, comm);
    put_side_record(records, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, body, time_ns);
}

void fake_perf_fork(GString *records, uint64_t time_ns, uint32_t pid, uint32_t parent)
{
    GString *body = PUT(g_string_new(nullptr), uint32_t, pid, parent, pid, parent);

    put_side_record(records, PERF_RECORD_FORK, 0, PUT(body, uint64_t, time_ns), time_ns);
}

void fake_perf_bpf(GString *records, uint64_t time_ns, uint64_t start, const char *name)
{
    GString *body = PUT(g_string_new(nullptr), uint64_t, start);

    PUT(body, uint32_t, 0x100);
    PUT(body, uint16_t, PERF_RECORD_KSYMBOL_TYPE_BPF, !name);
    put_text(body, name ? name : "");
    put_side_record(records, PERF_RECORD_KSYMBOL, 0, body, time_ns);
}

void fake_perf_lost(GString *records, uint64_t time_ns, uint32_t type, uint64_t count)
{
    GString *body = g_string_new(nullptr);

    if (type == PERF_RECORD_LOST)
        PUT(body, uint64_t, FAKE_CYCLES);
    put_side_record(records, type, 0, PUT(body, uint64_t, count), time_ns);
}

void fake_perf_round(GString *records)
{
    put_record(records, RECORD_ROUND, 0, g_string_new(nullptr));
}

static GString *put_attr(GString *out, enum fake_event event)
{
    const struct perf_event_attr attr = {
        .type = event == FAKE_CYCLES ? PERF_TYPE_HARDWARE : 10 + event,
        .size = sizeof(attr),
        .sample_period = 1000,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                       PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                       PERF_SAMPLE_CALLCHAIN | (event == FAKE_CYCLES ? 0 : PERF_SAMPLE_RAW),
        .sample_id_all = 1,
    };

    return g_string_append_len(out, (const char *)&attr, sizeof(attr));
}

static const unsigned features[] = {3, 7, 9, 12, 14, 16, 22, 29};

static GString *put_feature(GString *out, unsigned feature)
{
    static const char *const names[EVENTS] = {"cycles:u", "ibs_op/cnt_ctl=1/", "ibs_fetch//"};

    switch (feature) {
    case 3:
        put_string(out, "epyc");
        return out;
    case 7:
        return PUT(out, uint32_t, 4, 4);
    case 9:
        put_string(out, "AuthenticAMD,25,17,1");
        return out;
    case 12:
        PUT(out, uint32_t, EVENTS, 0);
        for (unsigned i = 0; i < EVENTS; i++)
            put_string(PUT(out, uint32_t, 0), names[i]);
        return out;
    case 14:
        put_string(PUT(out, uint32_t, 2, 0, 0, 0, 0, 0), "0,3");
        put_string(PUT(out, uint32_t, 1, 0, 0, 0, 0), "1-2");
        return out;
    case 16:
        put_string(PUT(out, uint32_t, 2, 10 + FAKE_IBS_OP), "ibs_op");
        put_string(PUT(out, uint32_t, 10 + FAKE_IBS_FETCH), "ibs_fetch");
        return out;
    case 22: /* Blocks of 1 GiB: node 1 has the third, and node 0 the first two. */
        return PUT(out, uint64_t, 1, 1U << 30, 2, 1, 3, 3, 0x4, 0, 2, 2, 0x3);
    default:
        return PUT(out, uint64_t, 1, 5000000, 0);
    }
}

static GString *compress_records(const GString *records, enum fake_form form)
{
    const size_t room = ZSTD_compressBound(records->len);
    g_autofree char *packed = g_malloc(room);
    const size_t size = ZSTD_compress(packed, room, records->str, records->len, 1);
    GString *out = g_string_new(nullptr);

    for (size_t at = 0; at < size; at += PACKED_PIECE) {
        const size_t piece = MIN(PACKED_PIECE, size - at);
        GString *body = g_string_new(nullptr);

        if (form == FAKE_ZSTD2)
            PUT(body, uint64_t, piece);
        g_string_append_len(body, packed + at, (gssize)piece);
        while (form == FAKE_ZSTD2 && body->len % 8)
            g_string_append_c(body, 0);
        put_record(out, form == FAKE_ZSTD2 ? RECORD_COMPRESSED2 : RECORD_COMPRESSED, 0, body);
    }
    return out;
}

static void put_pipe(GString *out, const GString *records)
{
    PUT(out, uint64_t, 16);
    for (enum fake_event event = 1; event <= EVENTS; event++)
        put_record(out, RECORD_ATTR, 0,
                   PUT(put_attr(g_string_new(nullptr), event), uint64_t, event));
    for (size_t i = 0; i < G_N_ELEMENTS(features); i++)
        put_record(out, RECORD_FEATURE, 0,
                   put_feature(PUT(g_string_new(nullptr), uint64_t, features[i]), features[i]));
    put_all(out, records);
}

static void put_file(GString *out, const GString *records, enum fake_form form)
{
    const uint64_t attr_bytes = sizeof(struct perf_event_attr) + 16;
    const uint64_t attrs_at = FILE_HEADER_BYTES + EVENTS * 8;
    g_autoptr(GString) sections = g_string_new(nullptr);
    uint64_t feature_bits = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(features); i++)
        feature_bits |= 1ULL << features[i];
    PUT(out, uint64_t, FILE_HEADER_BYTES, attr_bytes, attrs_at, EVENTS *attr_bytes,
        attrs_at + EVENTS * attr_bytes, form == FAKE_KILLED ? 0 : records->len, 0, 0, feature_bits,
        0, 0, 0, FAKE_CYCLES, FAKE_IBS_OP, FAKE_IBS_FETCH);
    for (enum fake_event event = 1; event <= EVENTS; event++)
        PUT(put_attr(out, event), uint64_t, FILE_HEADER_BYTES + (event - 1) * 8, 8);
    put_all(out, records);
    if (form == FAKE_KILLED)
        return;

    const uint64_t sections_at = out->len + G_N_ELEMENTS(features) * 16;

    for (size_t i = 0; i < G_N_ELEMENTS(features); i++) {
        const size_t start = sections->len;

        put_feature(sections, features[i]);
        PUT(out, uint64_t, sections_at + start, sections->len - start);
    }
    put_all(out, sections);
}

GString *fake_perf_data(const GString *records, enum fake_form form)
{
    g_autoptr(GString) packed = form >= FAKE_ZSTD ? compress_records(records, form) : nullptr;
    GString *out = g_string_new("PERFILE2");

    if (form == FAKE_PIPE)
        put_pipe(out, records);
    else
        put_file(out, packed ? packed : records, form);
    return out;
}
