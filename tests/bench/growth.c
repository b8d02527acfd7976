/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Usage: DOMPROF=build/domprof build/tests/bench/growth [SAMPLES]
 *
 * Measures how CPU time and peak memory grow from an input of that many samples to one of ten
 * times as many: for ordinary inputs, and for those in which something else grows with the samples.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/example-recording.h"
#include "tests/support/perf-data.h"

#define REPEATS 7
#define SCALE   10

#define USUAL_TASKS     200
#define USUAL_FUNCTIONS 5000
#define CODE_VA         0x400000U
#define PAGE_BYTES      UINT64_C(4096)
#define DEEP_FRAMES     4096

static GRand *dice;

static uint32_t one_to(uint32_t count)
{
    return 1 + g_rand_int(dice) % count;
}

static uint32_t add_context(struct writer *writer, uint32_t domain_id, uint32_t pid)
{
    g_autofree char *comm = g_strdup_printf("task-%u", pid);
    const uint32_t task_id = writer_add_task(writer, &(struct task){pid, pid, .comm = comm});

    return writer_add_context(writer, &(struct context){domain_id, 0, task_id, nullptr});
}

static uint32_t add_function(struct writer *writer, uint32_t number)
{
    g_autofree char *name = g_strdup_printf("function_%u", number);
    const uint64_t offset = number * UINT64_C(64);
    const uint32_t symbol_id = writer_add_symbol(writer, &(struct symbol){name, offset});

    return writer_add_location(
        writer, &(struct location){CODE_VA + offset, MODE_USER, 1, offset, symbol_id});
}

/* Each of these changes an ordinary sample into the nth of its shape. */
typedef void recording_shape(struct writer *writer, uint32_t n, struct sample *sample);

static void distinct_rows(struct writer *writer, uint32_t n, struct sample *sample)
{
    sample->location_id = add_function(writer, USUAL_FUNCTIONS + n);
}

static void distinct_stacks(struct writer *writer, uint32_t, struct sample *sample)
{
    for (int i = 0; i < 4; i++)
        sample->caller_id =
            writer_add_frame(writer, &(struct frame){one_to(USUAL_FUNCTIONS), sample->caller_id});
}

static void many_domains(struct writer *writer, uint32_t n, struct sample *sample)
{
    g_autofree char *name = g_strdup_printf("guest-%u", n);

    sample->context_id =
        add_context(writer, writer_add_domain(writer, &(struct domain){name, .domid = n}), n);
}

/* Names that all have the same g_str_hash(). */
static char *colliding_name(const char *prefix, uint32_t n)
{
    GString *name = g_string_new(prefix);

    for (int bit = 0; bit < 20; bit++)
        g_string_append(name, n >> bit & 1 ? "Ez" : "FY");
    return g_string_free(name, FALSE);
}

/* They have no names, so each is looked for on disk. */
static void many_images(struct writer *writer, uint32_t n, struct sample *sample)
{
    if (n % 20)
        return;

    g_autofree char *path = colliding_name("/nowhere/", n);
    const uint32_t image_id = writer_add_image(writer, &(struct image){path, "0123456789"});

    sample->location_id = writer_add_location(writer, &(struct location){.image_id = image_id});
}

static void deep_stacks(struct writer *writer, uint32_t n, struct sample *sample)
{
    static uint32_t deepest_id;

    for (int i = 0; n % 200 == 0 && i < (n ? 1 : DEEP_FRAMES); i++)
        sample->caller_id = deepest_id = writer_add_frame(writer, &(struct frame){1, deepest_id});
}

static void write_recording(const char *path, recording_shape *shape, uint32_t count)
{
    struct writer *writer = example_create(path);

    writer_add_domain(writer, &example.domains[0]);
    writer_add_image(writer, &(struct image){"/usr/bin/program", nullptr});
    for (uint32_t pid = 1; pid <= USUAL_TASKS; pid++)
        add_context(writer, 1, pid);
    for (uint32_t i = 0; i < USUAL_FUNCTIONS; i++)
        writer_add_frame(writer, &(struct frame){add_function(writer, i), i / 3});
    for (uint32_t n = 0; n < count; n++) {
        const uint32_t location_id = one_to(one_to(USUAL_FUNCTIONS));
        struct sample sample = {.time_ns = EXAMPLE_START_NS + n * UINT64_C(1000),
                                .period = example.events[0].period,
                                .cpu = n % example.host.cpu_count,
                                .context_id = one_to(USUAL_TASKS),
                                .location_id = location_id,
                                .caller_id = location_id / 3};

        if (shape)
            shape(writer, n, &sample);
        writer_add_sample(writer, &sample);
    }
    example_finish(writer);
}

