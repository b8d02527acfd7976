/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Files that are cut, damaged, forged, or from a later version. */
#include "tests/support/program.h"

#include "decode/recording/locations.h"
#include "decode/recording/pack.h"
#include "decode/recording/sink.h"
#include "decode/recording/source.h"
#include "decode/recording/timeline.h"
#include "decode/report/table.h"
#include "tests/support/example-recording.h"

#include <fcntl.h>
#include <unistd.h>

#define COPY "copy.data"

static GString *read_example(void)
{
    g_autofree char *bytes = nullptr;
    size_t size;

    assert_true(g_file_get_contents(RECORDING_DEFAULT_PATH, &bytes, &size, nullptr));
    return g_string_new_len(bytes, (gssize)size);
}

static void write_copy(const char *bytes, size_t size)
{
    unlink(COPY);
    assert_true(g_file_set_contents_full(COPY, bytes, (gssize)size, 0, 0600, nullptr));
}

/* Counts the samples that can be read, each of which must be right. */
static uint32_t count_true_samples(struct recording *recording)
{
    struct batch batch = {};
    uint32_t count = 0;

    for (uint32_t i = 0; i < recording->chunks->len; i++) {
        assert_true(recording_read(recording, recording_chunk(recording, i), COLUMNS_ALL, &batch));
        for (uint32_t j = 0; j < batch.head.count; j++, count++) {
            const struct sample sample = example_sample(
                (batch.columns[COLUMN_TIME][j] - EXAMPLE_START_NS) / EXAMPLE_STEP_NS);

            assert_int_equal(batch.columns[COLUMN_CONTEXT][j], sample.context_id);
            assert_int_equal(batch.columns[COLUMN_LOCATION][j], sample.location_id);
        }
    }
    for (uint32_t id = 1; id < recording->symbols->len; id++)
        assert_string_equal(recording_symbol(recording, id)->name, example.symbols[id - 1].name);
    batch_clear(&batch);
    return count;
}

static void cut_at_every_byte(void **)
{
    g_autoptr(GString) file = read_example();
    uint32_t count = 0;

    for (size_t size = 1; size < file->len; size++) {
        g_autoptr(GError) error = nullptr;

        write_copy(file->str, size);

        g_autoptr(Recording) recording = recording_open(COPY, true, &error);
        const uint32_t earlier_count = count;

        assert_contains(recording ? recording->cut : error->message, "is cut short");
        assert_true(!recording || !recording->damage);
        count = recording ? count_true_samples(recording) : 0;
        assert_true(count >= earlier_count);
    }
    assert_int_equal(count, EXAMPLE_SAMPLES);
}

static void flip_of_every_byte(void **)
{
    g_autoptr(GString) file = read_example();
    bool has_read_past_damage = false;

    for (size_t i = 0; i < file->len; i++) {
        g_autoptr(GError) error = nullptr;
        uint8_t *byte = (uint8_t *)&file->str[i];

        *byte ^= 1 << i % 8;
        write_copy(file->str, file->len);
        *byte ^= 1 << i % 8;

        g_autoptr(Recording) recording = recording_open(COPY, true, &error);
        const char *message = recording ? recording->damage : error->message;

        assert_non_null(message);
        assert_contains(message, i < FORMAT_MAGIC_BYTES ? "not a domprof recording" : "offset 0x");
        if (recording && count_true_samples(recording) == EXAMPLE_SAMPLES - 50)
            has_read_past_damage = true;
    }
    assert_true(has_read_past_damage);
}

/* Copies the example with sound checksums, after `edit` has had each payload. */
static void forge(void (*edit)(struct sink *sink, uint32_t kind, GString *payload, void *data),
                  void *data)
{
    struct source *source = source_open(RECORDING_DEFAULT_PATH, nullptr);
    struct sink sink;

    unlink(COPY);
    sink_open(&sink, creat(COPY, 0600), COPY);
    for (struct chunk chunk = source_chunk(source, sizeof(struct file_header));
         chunk.state == CHUNK_SOUND; chunk = source_chunk(source, chunk.next_offset)) {
        g_autoptr(GString) payload = g_string_new_len((const char *)chunk.payload.next,
                                                      chunk.payload.end - chunk.payload.next);

        edit(&sink, chunk.kind, payload, data);
        sink_put_chunk(&sink, chunk.kind, payload);
    }
    sink_close(&sink);
    source_free(source);
}

static void pack_records(GString *payload, const GString *groups)
{
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    g_autoptr(GString) packed = g_string_new(nullptr);

    pack_piece(zstd, packed, groups->str, groups->len, true);
    g_string_truncate(payload, 0);
    wire_put_number(payload, groups->len);
    wire_put_block(payload, packed);
    ZSTD_freeCCtx(zstd);
}

