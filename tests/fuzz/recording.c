/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The commands that read a recording. No mutation would get past checksums and zstd, so an input
 * is a byte that picks the command, and then the file's parts, unpacked: each a number for its
 * kind, and a block. This file packs them.
 */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "decode/cli/commands.h"
#include "decode/recording/batch.h"
#include "decode/recording/column.h"
#include "decode/recording/pack.h"
#include "decode/recording/sink.h"
#include "decode/recording/source.h"
#include "tests/support/example-recording.h"
#include "tests/support/fuzzing.h"

/* A few bytes can stand for millions of samples, which rightly take long to print. */
#define MAX_SAMPLES 1000

enum part {
    /* Those before this are records of that kind. */
    PART_HEAD = 32,
    PART_TABLE_HEAD, /* The kind of a locations or frames chunk, and what precedes its columns. */
    PART_COLUMN, /* In a samples chunk its kind; then its width, or 0 for numbers; and its bytes. */
    PART_CHUNK,  /* Its kind and its payload as stored. */
    PART_BYTES,  /* Of the file. */
    PART_KINDS,
};

static const struct {
    bool (*run)(int argc, const char **argv, GError **error);
    const char *line;
} commands[] = {
    {run_report, "report"},
    {run_report, "report -s cpu,domain,domid,uuid,vcpu,pid,tid,comm --format csv"},
    {run_report, "report -s cgroup,root,reason,ip,mode,dso,symoff --format json"},
    {run_report, "report -s sym,srcline --inline --time 0.01,0.9 --mode user,xen -C 0-2"},
    {run_report, "report --children -s comm,sym -g callee,0"},
    {run_report, "report -g caller --format json --domain web --comm nginx --sym parse"},
    {run_report, "report --children --kallsyms list"},
    {run_script, "script --inline --vmlinux web=library"},
    {run_script, "script"},
    {run_script, "script --format json --lines --inline"},
    {run_ibs, "ibs op --metrics all"},
    {run_ibs, "ibs op -s sym --children --format json"},
    {run_ibs, "ibs fetch --metrics all --format csv"},
    {run_mem, "mem"},
    {run_mem, "mem -s mem,tlb,page,node,daddr,paddr,line,width --format json"},
    {run_mem, "mem --by tag_to_retire --daddr 0x7000 --dso library"},
    {run_c2c, "c2c"},
    {run_c2c, "c2c -s cpu --format json"},
    {run_annotate, "annotate parse"},
    {run_annotate, "annotate leaf -e ibs_op --format json"},
};

struct packer {
    struct sink sink;
    GString *groups;  /* Of a records chunk that is not yet written; */
    GString *payload; /* or that of a chunk with columns. */
    uint32_t kind, chunk_samples;
    uint64_t total_samples;
};

static ZSTD_CCtx *zstd;
static GString *packed;

static size_t size_of(struct wire_cursor cursor)
{
    return cursor.end - cursor.next;
}

static GString *append(GString *out, struct wire_cursor bytes)
{
    return g_string_append_len(out, (const char *)bytes.next, (gssize)size_of(bytes));
}

static void put_packed(GString *out, const GString *plain)
{
    pack_piece(zstd, g_string_truncate(packed, 0), plain->str, plain->len, true);
    wire_put_block(out, packed);
}

static uint32_t count_samples(struct packer *packer, struct wire_cursor payload)
{
    const uint32_t count = batch_decode_head(&payload, UINT32_MAX).count;

    packer->total_samples += count;
    return count;
}

static void end_chunk(struct packer *packer)
{
    if (packer->groups->len) {
        g_autoptr(GString) payload = g_string_new(nullptr);

        wire_put_number(payload, packer->groups->len);
        put_packed(payload, packer->groups);
        sink_put_chunk(&packer->sink, CHUNK_RECORDS, payload);
    }
    if (packer->payload->len)
        sink_put_chunk(&packer->sink, packer->kind, packer->payload);
    g_string_truncate(packer->groups, 0);
    g_string_truncate(packer->payload, 0);
}

