/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tests/support/program.h"

#include "decode/perf/import.h"
#include "decode/perf/space.h"
#include "decode/recording/recording.h"
#include "decode/recording/writer.h"
#include "tests/support/perf-data.h"

#include <sys/mman.h>
#include <unistd.h>

#define KERNEL   0xffffffff9a000000U /* The list below is from a boot with another base. */
#define MODULE   0xffffffffc0100000U
#define BPF      0xffffffffc0200000U
#define BUILD_ID "aaaaaaaaaaaaaaaaaaaa"
#define KALLSYMS                                                                                   \
    "ffffffff81000000 T _text\r\nffffffff81000100 T do_exit\r\nffffffff81000200 t schedule\r\n"    \
    "ffffffff81000300 D data\r\nffffffffc0100000 t play\t[snd_pcm]\r\n"                            \
    "ffffffffc0100100 t stop\t[snd_pcm]\r\n"

#define IMPORT "domprof import perf.data --symfs . --kallsyms kallsyms"

static void put_cycles(GString *records, uint64_t time_ns, uint32_t pid, uint64_t ip)
{
    const uint16_t cpu_mode = ip >> 63 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;

    fake_perf_sample(
        records,
        (struct fake_sample){
            .event = FAKE_CYCLES, .cpu_mode = cpu_mode, .pid = pid, .time_ns = time_ns, .ip = ip});
}

static GString *example_records(void)
{
    GString *records = g_string_new(nullptr);

    fake_perf_mmap(records, 0, UINT32_MAX, KERNEL, 0x1000, KERNEL, "[kernel.kallsyms]_text",
                   BUILD_ID);
    fake_perf_mmap(records, 0, UINT32_MAX, MODULE, 0x1000, 0, "/lib/snd-pcm.ko.xz", nullptr);
    put_cycles(records, 20, 7, 0x1010); /* Its task and mapping come a round later. */
    fake_perf_round(records);
    fake_perf_exec(records, 10, 7, "java");
    fake_perf_mmap(records, 11, 7, 0x1000, 0x3000, 0, "//anon", nullptr);
    fake_perf_fork(records, 21, 8, 7);
    fake_perf_mmap(records, 22, 7, 0x1000, 0x1000, 0, "[other]", nullptr);
    put_cycles(records, 23, 7, 0x1010);
    put_cycles(records, 24, 8, 0x1010);
    fake_perf_exec(records, 25, 8, "sh");
    put_cycles(records, 26, 8, 0x1010);
    fake_perf_round(records);
    put_cycles(records, 27, 0, MODULE + 8);
    fake_perf_bpf(records, 28, BPF, "first");
    put_cycles(records, 29, 0, BPF);
    fake_perf_bpf(records, 30, BPF, nullptr);
    put_cycles(records, 31, 0, BPF);
    fake_perf_bpf(records, 32, BPF, "second");
    put_cycles(records, 33, 0, BPF);
    fake_perf_lost(records, 34, PERF_RECORD_LOST, 5);
    fake_perf_sample(
        records, (struct fake_sample){FAKE_CYCLES, PERF_RECORD_MISC_KERNEL, 7, 35, KERNEL + 0x210,
                                      .chain = {PERF_CONTEXT_KERNEL, KERNEL + 0x210, KERNEL + 0x200,
                                                PERF_CONTEXT_USER, 0x2000}});
    fake_perf_sample(records, (struct fake_sample){FAKE_CYCLES, PERF_RECORD_MISC_GUEST_KERNEL, 7,
                                                   36, .ip = KERNEL + 0x210});
    fake_perf_round(records);
    /* The first has skidded into the kernel; the second has RipInvalid, and no branch target. */
    fake_perf_sample(records, (struct fake_sample){
                                  FAKE_IBS_OP,
                                  PERF_RECORD_MISC_KERNEL,
                                  7,
                                  40,
                                  KERNEL + 0x110,
                                  {PERF_CONTEXT_KERNEL, KERNEL + 0x110, PERF_CONTEXT_USER, 0x2008},
                                  {1, 0x2004, 3, 4, 5, 6, 7, 8, 9},
                                  0x4a1});
    fake_perf_sample(records, (struct fake_sample){
                                  FAKE_IBS_OP, PERF_RECORD_MISC_USER, 7, 41, 0x2008,
                                  .ibs = {1, 0xbad, 1ULL << 38, 4, 5, 6, 7, 9}, .ibs_caps = 0x481});
    fake_perf_sample(records,
                     (struct fake_sample){FAKE_IBS_FETCH, PERF_RECORD_MISC_USER, 7, 42, 0x2000,
                                          .ibs = {1, 0x2000, 3}, .ibs_caps = 0x4a1});
    return records;
}

