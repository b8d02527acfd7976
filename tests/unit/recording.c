/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is written is what is read, and the writer harms nothing. */
#include "tests/support/program.h"

#include "decode/recording/scan.h"
#include "decode/recording/timeline.h"
#include "tests/support/example-recording.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define assert_same_text(a, b) assert_int_equal(g_strcmp0(a, b), 0)

struct comparison {
    struct sample (*expected)(uint32_t index);
    uint32_t count;
};

static bool wants_all(void *, const struct batch_head *)
{
    return true;
}

static bool compare_sample(void *data, const struct batch *batch, uint32_t index)
{
    struct comparison *comparison = data;
    const struct sample sample = comparison->expected(comparison->count++);

    assert_int_equal(batch->head.event_index, sample.event_index);
    assert_int_equal(batch->columns[COLUMN_TIME][index], sample.time_ns);
    assert_int_equal(batch->columns[COLUMN_PERIOD][index], sample.period);
    assert_int_equal(batch->columns[COLUMN_CPU][index], sample.cpu);
    assert_int_equal(batch->columns[COLUMN_CONTEXT][index], sample.context_id);
    assert_int_equal(batch->columns[COLUMN_LOCATION][index], sample.location_id);
    assert_int_equal(batch->columns[COLUMN_CALLER][index], sample.caller_id);
    for (uint32_t i = 0; i < format_ibs_registers(example.events[sample.event_index].kind); i++)
        assert_int_equal(batch->columns[COLUMN_IBS + i][index], sample.ibs[i]);
    return true;
}

static void assert_samples(struct recording *recording, struct sample (*expected)(uint32_t),
                           uint32_t count)
{
    struct comparison comparison = {expected, 0};
    const struct timeline_visitor visitor = {COLUMNS_ALL, wants_all, compare_sample, &comparison};

    assert_true(timeline_walk(recording, &visitor, nullptr));
    assert_int_equal(comparison.count, count);
    assert_null(recording->cut);
    assert_null(recording->damage);
}

static void assert_example_header(const struct recording *recording)
{
    const struct host *host = &recording->host;

    assert_string_equal(host->name, example.host.name);
    assert_string_equal(host->xen_version, example.host.xen_version);
    assert_string_equal(host->processor.vendor, example.host.processor.vendor);
    assert_memory_equal(&host->processor.family, &example.host.processor.family,
                        4 * sizeof(uint32_t));
    assert_int_equal(host->cpu_count, example.host.cpu_count);
    assert_memory_equal(host->cpu_nodes, example.host.cpu_nodes, 4 * sizeof(uint32_t));
    assert_int_equal(host->start_ns, example.host.start_ns);
    assert_int_equal(host->start_unix_ns, example.host.start_unix_ns);
    assert_int_equal(host->memory_range_count, example.host.memory_range_count);
    for (uint32_t i = 0; i < host->memory_range_count; i++)
        assert_memory_equal(&host->memory_ranges[i], &example.host.memory_ranges[i],
                            offsetof(struct memory_range, node) + sizeof(uint32_t));
    assert_int_equal(recording->events->len, G_N_ELEMENTS(example.events));
    for (uint32_t i = 0; i < G_N_ELEMENTS(example.events); i++) {
        assert_string_equal(recording_event(recording, i)->name, example.events[i].name);
        assert_int_equal(recording_event(recording, i)->kind, example.events[i].kind);
        assert_int_equal(recording_event(recording, i)->period, example.events[i].period);
        assert_same_text(recording_event(recording, i)->options, example.events[i].options);
    }
}

static void assert_example_contexts(const struct recording *recording)
{
    for (uint32_t i = 0; i < G_N_ELEMENTS(example.domains); i++) {
        const struct domain *domain = &recording_domain(recording, i + 1)->domain;

        assert_same_text(domain->name, example.domains[i].name);
        assert_memory_equal(domain->uuid, example.domains[i].uuid, sizeof(domain->uuid));
        assert_int_equal(domain->domid, example.domains[i].domid);
    }
    for (uint32_t i = 0; i < G_N_ELEMENTS(example.tasks); i++) {
        const struct task *task = recording_task(recording, i + 1);

        assert_memory_equal(task, &example.tasks[i], offsetof(struct task, comm));
        assert_same_text(task->comm, example.tasks[i].comm);
        assert_same_text(task->cgroup, example.tasks[i].cgroup);
        assert_int_equal(task->root_address, example.tasks[i].root_address);
    }
    for (uint32_t i = 0; i < G_N_ELEMENTS(example.contexts); i++) {
        const struct context *context = recording_context(recording, i + 1);

        assert_memory_equal(context, &example.contexts[i], 3 * sizeof(uint32_t));
        assert_same_text(context->reason, example.contexts[i].reason);
    }
}