static void add_column(struct packer *packer, struct wire_cursor part)
{
    const bool has_samples = packer->kind == CHUNK_SAMPLES;

    if (has_samples)
        wire_put_number(packer->payload, wire_number(&part));

    const uint64_t width = wire_number(&part);
    const size_t size = has_samples && width
                            ? MIN(width, 9) * MIN(packer->chunk_samples, MAX_SAMPLES)
                            : size_of(part);
    g_autoptr(GString) bytes = g_string_set_size(g_string_new(nullptr), size);

    fuzz_take(&(struct fuzz_input){part.next, size_of(part)}, bytes->str, size);
    wire_put_number(packer->payload, width ? width : size);
    put_packed(packer->payload, bytes);
}

static void add_part(struct packer *packer, uint64_t kind, struct wire_cursor part)
{
    g_autoptr(GString) bytes = g_string_new(nullptr);

    if (kind == PART_COLUMN) {
        if (packer->payload->len)
            add_column(packer, part);
        return;
    }
    if (kind >= PART_HEAD || packer->payload->len)
        end_chunk(packer);
    if (kind < PART_HEAD) {
        wire_put_number(bytes, size_of(part));
        wire_put_number(packer->groups, kind);
        wire_put_block(packer->groups, append(bytes, part));
    } else if (kind == PART_HEAD) {
        packer->kind = CHUNK_SAMPLES;
        packer->chunk_samples = count_samples(packer, part);
        append(packer->payload, part);
    } else if (kind == PART_TABLE_HEAD) {
        packer->kind = wire_number(&part) % 2 ? CHUNK_FRAMES : CHUNK_LOCATIONS;
        append(packer->payload, part);
    } else if (kind == PART_CHUNK) {
        const uint32_t chunk_kind = wire_u32(&part);

        if (chunk_kind == CHUNK_SAMPLES)
            count_samples(packer, part);
        sink_put_chunk(&packer->sink, chunk_kind, append(bytes, part));
    } else {
        packer->sink.size_bytes += write(packer->sink.fd, part.next, size_of(part));
    }
}

static bool pack(struct wire_cursor parts, const char *path)
{
    g_autoptr(GString) groups = g_string_new(nullptr);
    g_autoptr(GString) payload = g_string_new(nullptr);
    struct packer packer = {.groups = groups, .payload = payload};

    sink_open(&packer.sink, creat(path, 0600), path);
    while (wire_has_more(&parts)) {
        const uint64_t kind = wire_number(&parts) % PART_KINDS;

        add_part(&packer, kind, wire_block(&parts));
    }
    end_chunk(&packer);
    sink_close(&packer.sink);
    return packer.total_samples <= MAX_SAMPLES;
}

static void put_part(GString *parts, uint64_t kind, const void *bytes, size_t size)
{
    wire_put_number(parts, kind);
    wire_put_number(parts, size);
    g_string_append_len(parts, bytes, (gssize)size);
}

static struct wire_cursor unpack(struct wire_cursor frame, uint8_t *room, size_t room_bytes)
{
    const size_t size = ZSTD_decompress(room, room_bytes, frame.next, size_of(frame));

    g_assert(!ZSTD_isError(size));
    return (struct wire_cursor){.next = room, .end = room + size};
}

static void unpack_columns(GString *parts, struct chunk chunk)
{
    uint8_t room[8192];

    while (wire_has_more(&chunk.payload)) {
        uint8_t *at = room;

        if (chunk.kind == CHUNK_SAMPLES)
            *at++ = wire_number(&chunk.payload);

        const struct packed_column column = column_take(&chunk.payload);
        const size_t size = size_of(unpack(column.frame, at + 1, sizeof(room) - 2));

        *at = size == column.size ? 0 : column.size;
        put_part(parts, PART_COLUMN, room, at + 1 + size - room);
    }
}

static void unpack_chunk(GString *parts, struct chunk chunk)
{
    uint8_t room[8192];
    const uint8_t *start = chunk.payload.next;

    if (chunk.kind == CHUNK_RECORDS) {
        wire_number(&chunk.payload);
        for (struct wire_cursor groups = unpack(wire_block(&chunk.payload), room, sizeof(room));
             wire_has_more(&groups);) {
            const uint64_t kind = wire_number(&groups);

            for (struct wire_cursor group = wire_block(&groups); wire_has_more(&group);) {
                const struct wire_cursor record = wire_block(&group);

                put_part(parts, kind, record.next, size_of(record));
            }
        }
    } else if (chunk.kind == CHUNK_SAMPLES) {
        batch_decode_head(&chunk.payload, UINT32_MAX);
        put_part(parts, PART_HEAD, start, chunk.payload.next - start);
        unpack_columns(parts, chunk);
    } else if (chunk.kind == CHUNK_LOCATIONS || chunk.kind == CHUNK_FRAMES) {
        uint8_t *end =
            wire_store_number(wire_store_number(room, chunk.kind), wire_number(&chunk.payload));

        if (chunk.kind == CHUNK_FRAMES)
            end = wire_store_number(end, wire_number(&chunk.payload));
        put_part(parts, PART_TABLE_HEAD, room, end - room);
        unpack_columns(parts, chunk);
    } else {
        put_part(parts, PART_CHUNK, &(uint8_t){chunk.kind}, 1);
    }
}