static void save(const char *path, const char *bytes, gssize size)
{
    assert_true(g_file_set_contents(path, bytes, size, nullptr));
}

static void save_input(const GString *records, enum fake_form form, size_t cut_bytes)
{
    g_autoptr(GString) data = fake_perf_data(records, form);

    save("perf.data", data->str, (gssize)(data->len - cut_bytes));
    save("kallsyms", KALLSYMS, -1);
    assert_int_equal(g_mkdir_with_parents("tmp", 0700), 0);
    save("tmp/perf-7.map", "1000 100 old\n\n1000 100 run loop\r\n0x2000 0x10 _ZN3jit4stubEv\n", -1);
}

static void save_example(enum fake_form form, size_t cut_bytes)
{
    g_autoptr(GString) records = example_records();

    save_input(records, form, cut_bytes);
}

static void assert_samples(const char *event, const char *expected)
{
    g_autofree char *command = g_strconcat("domprof script --format json -e ", event, nullptr);
    g_auto(GStrv) lines = g_strsplit(program_output(command), "\n", -1);
    g_autoptr(GString) text = g_string_new(nullptr);

    for (char **line = lines; **line; line++) {
        struct json_object *sample = parse_json(*line);
        struct json_object *stack = json_object_object_get(sample, "stack");

        g_string_append_printf(text, "%s %s %s", member_json(sample, "domain"),
                               member_json(sample, "comm"), member_json(sample, "dso"));
        for (size_t i = 0; i < json_object_array_length(stack); i++)
            g_string_append_printf(text, " %s",
                                   member_json(json_object_array_get_idx(stack, i), "sym"));
        g_string_append_c(text, '\n');
        json_object_put(sample);
    }
    g_string_replace(text, "\"", "", 0);
    g_string_replace(text, "\\", "", 0);
    assert_string_equal(text->str, expected);
}

static void each_sample_has_the_names_of_its_time(void **)
{
    for (enum fake_form form = 0; form < FAKE_FORMS; form++) {
        if (form == FAKE_KILLED)
            continue;
        save_example(form, 0);
        program_output(form == FAKE_PIPE
                           ? "cat perf.data | domprof import - --symfs . --kallsyms kallsyms"
                           : IMPORT);
        assert_samples("cycles", "epyc java /tmp/perf-7.map run loop\n"
                                 "epyc java [other] [unknown]\n"
                                 "epyc java /tmp/perf-7.map run loop\n"
                                 "epyc sh [unknown] [unknown]\n"
                                 "epyc swapper [snd_pcm] play\n"
                                 "epyc swapper [bpf] first\n"
                                 "epyc swapper [unknown] [unknown]\n"
                                 "epyc swapper [bpf] second\n"
                                 "epyc java [kernel] schedule do_exit jit::stub\n"
                                 "epyc-guests java [unknown] [unknown]\n");
        assert_samples("ibs_op", "epyc java /tmp/perf-7.map jit::stub\n"
                                 "epyc java /tmp/perf-7.map jit::stub\n");
    }
}