static void assert_example_code(const struct recording *recording)
{
    for (uint32_t i = 0; i < G_N_ELEMENTS(example.images); i++) {
        assert_same_text(recording_image(recording, i + 1)->name, example.images[i].name);
        assert_same_text(recording_image(recording, i + 1)->build_id, example.images[i].build_id);
    }
    for (uint32_t i = 0; i < G_N_ELEMENTS(example.symbols); i++) {
        assert_same_text(recording_symbol(recording, i + 1)->name, example.symbols[i].name);
        assert_int_equal(recording_symbol(recording, i + 1)->offset, example.symbols[i].offset);
    }
    for (uint32_t i = 0; i < G_N_ELEMENTS(example.locations); i++)
        assert_memory_equal(recording_location(recording, i + 1), &example.locations[i],
                            offsetof(struct location, symbol_id) + sizeof(uint32_t));
    assert_memory_equal(recording_frame(recording, 1), example.frames, sizeof(example.frames));
}

static void assert_example(const char *path)
{
    g_autoptr(Recording) recording = recording_open(path, true, nullptr);

    assert_non_null(recording);
    assert_example_header(recording);
    assert_example_contexts(recording);
    assert_example_code(recording);
    assert_samples(recording, example_sample, EXAMPLE_SAMPLES);
    assert_int_equal(recording->losses->len, G_N_ELEMENTS(example.losses));
    assert_memory_equal(recording->losses->data, example.losses, sizeof(example.losses));
    assert_int_equal(recording->progress.time_ns, example.progress.time_ns);
    assert_int_equal(recording->progress.sampled_cpus, example.progress.sampled_cpus);
    assert_int_equal(recording->progress.sampler_ns, example.progress.sampler_ns);
    assert_int_equal(recording->progress.agent_ns, example.progress.agent_ns);
    for (uint32_t i = 0; i < example.progress.tally_count; i++) {
        const struct tally *tally = &example.progress.tallies[i];

        assert_memory_equal(&recording->progress.tallies[tally->event_index * 5 + tally->cpu],
                            tally, sizeof(*tally));
    }
}

static void everything_comes_back(void **)
{
    assert_example(RECORDING_DEFAULT_PATH);
}

static void version_1_stays_readable(void **)
{
    assert_example("tests/data/version-1.data");
}

/* It is the example, and then two strays. */
static void version_2_stays_readable(void **)
{
    g_autoptr(Recording) recording = recording_open("tests/data/version-2.data", true, nullptr);
    const uint64_t stray_ips[] = {0x41, 0x7ffc12345678};
    const uint32_t first_id = G_N_ELEMENTS(example.frames) + 1;

    assert_example("tests/data/version-2.data");
    assert_int_equal(recording->frames->len, first_id + G_N_ELEMENTS(stray_ips));
    recording_place_strays(recording);
    for (uint32_t i = 0; i < G_N_ELEMENTS(stray_ips); i++) {
        const struct frame *frame = recording_frame(recording, first_id + i);

        assert_int_equal(recording_location(recording, frame->location_id)->ip, stray_ips[i]);
        assert_int_equal(frame->caller_id, i ? first_id : 1);
    }
}

#define MANY_SAMPLES   300000U
#define MANY_LOCATIONS 150000U

static struct sample scattered_sample(uint32_t index)
{
    static uint64_t registers[IBS_OP_REGISTERS];
    const uint64_t noise = XXH3_64bits(&index, sizeof(index));

    for (size_t i = 0; i < IBS_OP_REGISTERS; i++)
        registers[i] = noise * (i + 1);
    return (struct sample){
        .time_ns = ((uint64_t)index << 45) + noise % 1000,
        .period = noise % 5 ? example.events[0].period : noise,
        .event_index = noise % 7 == 0,
        .cpu = index % 4,
        .location_id = noise % MANY_LOCATIONS,
        .caller_id = noise % 3 ? (noise >> 32) % MANY_LOCATIONS : ID_UNKNOWN,
        .ibs = registers,
    };
}

/* Several chunks of records and of samples, with runs that straddle flushes. */
static void write_and_read_many(bool on_a_thread)
{
    struct writer *writer = example_create("many.data");
    const uint32_t round = MANY_SAMPLES / 5;

    if (on_a_thread)
        writer_use_thread(writer);
    for (uint32_t id = 1; id <= MANY_LOCATIONS; id++) {
        assert_int_equal(writer_add_location(writer, &(struct location){.ip = id}), id);
        assert_int_equal(writer_add_frame(writer, &(struct frame){id, id / 2}), id);
    }
    for (uint32_t start = 0; start < MANY_SAMPLES; start += round) {
        for (uint32_t cpu = 0; cpu < 4; cpu++) {
            for (uint32_t i = start + cpu; i < start + round; i += 4) {
                const struct sample sample = scattered_sample(i);

                writer_add_sample(writer, &sample);
            }
            if (cpu == 1 && start % (2 * round) == 0)
                assert_true(writer_flush(writer, &example.progress, nullptr));
        }
    }
    example_finish(writer);

    g_autoptr(Recording) recording = recording_open("many.data", true, nullptr);

    assert_samples(recording, scattered_sample, MANY_SAMPLES);
    assert_int_equal(recording_frame(recording, MANY_LOCATIONS)->caller_id, MANY_LOCATIONS / 2);
}

static void many_samples_come_back_in_time_order(void **)
{
    write_and_read_many(false);
    write_and_read_many(true);
}