static void seed_from(const char *path)
{
    struct source *source = source_open(path, nullptr);
    g_autoptr(GString) parts = g_string_new("?");

    for (struct chunk chunk = source_chunk(source, sizeof(struct file_header));
         chunk.state == CHUNK_SOUND; chunk = source_chunk(source, chunk.next_offset))
        unpack_chunk(parts, chunk);
    source_free(source);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        parts->str[0] = (char)i;
        fuzz_seed(parts->str, parts->len);
    }
}

/* IBS samples in a library that can be looked up, with loads and stores to one cache line. */
static void write_unnamed(const char *path)
{
    g_autoptr(GBytes) library = fuzz_library(FUZZ_LIBRARY_DEBUG_FRAME);
    const uint64_t leaf = fuzz_library_leaf(library);
    struct writer *writer = example_create(path);

    writer_add_domain(writer, &example.domains[0]);
    writer_add_task(writer, &example.tasks[0]);
    writer_add_context(writer, &example.contexts[0]);
    writer_add_image(writer, &(struct image){"/library", FUZZ_LIBRARY_BUILD_ID});
    for (uint32_t i = 0; i < 12; i++) {
        const uint64_t ip = leaf + i * 5ULL;
        const uint64_t registers[IBS_OP_REGISTERS] = {
            i % 3 == 2 ? 0x73ULL << 49 : 0x6186a,
            ip,
            (uint64_t)i << 35 | 0x200010,
            2,
            0x1160080 | (1 + i % 2) | 300ULL << 32,
            0x7000 + i * 4ULL,
            0x9000 + i * 4ULL,
        };
        const struct sample sample = {
            .time_ns = EXAMPLE_START_NS + i * EXAMPLE_STEP_NS,
            .period = 1000,
            .event_index = i % 3,
            .cpu = i % 4,
            .context_id = 1,
            .location_id = writer_add_location(
                writer, &(struct location){ip, i < 9 ? MODE_USER : MODE_KERNEL, i < 9, ip, 0}),
            .caller_id = i % 4 == 3 ? writer_add_stray(writer, ip << 8, i / 2)
                                    : writer_add_frame(writer, &(struct frame){i + 1, i / 2}),
            .ibs = registers,
        };

        writer_add_sample(writer, &sample);
    }
    example_finish(writer);
}

int LLVMFuzzerInitialize(int *, char ***)
{
    static const char list[] = "1 T first\n400 t second\t[module]\n9000 T end\n";

    fuzz_write_file(fuzz_path("list"), list, strlen(list));
    zstd = ZSTD_createCCtx();
    packed = g_string_new(nullptr);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, -1);
    example_write(fuzz_path("example.data"));
    seed_from(fuzz_path("example.data"));
    if (g_getenv("FUZZ_SEEDS"))
        seed_from("tests/data/version-1.data");
    write_unnamed(fuzz_path("unnamed.data"));
    seed_from(fuzz_path("unnamed.data"));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = fuzz_path("domprof.data");

    if (size == 0 || !pack((struct wire_cursor){.next = data + 1, .end = data + size}, path))
        return 0;

    const size_t index = data[0] % G_N_ELEMENTS(commands);
    g_autofree char *line = g_strconcat(commands[index].line, " --symfs .", nullptr);
    g_auto(GStrv) argv = g_strsplit(line, " ", -1);
    g_autofree char *home = g_get_current_dir();
    g_autoptr(GError) error = nullptr;

    if (chdir(fuzz_scratch()) != 0 ||
        commands[index].run((int)g_strv_length(argv), (const char **)argv, &error) != !error ||
        chdir(home) != 0)
        g_error("`%s` went wrong", line);
    return 0;
}