static void the_host_and_ibs_registers_are_kept(void **)
{
    static const uint64_t expected[][IBS_OP_REGISTERS] = {
        {1, 0x2004, 3, 4, 5, 6, 7, 8, 9, KERNEL + 0x110},
        {1, 0xbad, 1ULL << 38, 4, 5, 6, 7, 0, 9, 0x2008},
    };

    save_example(FAKE_FILE, 0);
    program_output(IMPORT);

    g_autoptr(Recording) recording = recording_open("domprof.data", true, nullptr);
    const struct host *host = &recording->host;
    struct batch batch = {};

    assert_string_equal(host->processor.vendor, "AuthenticAMD");
    assert_int_equal(host->processor.family, 0x19);
    assert_int_equal(host->processor.model, 0x11);
    assert_int_equal(host->processor.ibs_caps, 0x4a1);
    assert_memory_equal(host->cpu_nodes, ((uint32_t[]){0, 1, 1, 0}), 4 * sizeof(uint32_t));
    assert_int_equal(host->start_unix_ns, 5000020);
    assert_int_equal(host->memory_range_count, 2);
    assert_int_equal(host->memory_ranges[0].end_pa, 2U << 30);
    assert_int_equal(host->memory_ranges[1].node, 1);
    assert_string_equal(recording_event(recording, 1)->options, "cnt_ctl=1");
    assert_int_equal(recording_event(recording, 2)->kind, EVENT_IBS_FETCH);
    assert_true(recording_read(recording, recording_chunk(recording, 1), UINT32_MAX, &batch));
    for (size_t row = 0; row < G_N_ELEMENTS(expected); row++) {
        for (unsigned i = 0; i < IBS_OP_REGISTERS; i++)
            assert_int_equal(batch.columns[COLUMN_IBS + i][row], expected[row][i]);
    }
    batch_clear(&batch);
}

static void each_loss_counts_once(void **)
{
    g_autoptr(GString) records = example_records();

    save_input(records, FAKE_FILE, 0);
    assert_contains(program_output(IMPORT " && domprof report -e cycles"),
                    "15 taken, 10 delivered, 5 lost");
    fake_perf_lost(records, 0, PERF_RECORD_LOST_SAMPLES, 4);
    fake_perf_lost(records, 50, PERF_RECORD_LOST_SAMPLES, 2);
    save_input(records, FAKE_FILE, 0);
    assert_contains(program_output(IMPORT " && domprof report -e cycles"),
                    "16 taken, 10 delivered, 6 lost");
}

static void a_killed_or_cut_file_keeps_its_samples(void **)
{
    save_example(FAKE_KILLED, 3);
    assert_contains(program_output(IMPORT " 2>&1"), "perf did not finish");
    assert_contains(program_output("domprof report -e cycles"), "10 delivered");
    save_example(FAKE_PIPE, 3);
    program_refuses(IMPORT " -o cut", 1, "perf.data: offset 0x");
    assert_contains(program_output("domprof report -i cut -e ibs_op"), "2 delivered");
}

static void other_files_give_no_names(void **)
{
    static const char *const paths[] = {"/proc/self/exe", "/fifo", "/huge.elf"};
    g_autoptr(GString) records = example_records();

    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        fake_perf_mmap(records, 50 + i, 9, 0x1000, 0x100000, 0, paths[i], BUILD_ID);
        put_cycles(records, 50 + i, 9, 0x9000);
    }
    save_input(records, FAKE_FILE, 0);

    const char *warnings = program_output("domprof import perf.data 2>&1");

    assert_true(g_regex_match_simple(
        "exe has the build-id [0-9a-f]{40}, and the recorded one is (61){20}", warnings, 0, 0));
    assert_contains(warnings, "[kernel]: the running one has the build-id");
    assert_contains(warnings, "perf-7.map: it was written on another machine");
    assert_null(strstr(program_output("domprof report -e cycles -s sym --mode user"), "run loop"));

    warnings =
        program_output("mkfifo fifo && truncate -s 4G huge.elf tmp/perf-7.map && " IMPORT " 2>&1");
    assert_contains(warnings, "fifo is not a plain file");
    assert_contains(warnings, "huge.elf is not a little-endian ELF program");
    assert_contains(warnings, "perf-7.map is over the limit");
}