/* The same for perf.data, where they may also add records before the sample. */
typedef void perf_shape(GString *records, uint32_t n, struct fake_sample *sample);

static void distinct_chains(GString *, uint32_t n, struct fake_sample *sample)
{
    sample->chain[5] = CODE_VA + n;
}

/* Downwards, as Linux places them. */
static void many_mappings(GString *records, uint32_t n, struct fake_sample *sample)
{
    sample->pid = 1;
    sample->ip = 0x7f0000000000 - n / 4 * PAGE_BYTES;
    if (n % 4 == 0)
        fake_perf_mmap(records, sample->time_ns, 1, sample->ip, PAGE_BYTES, 0, "[plugin]", nullptr);
}

/* Each child changes its copy of a parent that keeps growing. */
static void many_forks(GString *records, uint32_t n, struct fake_sample *sample)
{
    if (n % 40)
        return;
    many_mappings(records, n, sample);
    sample->pid = USUAL_TASKS + 1 + n;
    fake_perf_fork(records, sample->time_ns, sample->pid, 1);
    fake_perf_mmap(records, sample->time_ns, sample->pid, CODE_VA, 1, 0, "[plugin]", nullptr);
}

static void colliding_names(GString *records, uint32_t n, struct fake_sample *sample)
{
    g_autofree char *name = n % 20 ? nullptr : colliding_name("", n);

    if (name) {
        fake_perf_exec(records, sample->time_ns, sample->pid, name);
        fake_perf_mmap(records, sample->time_ns, sample->pid, CODE_VA, 1 << 20, 0, name, nullptr);
    }
}

static void write_perf_data(const char *path, perf_shape *shape, uint32_t count)
{
    g_autoptr(GString) records = g_string_new(nullptr);

    /* Rounds do not end until the first IBS sample has told of the processor. */
    fake_perf_sample(records, (struct fake_sample){.event = FAKE_IBS_FETCH, .ibs = {1, 2, 3}});
    for (uint32_t pid = 1; pid <= USUAL_TASKS; pid++)
        fake_perf_mmap(records, 0, pid, CODE_VA, 1 << 24, 0, "[program]", nullptr);
    for (uint32_t n = 0; n < count; n++) {
        const uint64_t function = one_to(one_to(USUAL_FUNCTIONS));
        struct fake_sample sample = {.event = FAKE_CYCLES,
                                     .cpu_mode = PERF_RECORD_MISC_USER,
                                     .pid = one_to(USUAL_TASKS),
                                     .time_ns = 1 + n * UINT64_C(1000),
                                     .ip = CODE_VA + function * 64,
                                     .chain = {PERF_CONTEXT_USER}};

        for (int i = 1; i < 6; i++)
            sample.chain[i] = CODE_VA + (function >> 2 * (i - 1)) * 64;
        if (shape)
            shape(records, n, &sample);
        fake_perf_sample(records, sample);
        if (n % 1000 == 0)
            fake_perf_round(records);
    }

    g_autoptr(GString) file = fake_perf_data(records, FAKE_FILE);

    if (!g_file_set_contents_full(path, file->str, (gssize)file->len, 0, 0600, nullptr))
        g_error("cannot write %s", path);
}

static const struct shape {
    const char *title;
    bool is_perf_data;
    recording_shape *recording;
    perf_shape *perf;
} shapes[] = {
    {"ordinary", .recording = nullptr},
    {"distinct rows", .recording = distinct_rows},
    {"distinct stacks", .recording = distinct_stacks},
    {"deep stacks", .recording = deep_stacks},
    {"many domains", .recording = many_domains},
    {"many images", .recording = many_images},
    {"ordinary", true, .perf = nullptr},
    {"distinct stacks", true, .perf = distinct_chains},
    {"many mappings", true, .perf = many_mappings},
    {"many forks", true, .perf = many_forks},
    {"colliding names", true, .perf = colliding_names},
};