static void put_records_at_end(struct sink *sink, uint32_t kind, GString *, void *groups)
{
    g_autoptr(GString) records = g_string_new(nullptr);

    pack_records(records, groups);
    if (kind == CHUNK_END)
        sink_put_chunk(sink, CHUNK_RECORDS, records);
}

static void assert_groups_refused(const void *bytes, size_t size)
{
    g_autoptr(GString) groups = g_string_new_len(bytes, (gssize)size);

    forge(put_records_at_end, groups);

    g_autoptr(Recording) recording = recording_open(COPY, true, nullptr);

    assert_non_null(recording->damage);
    assert_int_equal(count_true_samples(recording), EXAMPLE_SAMPLES);
}

#define ASSERT_RECORD_REFUSED(kind, ...)                                                           \
    assert_groups_refused((uint8_t[]){kind, sizeof((uint8_t[]){__VA_ARGS__}) + 1,                  \
                                      sizeof((uint8_t[]){__VA_ARGS__}), __VA_ARGS__},              \
                          sizeof((uint8_t[]){__VA_ARGS__}) + 3)

static void senseless_records_are_refused(void **)
{
    /* A frame that would call itself, if the count back could wrap around. */
    ASSERT_RECORD_REFUSED(RECORD_FRAME, 1, 0xff, 0xff, 0xff, 0xff, 0x0f);
    ASSERT_RECORD_REFUSED(RECORD_FRAME, 100, 0);
    ASSERT_RECORD_REFUSED(RECORD_CONTEXT, 100, 0, 0, 0);
    ASSERT_RECORD_REFUSED(RECORD_LOCATION, MODE_COUNT, 0, 0, 0, 0);
    ASSERT_RECORD_REFUSED(RECORD_LOCATION_AMENDMENT, ID_UNKNOWN, 0, 0, 0, 0, 0);
    ASSERT_RECORD_REFUSED(RECORD_SYMBOL, 100, 'a');
    ASSERT_RECORD_REFUSED(RECORD_TALLY, 0, 4, 1, 0);
    ASSERT_RECORD_REFUSED(RECORD_LOSS, 3, 0, 0, 1);
    ASSERT_RECORD_REFUSED(RECORD_HOST, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0);
}

static void decompression_bomb_is_refused(void **)
{
    /* Zeros are empty groups of an unknown kind, so only their number is wrong. */
    static uint8_t zeros[1 << 20];

    assert_groups_refused(zeros, sizeof(zeros));
}

/* Its columns each hold one value, `count` times. */
struct forged_table {
    uint32_t kind, count;
    uint64_t values[LOCATION_COLUMNS];
    bool is_sound;
};

static void put_table_at_end(struct sink *sink, uint32_t kind, GString *, void *data)
{
    const struct forged_table *table = data;
    const bool has_frames = table->kind == CHUNK_FRAMES;
    g_autoptr(GString) out = g_string_new(nullptr);
    g_autofree uint64_t *values = g_new(uint64_t, table->count);

    if (kind != CHUNK_END)
        return;

    struct column_codec *codec = column_codec_new();

    wire_put_number(out, table->count);
    if (has_frames)
        wire_put_number(out, ID_UNKNOWN);
    for (unsigned column = 0; column < (has_frames ? 2 : LOCATION_COLUMNS); column++) {
        for (uint32_t i = 0; i < table->count; i++)
            values[i] = table->values[column];
        column_put(codec, has_frames || column == LOCATION_BASE ? LAYOUT_NUMBERS : LAYOUT_PLANES,
                   values, table->count, out);
    }
    sink_put_chunk(sink, table->kind, out);
    column_codec_free(codec);
}

static void senseless_tables_are_refused(void **)
{
    struct forged_table tables[] = {
        {CHUNK_FRAMES, 2, {1, 0}, true},
        {CHUNK_FRAMES, 2, {100, 0}, false},
        {CHUNK_FRAMES, 2, {1, G_N_ELEMENTS(example.frames) + 1}, false},
        {CHUNK_FRAMES, 2, {1, UINT64_MAX}, false},
        {CHUNK_FRAMES, FORMAT_MAX_CHUNK_SAMPLES, {1, 0}, false}, /* Too many for its size. */
        {CHUNK_LOCATIONS, 2, {8, 0, 1, 0}, true},
        {CHUNK_LOCATIONS, 2, {800, 0, 1, 0}, false},
        {CHUNK_LOCATIONS, 2, {8, 0, 1ULL << 32, 0}, false},
        {CHUNK_LOCATIONS, FORMAT_MAX_CHUNK_SAMPLES, {8, 0, 1, 0}, false},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        forge(put_table_at_end, &tables[i]);

        g_autoptr(Recording) recording = recording_open(COPY, true, nullptr);

        assert_int_equal(!recording->damage, tables[i].is_sound);
        assert_int_equal(count_true_samples(recording), EXAMPLE_SAMPLES);
    }
}