static void a_vmlinux_must_be_the_recorded_one(void **)
{
    save_example(FAKE_FILE, 0);
    program_output("echo '_text: .skip 0x200; in_vmlinux: .skip 0x100' >k.s && "
                   "cc -shared -nostdlib -o other k.s && cc -shared -nostdlib -o vmlinux k.s "
                   "-Wl,--build-id=0x$(printf 61%.0s $(seq 20))");
    assert_contains(program_output(IMPORT " --vmlinux vmlinux && domprof report -e cycles"),
                    "in_vmlinux");
    assert_contains(program_output(IMPORT " --vmlinux other 2>&1"), "other has the build-id");
    assert_null(strstr(program_output("domprof report -e cycles"), "in_vmlinux"));
}

static void unusable_input_is_refused(void **)
{
    save_example(FAKE_FILE, 0);
    program_refuses("domprof import", 2, "takes one perf.data");
    program_refuses("domprof import perf.data -o ./perf.data", 2, "would replace the input");
    program_refuses("domprof import - -o perf.data <perf.data", 2, "would replace the input");
    program_refuses("cp perf.data kallsyms.old && domprof import kallsyms.old -o kallsyms", 2,
                    "would replace the input");
    program_refuses("domprof import tmp", 1, "--threads");
    program_refuses("domprof import domprof.data -o out", 1, "not a perf.data");
    program_refuses("printf 2ELIFREP12345678 | domprof import -", 1, "big-endian");
    program_refuses("cat perf.data | domprof import -", 1, "cannot be read from a pipe");
    program_refuses("domprof import perf.data --vmlinux kallsyms", 1, "not a little-endian ELF");
    program_refuses("domprof import perf.data --symfs absent", 1, "takes a folder");
}

static void ignore_warning(const char *)
{
}

/* Whatever the input, a recording that is written must open whole. */
static bool import_bytes(const char *bytes, size_t size)
{
    const struct import_options options = {"out", .symfs = ".", .kallsyms = "kallsyms",
                                           .warn = ignore_warning};
    const int fd = memfd_create("perf.data", 0);
    g_autoptr(GError) error = nullptr;

    assert_int_equal(write(fd, bytes, size), size);
    lseek(fd, 0, SEEK_SET);

    const bool ok = perf_import(fd, "in", &options, &error);
    g_autoptr(Recording) recording = recording_open("out", true, nullptr);

    assert_true(ok ? recording && !error : error != nullptr);
    assert_true(!recording || (!recording->damage && !recording->cut));
    close(fd);
    unlink("out");
    return ok;
}

static void damage_at_any_byte_is_survived(void **)
{
    static const enum fake_form forms[] = {FAKE_FILE, FAKE_PIPE, FAKE_ZSTD2};
    g_autoptr(GString) records = example_records();

    save_example(FAKE_FILE, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autoptr(GString) data = fake_perf_data(records, forms[i]);
        uint8_t *bytes = (uint8_t *)data->str;

        for (size_t at = 0; at < data->len; at++) {
            const uint8_t flip = at % 3 ? 1U << at % 7 : UINT8_MAX;

            /* Only a pipe can be cut between two records without a trace. */
            assert_true(!import_bytes(data->str, at) || forms[i] == FAKE_PIPE);
            bytes[at] ^= flip;
            import_bytes(data->str, data->len);
            bytes[at] ^= flip;
        }
    }
}

static void forked_spaces_change_on_their_own(void **)
{
    enum {
        SPACES = 4,
        ADDRESSES = 200
    };
    struct space spaces[SPACES] = {};
    uintptr_t truth[SPACES][ADDRESSES] = {};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (uintptr_t step = 1; step < 5000; step++) {
        const uint32_t own = g_rand_int(random) % SPACES;
        const uint32_t start = g_rand_int(random) % ADDRESSES;
        const uint32_t size = g_rand_int(random) % (step % 7 ? 8 : ADDRESSES);
        const uintptr_t placement = step % 5 ? step : 0;

        if (step % 23 == 0) {
            space_fork(&spaces[own], &spaces[(own + 1) % SPACES]);
            memcpy(truth[own], truth[(own + 1) % SPACES], sizeof(truth[own]));
        }
        space_map(&spaces[own], start, size, (struct placement *)placement);
        for (uint32_t at = start; at < MIN(start + size, ADDRESSES); at++)
            truth[own][at] = placement;
        for (size_t i = 0; i < SPACES; i++) {
            for (uint32_t at = 0; at < ADDRESSES; at++)
                assert_ptr_equal(space_stretch(&spaces[i], at).placement, truth[i][at]);
        }
    }
    for (size_t i = 0; i < SPACES; i++)
        space_clear(&spaces[i]);
}

