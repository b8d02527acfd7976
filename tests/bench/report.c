/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Usage: DOMPROF=build/domprof build/tests/bench/report [SAMPLES [FILE]]
 *
 * Writes a synthetic recording, and times the writer and the real readers on it.
 * Then it does so with IBS op samples. FILE keeps that recording.
 * The host has 64 CPUs sampled at 997 Hz with jitter,
 * 40 domains of 50 tasks, and 12 programs and a kernel with long-tailed profiles.
 */
#include "decode/recording/writer.h"
#include "tests/support/long-tail.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CPUS = 64,
    DOMAINS = 40,
    TASKS_PER_DOMAIN = 50,
    PROGRAMS = 12,
    IMAGES = PROGRAMS + 2, /* Xen and the kernel come first. */
    SYMBOLS_PER_IMAGE = 1000,
    LOCATIONS_PER_SYMBOL = 6,
    LOCATIONS_PER_IMAGE = SYMBOLS_PER_IMAGE * LOCATIONS_PER_SYMBOL,
    FRAMES_PER_IMAGE = 8000,
    CALLERS_PER_SYMBOL = 8,
    PERIOD_NS = 1003009,
    JITTER_NS = 8000,
    RUN_SAMPLES = 100,
    FLUSH_SAMPLES = 5 * CPUS * RUN_SAMPLES,
    SAMPLES_PER_SLICE = 4, /* How long a task keeps a CPU, on average. */
    HOT_LINES = 256,
    SHARED_LINES = 64,
    REPEATS = 5,
};

static void define_tasks(struct writer *writer)
{
    for (uint32_t d = 0; d < DOMAINS; d++) {
        g_autofree char *name = g_strdup_printf("guest-%u", d);
        const uint32_t domain_id = writer_add_domain(writer, &(struct domain){name, {d}, d});

        for (uint32_t t = 0; t < TASKS_PER_DOMAIN; t++) {
            g_autofree char *comm = g_strdup_printf("program-%u", (d + t) % PROGRAMS);
            const struct task task = {1000 + t, 1000 + t, t * 1234567891ULL, comm, "/", 0};

            writer_add_context(writer, &(struct context){domain_id, t % 4,
                                                         writer_add_task(writer, &task), nullptr});
        }
    }
}

static void define_image(struct writer *writer, GRand *random, uint32_t index)
{
    const enum mode mode = index == 0 ? MODE_XEN : index == 1 ? MODE_KERNEL : MODE_USER;
    const uint64_t base = mode == MODE_USER ? 0x555555554000U : 0xffffffff81000000U;
    g_autofree char *path = g_strdup_printf("/usr/bin/program-%u", index - 2);
    const char *name = mode == MODE_XEN ? "[xen]" : mode == MODE_KERNEL ? "[kernel]" : path;
    const uint32_t image_id = writer_add_image(writer, &(struct image){name, nullptr});

    for (uint32_t s = 0; s < SYMBOLS_PER_IMAGE; s++) {
        g_autofree char *function = g_strdup_printf("some_function_%08x", g_rand_int(random));
        const uint64_t start = g_rand_int_range(random, 0, 1 << 20) * 16ULL;
        const uint32_t symbol_id = writer_add_symbol(writer, &(struct symbol){function, start});

        for (uint32_t i = 0; i < LOCATIONS_PER_SYMBOL; i++) {
            const uint64_t offset = start + g_rand_int_range(random, 0, 512);

            writer_add_location(
                writer, &(struct location){base + offset, mode, image_id, offset, symbol_id});
        }
    }
    /* A random tree, whose stacks are about nine frames deep. */
    for (int f = 0; f < FRAMES_PER_IMAGE; f++) {
        const struct frame frame = {
            1 + index * LOCATIONS_PER_IMAGE + long_tailed(random, LOCATIONS_PER_IMAGE),
            f ? 1 + index * FRAMES_PER_IMAGE + g_rand_int_range(random, 0, f) : ID_UNKNOWN,
        };

        writer_add_frame(writer, &frame);
    }
}

static struct sample make_sample(GRand *random, uint64_t index)
{
    static uint32_t domain, task;
    const uint64_t run = index / RUN_SAMPLES;
    const uint64_t tick = run / CPUS * RUN_SAMPLES + index % RUN_SAMPLES;

    if (g_rand_int_range(random, 0, SAMPLES_PER_SLICE) == 0) {
        domain = long_tailed(random, DOMAINS);
        task = long_tailed(random, TASKS_PER_DOMAIN);
    }