/* The reader limits how far records may expand; the writer must keep within that. */
static void count_in_order(void *data, const struct batch *batch)
{
    uint64_t *count = data;

    for (uint32_t i = 0; i < batch->head.count; i++)
        assert_int_equal(batch->columns[COLUMN_TIME][i], EXAMPLE_START_NS + (*count)++);
}

static void a_long_scan_visits_each_sample_once(void **)
{
    struct writer *writer = example_create("long.data");
    uint64_t count = 0;

    for (uint32_t i = 0; i < MANY_SAMPLES; i++)
        writer_add_sample(writer, &(struct sample){.time_ns = EXAMPLE_START_NS + i});
    example_finish(writer);

    g_autoptr(Recording) recording = recording_open("long.data", false, nullptr);

    scan_run(recording,
             &(struct scan){0, 0, UINT64_MAX, COLUMN_BIT(COLUMN_TIME), 0, count_in_order, &count});
    assert_int_equal(count, MANY_SAMPLES);
}

static void repetitive_and_overlong_names_stay_readable(void **)
{
    struct writer *writer = example_create("long.data");
    g_autofree char *name = g_strnfill(100000, 'a');

    for (int i = 0; i < 100; i++)
        writer_add_symbol(writer, &(struct symbol){.name = name});
    example_finish(writer);

    g_autoptr(Recording) recording = recording_open("long.data", false, nullptr);

    assert_null(recording->damage);
    assert_int_equal(strlen(recording_symbol(recording, 100)->name), FORMAT_MAX_STRING_BYTES);
}

static void file_is_private_and_keeps_its_predecessor(void **)
{
    const mode_t mask = umask(0);
    struct writer *writer = example_create(RECORDING_DEFAULT_PATH);
    struct stat status;

    umask(mask);
    assert_int_equal(stat(RECORDING_DEFAULT_PATH, &status), 0);
    assert_int_equal(status.st_mode & 07777, 0600);
    assert_int_equal(status.st_size, writer_size_bytes(writer));
    example_finish(writer);
    assert_example(RECORDING_DEFAULT_PATH ".old");
}

static void assert_refused(const char *path, const char *message)
{
    g_autoptr(GError) error = nullptr;

    assert_null(writer_create(path, &example.host, example.events, 1, &error));
    assert_contains(error->message, message);
}

static void only_plain_files_are_replaced(void **)
{
    program_output("ln -s domprof.data link; ln -s nowhere dangling; mkdir folder; mkfifo pipe");
    assert_refused("link", "symbolic link");
    assert_refused("dangling", "symbolic link");
    assert_refused("folder", "folder");
    assert_refused("pipe", "pipe");
    assert_refused("nowhere/file", "No such file");
    assert_refused("-", "standard output");
    assert_string_equal(program_output("ls"), "dangling\ndomprof.data\nfolder\nlink\npipe\n");
    assert_example(RECORDING_DEFAULT_PATH);
}

static void null_device_takes_a_recording(void **)
{
    struct stat status;

    example_write("/dev/null");
    assert_int_equal(stat("/dev/null", &status), 0);
    assert_true(S_ISCHR(status.st_mode));
}

static rlim_t limit_file_size(rlim_t bytes)
{
    struct rlimit limit;

    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, limit.rlim_max});
    return limit.rlim_cur;
}

static void full_disk_at_the_start_keeps_the_old_file(void **)
{
    const rlim_t usual = limit_file_size(20);
    const struct writer *writer =
        writer_create(RECORDING_DEFAULT_PATH, &example.host, example.events, 1, nullptr);

    limit_file_size(usual);
    assert_null(writer);
    assert_example(RECORDING_DEFAULT_PATH);
}

static void full_disk_keeps_what_was_flushed(void **)
{
    g_autoptr(RecordingWriter) writer = example_create("full.data");
    g_autoptr(GError) error = nullptr;

    writer_add_sample(writer, &(struct sample){.time_ns = EXAMPLE_START_NS});
    assert_true(writer_flush(writer, &example.progress, nullptr));

    const rlim_t usual = limit_file_size(writer_size_bytes(writer) + 30);
    const bool flushed = writer_flush(writer, &example.progress, nullptr);

    limit_file_size(usual);
    assert_false(flushed);
    assert_false(writer_finish(writer, &example.progress, &error));
    assert_contains(error->message, "cannot write full.data: File too large");

    g_autoptr(Recording) recording = recording_open("full.data", true, nullptr);

    assert_non_null(recording->cut);
    assert_int_equal(recording->chunks->len, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_stays_readable),
        cmocka_unit_test(version_2_stays_readable),
        scratch_test(everything_comes_back),
        scratch_test(many_samples_come_back_in_time_order),
        scratch_test(a_long_scan_visits_each_sample_once),
        scratch_test(repetitive_and_overlong_names_stay_readable),
        scratch_test(file_is_private_and_keeps_its_predecessor),
        scratch_test(only_plain_files_are_replaced),
        scratch_test(null_device_takes_a_recording),
        scratch_test(full_disk_at_the_start_keeps_the_old_file),
        scratch_test(full_disk_keeps_what_was_flushed),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