static struct rusage wait_for(pid_t pid)
{
    struct rusage usage;
    int status;

    if (wait4(pid, &status, 0, &usage) != pid || status != 0)
        g_error("a child failed");
    return usage;
}

/* In a child, since a program's peak memory starts from that of its parent. */
static void write_input(const char *path, const struct shape *shape, uint32_t count)
{
    const pid_t pid = fork();

    if (pid != 0) {
        wait_for(pid);
        return;
    }
    dice = g_rand_new_with_seed(1);
    if (shape->is_perf_data)
        write_perf_data(path, shape->perf, count);
    else
        write_recording(path, shape->recording, count);
    _exit(EXIT_SUCCESS);
}

struct cost {
    double cpu_ms, peak_mb;
};

static double in_ms(struct timeval time)
{
    return (double)time.tv_sec * 1e3 + (double)time.tv_usec / 1e3;
}

static struct cost measure(const char *command, const char *path, bool is_import)
{
    g_autofree char *line = g_strjoin("\n", g_getenv("DOMPROF"), command,
                                      is_import ? "--output=/dev/null" : "-i", path, nullptr);
    g_auto(GStrv) argv = g_strsplit(line, "\n", -1);
    struct cost least = {G_MAXDOUBLE, G_MAXDOUBLE};

    for (int i = 0; i < REPEATS; i++) {
        GError *error = nullptr;
        GPid pid;

        g_spawn_async(nullptr, argv, nullptr,
                      G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL |
                          G_SPAWN_STDERR_TO_DEV_NULL,
                      nullptr, nullptr, &pid, &error);
        g_assert_no_error(error);

        const struct rusage usage = wait_for(pid);

        least.cpu_ms = MIN(least.cpu_ms, in_ms(usage.ru_utime) + in_ms(usage.ru_stime));
        least.peak_mb = MIN(least.peak_mb, (double)usage.ru_maxrss * 1024 / 1e6);
    }
    return least;
}

static void compare(const struct shape *shape, const char *folder, uint32_t count)
{
    static const char *const readers[] = {"report", "report\n--children", "script", nullptr};
    static const char *const importers[] = {"import", nullptr};
    g_autofree char *small_path = g_build_filename(folder, "small", nullptr);
    g_autofree char *large_path = g_build_filename(folder, "large", nullptr);

    write_input(small_path, shape, count);
    write_input(large_path, shape, count * SCALE);
    for (const char *const *command = shape->is_perf_data ? importers : readers; *command;
         command++) {
        const struct cost small = measure(*command, small_path, shape->is_perf_data);
        const struct cost large = measure(*command, large_path, shape->is_perf_data);
        g_autofree char *title = g_strdelimit(g_strdup(*command), "\n", ' ');

        printf("%-16s %-18s %7.1f %7.1f %5.1fx %6.1f %6.1f %5.1fx\n", shape->title, title,
               small.cpu_ms, large.cpu_ms, large.cpu_ms / small.cpu_ms, small.peak_mb,
               large.peak_mb, large.peak_mb / small.peak_mb);
        fflush(stdout);
    }
    unlink(small_path);
    unlink(large_path);
}

int main(int argc, char **argv)
{
    guint64 count = 50000;

    if (!g_getenv("DOMPROF") || argc > 2 ||
        (argc > 1 && !g_ascii_string_to_unsigned(argv[1], 10, 1, 1000000, &count, nullptr))) {
        fprintf(stderr, "Usage: DOMPROF=PROGRAM %s [SAMPLES, up to 1000000]\n", argv[0]);
        return ERROR_USAGE;
    }

    g_autofree char *folder = g_dir_make_tmp("domprof-bench-XXXXXX", nullptr);

    printf("least of %d runs on %u and %u samples: ms of CPU, and MB at the peak\n", REPEATS,
           (unsigned)count, (unsigned)count * SCALE);
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++)
        compare(&shapes[i], folder, count);
    rmdir(folder);
    return EXIT_SUCCESS;
}