    const int percentile = g_rand_int_range(random, 0, 100);
    const uint32_t image = percentile < 5    ? 0
                           : percentile < 30 ? 1
                                             : 2 + (domain + task) % PROGRAMS;
    const uint32_t symbol = long_tailed(random, SYMBOLS_PER_IMAGE);
    const uint32_t caller = symbol * CALLERS_PER_SYMBOL + long_tailed(random, CALLERS_PER_SYMBOL);

    return (struct sample){
        .time_ns = tick * PERIOD_NS + g_rand_int_range(random, 0, JITTER_NS),
        .period = PERIOD_NS,
        .cpu = run % CPUS,
        .context_id = 1 + domain * TASKS_PER_DOMAIN + task,
        .location_id = 1 + image * LOCATIONS_PER_IMAGE + symbol * LOCATIONS_PER_SYMBOL +
                       long_tailed(random, LOCATIONS_PER_SYMBOL),
        .caller_id = 1 + image * FRAMES_PER_IMAGE + caller * 7919 % FRAMES_PER_IMAGE,
    };
}

/*
 * 15% of ops branch, 25% load and 10% store. Of accesses, 94% hit in a long-tailed
 * choice of the task's own lines, 5% miss anywhere in 16 GiB, and 1% miss in lines
 * that the domain's tasks share. Registers that an op does not set keep old values.
 */
static void make_registers(GRand *random, const struct sample *sample, uint64_t *registers)
{
    static uint64_t last[IBS_OP_REGISTERS] = {[IBS_OP_CTL] = 0x6186a};
    const int kind = g_rand_int_range(random, 0, 100);
    const uint64_t waited = long_tailed(random, 200);

    last[IBS_OP_RIP] = last[IBS_OP_FRAME_IP] = 0x555555554000U + sample->location_id * 16ULL;
    last[IBS_OP_DATA] = (waited + 4 + long_tailed(random, 30)) << 16 | waited;
    last[IBS_OP_DATA3] &= 0xffffULL << 32;
    if (kind < 15) {
        last[IBS_OP_DATA] |= (kind == 0 ? 7ULL : kind < 9 ? 5ULL : 4ULL) << 35;
    } else if (kind < 50) {
        const int fate = g_rand_int_range(random, 0, 100);
        const uint64_t task = sample->context_id - 1;
        const uint64_t line = fate < 94   ? task * HOT_LINES + long_tailed(random, HOT_LINES)
                              : fate < 99 ? (1U << 28) + (g_rand_int(random) >> 4)
                                          : (1U << 24) + task / TASKS_PER_DOMAIN * SHARED_LINES +
                                                long_tailed(random, SHARED_LINES);

        last[IBS_OP_DATA3] |= 0x1060000 | (kind < 40 ? 1 : 2);
        last[IBS_OP_DC_PHYSICAL] = (line + 1) * 64 + long_tailed(random, 8) * 8ULL;
        last[IBS_OP_DC_LINEAR] = 0x7f0000000000U + last[IBS_OP_DC_PHYSICAL];
        if (fate >= 94) {
            last[IBS_OP_DATA2] = fate < 99 ? 3 : 2;
            last[IBS_OP_DATA3] = (uint32_t)last[IBS_OP_DATA3] | 0x100080 |
                                 (200ULL + long_tailed(random, 2000)) << 32;
        }
    }
    memcpy(registers, last, sizeof(last));
}