static void add_later_kinds(struct sink *sink, uint32_t kind, GString *payload, void *groups)
{
    sink_put_chunk(sink, 1000, payload);
    put_records_at_end(sink, kind, payload, groups);
    if (kind == CHUNK_SAMPLES)
        g_string_append(payload, "\x40\x20\x03new");
}

static void later_additions_are_stepped_over(void **)
{
    /* A group of kind 99, then an image with one field more. */
    g_autoptr(GString) groups = g_string_new("\x63\x02\xff\xff\x06\x06\x05\x02x\x02y\x07");

    forge(add_later_kinds, groups);

    g_autoptr(Recording) recording = recording_open(COPY, true, nullptr);

    assert_null(recording->damage);
    assert_null(recording->cut);
    assert_int_equal(count_true_samples(recording), EXAMPLE_SAMPLES);
    assert_string_equal(recording_image(recording, 4)->name, "x");
}

static void scramble(struct sink *, uint32_t kind, GString *payload, void *random)
{
    g_autoptr(GString) groups = g_string_new(nullptr);
    GString *target = kind == CHUNK_RECORDS ? groups : payload;

    if (kind == CHUNK_END || g_rand_int_range(random, 0, 4) != 0)
        return;
    if (kind == CHUNK_RECORDS) {
        struct wire_cursor cursor = {.next = (uint8_t *)payload->str,
                                     .end = (uint8_t *)payload->str + payload->len};

        g_string_set_size(groups, wire_number(&cursor));

        const struct wire_cursor packed = wire_block(&cursor);

        ZSTD_decompress(groups->str, groups->len, packed.next, packed.end - packed.next);
    }
    target->str[g_rand_int_range(random, 0, (int)target->len)] = (char)g_rand_int(random);
    if (kind == CHUNK_RECORDS)
        pack_records(payload, groups);
}

/* Checksums stop accidents only. Behind them, any bytes must still add up. */
static void forged_contents_keep_the_engine_sound(void **)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    const struct filter everything = {.last_ns = UINT64_MAX};
    struct query query = query_new(0, &everything);

    query.with_children = true;
    unsigned damaged = 0;

    for (size_t i = 0; i < KEY_COUNT; i++)
        query.keys.keys[query.keys.count++] = &all_keys[i];
    for (int round = 0; round < 2000; round++) {
        forge(scramble, random);

        g_autoptr(Recording) recording = recording_open(COPY, true, nullptr);

        if (!recording)
            continue;

        g_autoptr(Table) table = table_build(recording, &query);
        uint64_t delivered = 0;

        for (uint32_t cpu = 0; cpu <= recording->host.cpu_count; cpu++)
            delivered += table->delivered_by_cpu[cpu];
        assert_int_equal(table->totals[METRIC_SAMPLES], delivered);
        damaged += recording->damage != nullptr;
    }
    assert_in_range(damaged, 200, 1800);
}

static void sample_with_an_undefined_id_is_left_out(void **)
{
    struct writer *writer = example_create(COPY);

    writer_add_sample(writer, &(struct sample){.location_id = UINT32_MAX});
    example_finish(writer);

    const struct outcome *outcome = program_run("domprof script -i " COPY);

    assert_int_equal(outcome->status, 1);
    assert_string_equal(outcome->out, "");
    assert_contains(outcome->err, "a chunk is damaged");
}

static void endless_overlap_is_refused(void **)
{
    struct writer *writer = example_create(COPY);

    for (uint32_t i = 0; i <= TIMELINE_MAX_OPEN_SAMPLES; i++)
        writer_add_sample(writer, &(struct sample){.time_ns = EXAMPLE_START_NS});
    example_finish(writer);
    program_refuses("domprof script -i " COPY, 1, "too many to sort");
}

static void other_versions_say_so(void **)
{
    struct file_header header = {.version = FORMAT_VERSION + 1};

    memcpy(header.magic, FORMAT_MAGIC, sizeof(header.magic));
    header.check = format_check(&header, sizeof(header), 0);
    write_copy((const char *)&header, sizeof(header));
    program_refuses("domprof report -i " COPY, 1, "use a newer domprof");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(cut_at_every_byte),
        scratch_test(flip_of_every_byte),
        scratch_test(senseless_records_are_refused),
        scratch_test(senseless_tables_are_refused),
        scratch_test(decompression_bomb_is_refused),
        scratch_test(later_additions_are_stepped_over),
        scratch_test(forged_contents_keep_the_engine_sound),
        scratch_test(sample_with_an_undefined_id_is_left_out),
        scratch_test(endless_overlap_is_refused),
        scratch_test(other_versions_say_so),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
