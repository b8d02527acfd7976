/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Usage: DOMPROF=build/domprof build/tests/bench/many-files [FILES]
 *
 * Writes a folder of one-minute files, flushed twice a second as `record` does, and times the
 * readers on it. Each file has 2,400 samples of 10 domains, in some 300 of 20,000 functions.
 */
#include "decode/recording/writer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define DEFAULT_FILES  1000
#define DOMAINS        10
#define FUNCTIONS      20000
#define FILE_FUNCTIONS 300
#define FLUSHES        120
#define FLUSH_SAMPLES  20
#define PERIOD_NS      25000000ULL
#define FIRST_UNIX     1772323200 /* 2026-03-01 00:00 UTC */

static void define(struct writer *writer, GRand *random)
{
    const uint32_t image = writer_add_image(writer, &(struct image){"/usr/bin/app", nullptr});

    for (uint32_t domid = 0; domid < DOMAINS; domid++) {
        g_autofree char *name = g_strdup_printf("guest-%u", domid);
        const uint32_t domain = writer_add_domain(writer, &(struct domain){name, {0}, domid});

        writer_add_context(writer, &(struct context){.domain_id = domain});
    }
    for (uint32_t i = 0; i < FILE_FUNCTIONS; i++) {
        const uint64_t offset = (uint64_t)pow(FUNCTIONS, g_rand_double(random));
        g_autofree char *name = g_strdup_printf("function_%u", (unsigned)offset);
        const uint32_t symbol = writer_add_symbol(writer, &(struct symbol){name, offset});

        writer_add_location(writer, &(struct location){offset, MODE_USER, image, offset, symbol});
        writer_add_frame(writer, &(struct frame){i + 1, ID_UNKNOWN});
    }
}

static void write_minute(const char *folder, GRand *random, uint32_t minute)
{
    const int64_t start_unix = FIRST_UNIX + 60LL * minute;
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc(start_unix);
    g_autofree char *name = g_date_time_format(date, "bench.%Y%m%dT%H%M%S.000Z");
    g_autofree char *path = g_build_filename(folder, name, nullptr);
    const struct host host = {"bench", "4.17", .cpu_count = 1,
                              .start_unix_ns = start_unix * 1000000000ULL};
    const struct event event = {"timer", EVENT_TIMER, PERIOD_NS, nullptr};
    GError *error = nullptr;
    g_autoptr(RecordingWriter) writer = writer_create(path, &host, &event, 1, &error);
    struct progress progress = {.sampled_cpus = 1};

    g_assert_no_error(error);
    define(writer, random);
    for (uint32_t flush = 1; flush <= FLUSHES; flush++) {
        for (uint32_t i = 0; i < FLUSH_SAMPLES; i++, progress.time_ns += PERIOD_NS)
            writer_add_sample(
                writer, &(struct sample){progress.time_ns, PERIOD_NS,
                                         .context_id = g_rand_int_range(random, 0, DOMAINS) + 1,
                                         .location_id = g_rand_int_range(random, 1, FILE_FUNCTIONS),
                                         .caller_id = g_rand_int_range(random, 1, FILE_FUNCTIONS)});
        for (uint32_t id = 1; flush % 2 == 0 && id <= DOMAINS; id++)
            writer_add_domain_time(writer,
                                   &(struct domain_time){id, progress.time_ns, 1000000000, 9, 1});
        (flush < FLUSHES ? writer_flush : writer_finish)(writer, &progress, &error);
        g_assert_no_error(error);
    }
}

static void time_shell(const char *folder, const char *command)
{
    const char *argv[] = {"/bin/sh", "-c", command, nullptr};
    struct rusage usage;
    int status;
    GPid pid;

    if (!g_spawn_async(folder, (char **)argv, nullptr,
                       G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL, nullptr, nullptr,
                       &pid, nullptr) ||
        wait4(pid, &status, 0, &usage) != pid || status != 0)
        g_error("%s failed", command);
    printf("%6.2f s of CPU %5ld MiB  %s\n",
           (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
               (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6,
           usage.ru_maxrss / 1024, command);
}

int main(int argc, char **argv)
{
    const char *program = g_getenv("DOMPROF");
    const uint32_t count = argc > 1 ? strtoul(argv[1], nullptr, 10) : DEFAULT_FILES;
    g_autofree char *absolute =
        g_canonicalize_filename(program ? program : "build/domprof", nullptr);
    g_autofree char *folder = g_dir_make_tmp("domprof-bench-XXXXXX", nullptr);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    if (!folder)
        return EXIT_FAILURE;
    g_setenv("DOMPROF", absolute, TRUE);
    for (uint32_t minute = 0; minute < count; minute++)
        write_minute(folder, random, minute);
    printf("%u files:\n", count);
    time_shell(folder, "\"$DOMPROF\" report .");
    time_shell(folder, "\"$DOMPROF\" report . --children -s sym");
    time_shell(folder, "\"$DOMPROF\" report . --time 2026-03-01T00:00Z,2026-03-01T00:10Z");
    time_shell(folder, "rm bench.*");
    return remove(folder) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