static void write_recording(const char *path, enum event_kind kind, uint64_t sample_count)
{
    static const struct memory_range ranges[] = {{0, 3ULL << 33, 0}, {3ULL << 33, 1ULL << 36, 1}};
    static uint64_t registers[FLUSH_SAMPLES][IBS_OP_REGISTERS];
    const struct host host = {.name = "bench",
                              .xen_version = "4.17",
                              .processor = {"AuthenticAMD", 0x19, 0x11, 1, 0xbff},
                              .cpu_count = CPUS,
                              .memory_range_count = G_N_ELEMENTS(ranges),
                              .memory_ranges = ranges};
    const struct event event = {kind == EVENT_TIMER ? "timer" : "ibs_op", kind, PERIOD_NS, nullptr};
    GError *error = nullptr;
    g_autoptr(RecordingWriter) writer = writer_create(path, &host, &event, 1, &error);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree struct sample *samples = g_new(struct sample, FLUSH_SAMPLES);
    struct tally tallies[CPUS] = {};
    struct progress progress = {.sampled_cpus = CPUS, .tally_count = CPUS, .tallies = tallies};
    int64_t writing_us = 0;

    g_assert_no_error(error);
    define_tasks(writer);
    for (uint32_t i = 0; i < IMAGES; i++)
        define_image(writer, random, i);
    for (uint64_t done = 0; done < sample_count; done += FLUSH_SAMPLES) {
        const size_t count = MIN(FLUSH_SAMPLES, sample_count - done);

        for (size_t i = 0; i < count; i++) {
            samples[i] = make_sample(random, done + i);
            if (kind == EVENT_IBS_OP) {
                make_registers(random, &samples[i], registers[i]);
                samples[i].ibs = registers[i];
            }
            tallies[samples[i].cpu].cpu = samples[i].cpu;
            tallies[samples[i].cpu].taken++;
            progress.time_ns = MAX(progress.time_ns, samples[i].time_ns);
        }
        writing_us -= g_get_monotonic_time();
        for (size_t i = 0; i < count; i++)
            writer_add_sample(writer, &samples[i]);
        writer_flush(writer, &progress, nullptr);
        writing_us += g_get_monotonic_time();
    }
    writer_finish(writer, &progress, &error);
    g_assert_no_error(error);
    printf("writer: %.1f million samples a second, %.2f bytes a sample\n",
           (double)sample_count / (double)writing_us,
           (double)writer_size_bytes(writer) / (double)sample_count);
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void time_command(const char *program, const char *arguments, const char *path)
{
    g_autofree char *line = g_strjoin("\n", program, arguments, "-i", path, nullptr);
    g_auto(GStrv) argv = g_strsplit(line, "\n", -1);
    g_autofree char *title = g_strdelimit(g_strdup(arguments), "\n", ' ');
    double elapsed_ms[REPEATS];
    long peak_kib = 0;

    for (size_t i = 0; i < REPEATS; i++) {
        const int64_t start_us = g_get_monotonic_time();
        GError *error = nullptr;
        struct rusage usage;
        int status;
        GPid pid;

        g_spawn_async(nullptr, argv, nullptr,
                      G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL, nullptr, nullptr,
                      &pid, &error);
        g_assert_no_error(error);
        if (wait4(pid, &status, 0, &usage) != pid || status != 0)
            g_error("domprof %s failed", title);
        elapsed_ms[i] = (double)(g_get_monotonic_time() - start_us) / 1e3;
        peak_kib = MAX(peak_kib, usage.ru_maxrss);
    }
    qsort(elapsed_ms, REPEATS, sizeof(double), compare_doubles);
    printf("%-40s %7.0f ms %5.0f MB\n", title, elapsed_ms[REPEATS / 2],
           (double)peak_kib * 1024 / 1e6);
}

int main(int argc, char **argv)
{
    static const char *const commands[] = {
        "report",
        "report\n--format=json",
        "report\n--sort=mode,domain",
        "report\n--sort=comm,dso,sym",
        "report\n--sort=sym\n--domain=guest-0",
        "report\n--children",
        "report\n--call-graph=callee",
        "report\n--children\n--call-graph=caller",
        "script",
        "script\n--format=json",
        "export\n--format=pprof\n--output=-",
        "export\n--format=folded\n--output=-",
        "export\n--format=firefox\n--output=-",
        "export\n--format=perf\n--output=-",
    };
    static const char *const ibs_commands[] = {
        "ibs\nop",
        "ibs\nop\n--limit=100000000",
        "ibs\nop\n--sort=sym",
        "ibs\nop\n--sort=sym\n--format=json",
        "mem",
        "mem\n--sort=mem,tlb,node",
        "c2c",
        "script\n--format=json",
    };
    const char *program = g_getenv("DOMPROF");
    guint64 sample_count = 2000000;

    if (!program || argc > 3 ||
        (argc > 1 &&
         !g_ascii_string_to_unsigned(argv[1], 10, 1000, G_MAXUINT64, &sample_count, nullptr))) {
        fprintf(stderr, "Usage: DOMPROF=PROGRAM %s [SAMPLES, at least 1000 [FILE]]\n", argv[0]);
        return ERROR_USAGE;
    }

    g_autofree char *folder = g_dir_make_tmp("domprof-bench-XXXXXX", nullptr);
    g_autofree char *temporary = g_build_filename(folder, RECORDING_DEFAULT_PATH, nullptr);
    const char *path = argc > 2 ? argv[2] : temporary;

    write_recording(temporary, EVENT_TIMER, sample_count);
    printf("median of %d runs on %" G_GUINT64_FORMAT " samples, and peak memory:\n", REPEATS,
           sample_count);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        time_command(program, commands[i], temporary);
    unlink(temporary);
    write_recording(path, EVENT_IBS_OP, sample_count);
    for (size_t i = 0; i < G_N_ELEMENTS(ibs_commands); i++)
        time_command(program, ibs_commands[i], path);
    unlink(temporary);
    rmdir(folder);
    return EXIT_SUCCESS;
}