#define CHAIN_SAMPLES 20000U
#define MOST_CALLERS  5

/* Few addresses, so that stacks share their starts. Process 7 has mapped the lower two. */
static struct fake_sample chain_sample(uint32_t index)
{
    uint64_t noise = XXH3_64bits(&index, sizeof(index));
    struct fake_sample sample = {FAKE_CYCLES,   PERF_RECORD_MISC_USER,
                                 7 + index % 2, 100 + index,
                                 0x1000,        .chain = {PERF_CONTEXT_USER, 0x1000}};

    for (uint64_t i = 0, depth = (noise >> 32) % (MOST_CALLERS + 1); i < depth; i++, noise /= 4)
        sample.chain[2 + i] = 0x1000 + noise % 4 * 0x800;
    return sample;
}

static void each_stack_comes_back_and_is_stored_once(void **)
{
    g_autoptr(GString) records = g_string_new(nullptr);
    g_autoptr(GHashTable) frames = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    struct batch batch = {};

    fake_perf_mmap(records, 1, 7, 0x1000, 0x1000, 0, "[mapped]", nullptr);
    /* Three CPUs' runs in each round. */
    for (uint32_t start = 0; start < CHAIN_SAMPLES; start += 1000) {
        for (uint32_t i = 0; i < 1000; i++)
            fake_perf_sample(records, chain_sample(start + i * 3 % 1000));
        fake_perf_round(records);
    }
    save_input(records, FAKE_FILE, 0);
    assert_int_equal(program_run(IMPORT)->status, 0);

    g_autoptr(Recording) recording = recording_open(RECORDING_DEFAULT_PATH, true, nullptr);

    recording_place_strays(recording);
    assert_true(recording_read(recording, recording_chunk(recording, 0), COLUMNS_ALL, &batch));
    assert_int_equal(batch.head.count, CHAIN_SAMPLES);
    for (uint32_t i = 0; i < CHAIN_SAMPLES; i++) {
        const struct fake_sample sample = chain_sample(i);
        uint32_t id = batch.columns[COLUMN_CALLER][i];

        for (const uint64_t *ip = &sample.chain[2]; *ip; ip++) {
            const struct frame *frame = recording_frame(recording, id);
            const struct location *location = recording_location(recording, frame->location_id);

            assert_int_equal(location->ip, *ip);
            assert_int_equal(location->image_id != ID_UNKNOWN, sample.pid == 7 && *ip < 0x2000);
            g_hash_table_add(frames, g_strdup_printf("%u %u %u", (unsigned)*ip, location->image_id,
                                                     frame->caller_id));
            id = frame->caller_id;
        }
        assert_int_equal(id, ID_UNKNOWN);
    }
    assert_int_equal(g_hash_table_size(frames), recording->frames->len - 1);
    batch_clear(&batch);

    assert_contains(program_output("domprof script"), "\tuser 0x2800 [unknown] ([unknown])\n");
    assert_contains(program_output("domprof report --children -s ip"), "0x2800");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(each_sample_has_the_names_of_its_time),
        scratch_test(the_host_and_ibs_registers_are_kept),
        scratch_test(each_stack_comes_back_and_is_stored_once),
        scratch_test(each_loss_counts_once),
        scratch_test(a_killed_or_cut_file_keeps_its_samples),
        scratch_test(other_files_give_no_names),
        scratch_test(a_vmlinux_must_be_the_recorded_one),
        scratch_test(unusable_input_is_refused),
        scratch_test(damage_at_any_byte_is_survived),
        cmocka_unit_test(forked_spaces_change_on_their_own),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
