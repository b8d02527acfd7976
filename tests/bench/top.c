/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Usage: DOMPROF=build/domprof build/tests/bench/top [SECONDS]
 *
 * Replays a busy host in real time, and gives the CPU time and memory of four real
 * `top`s that follow it in terminals, one on each level and on all of its rows.
 * The host has 64 CPUs sampled at 99 Hz, and 40 domains of 100 tasks, which run in 14,000
 * functions. The series switches files six times as often as top's own agent does.
 */
#include "decode/recording/writer.h"

#include <fcntl.h>
#include <math.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CPUS = 64,
    DOMAINS = 40,
    TASKS_PER_DOMAIN = 100,
    IMAGES = 14, /* Xen and the kernel come first. */
    SYMBOLS_PER_IMAGE = 1000,
    LOCATIONS_PER_SYMBOL = 6,
    PERIOD_NS = 1000000000 / 99,
    STEP_NS = 500000000,
    STEPS_PER_FILE = 20,
    WARMING_STEPS = 10, /* They fill top's window, and are written at once. */
    LEVELS = 4,
};

#define GOAL_PERCENT 2.0

struct replay {
    char *folder, *paths[2]; /* The older file, and the current one. */
    struct writer *writer;
    GRand *random;
    uint64_t step;
};

/* From 0 to count - 1, where n is about as likely as 1 / (n + 1). */
static uint32_t pick(struct replay *replay, uint32_t count)
{
    return (uint32_t)pow(count + 1, g_rand_double(replay->random)) - 1;
}

static void define_all(struct writer *writer)
{
    char name[64];

    for (uint32_t i = 0; i < DOMAINS * TASKS_PER_DOMAIN; i++) {
        const uint32_t domain = i / TASKS_PER_DOMAIN;

        snprintf(name, sizeof(name), "guest-%u", domain);
        if (i % TASKS_PER_DOMAIN == 0)
            writer_add_domain(writer, &(struct domain){name, {domain}, domain});
        snprintf(name, sizeof(name), "worker-%u", i % TASKS_PER_DOMAIN);
        writer_add_task(writer, &(struct task){i, i, i, name, "/", 0});
        writer_add_context(writer, &(struct context){1 + domain, i % 4, 1 + i, nullptr});
    }
    for (uint32_t i = 0; i < IMAGES * SYMBOLS_PER_IMAGE; i++) {
        const uint32_t image = i / SYMBOLS_PER_IMAGE;
        const enum mode mode = image == 0 ? MODE_XEN : image == 1 ? MODE_KERNEL : MODE_USER;

        snprintf(name, sizeof(name), "/usr/bin/program-%u", image);
        if (i % SYMBOLS_PER_IMAGE == 0)
            writer_add_image(writer, &(struct image){name, nullptr});
        snprintf(name, sizeof(name), "some_function_%08x", i * 2654435761U);
        writer_add_symbol(writer, &(struct symbol){name, i * 512ULL});
        for (uint64_t n = 0, offset = i * 512ULL; n < LOCATIONS_PER_SYMBOL; n++, offset += 7)
            writer_add_location(
                writer, &(struct location){0x400000 + offset, mode, 1 + image, offset, 1 + i});
    }
}

static void switch_file(struct replay *replay)
{
    const uint64_t now_ns = replay->step * STEP_NS;
    const struct host host = {"bench", "4.17", .cpu_count = CPUS, .start_ns = now_ns};
    GError *error = nullptr;

    if (replay->writer)
        writer_finish(replay->writer, &(struct progress){.time_ns = now_ns}, nullptr);
    writer_free(replay->writer);
    if (replay->paths[0])
        unlink(replay->paths[0]);
    g_free(replay->paths[0]);
    replay->paths[0] = replay->paths[1];
    replay->paths[1] =
        g_strdup_printf("%s/top.20270101T%06u.000Z", replay->folder, (unsigned)replay->step);
    replay->writer =
        writer_create(replay->paths[1], &host,
                      &(struct event){"timer", EVENT_TIMER, PERIOD_NS, nullptr}, 1, &error);
    g_assert_no_error(error);
    define_all(replay->writer);
}

static struct sample make_sample(struct replay *replay, uint32_t cpu, uint64_t time_ns)
{
    const uint32_t task = pick(replay, DOMAINS) * TASKS_PER_DOMAIN + pick(replay, TASKS_PER_DOMAIN);
    const int percentile = g_rand_int_range(replay->random, 0, 100);
    const uint32_t image = percentile < 5 ? 0 : percentile < 30 ? 1 : 2 + task % (IMAGES - 2);
    const uint32_t symbol = image * SYMBOLS_PER_IMAGE + pick(replay, SYMBOLS_PER_IMAGE);

    return (struct sample){
        .time_ns = time_ns,
        .period = PERIOD_NS,
        .cpu = cpu,
        .context_id = 1 + task,
        .location_id = 1 + symbol * LOCATIONS_PER_SYMBOL + pick(replay, LOCATIONS_PER_SYMBOL),
    };
}

static void replay_step(struct replay *replay)
{
    if (replay->step % STEPS_PER_FILE == 0)
        switch_file(replay);

    const uint64_t from_ns = replay->step++ * STEP_NS;
    const uint64_t to_ns = from_ns + STEP_NS;

    for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
        for (uint64_t tick = from_ns / PERIOD_NS + 1; tick <= to_ns / PERIOD_NS; tick++) {
            const struct sample sample = make_sample(replay, cpu, tick * PERIOD_NS);

            writer_add_sample(replay->writer, &sample);
        }
    }
    for (uint32_t id = 1; replay->step % 2 == 0 && id <= DOMAINS; id++)
        writer_add_domain_time(
            replay->writer,
            &(struct domain_time){id, to_ns, 2ULL * STEP_NS, STEP_NS, pick(replay, STEP_NS)});
    writer_flush(replay->writer, &(struct progress){.time_ns = to_ns, .sampled_cpus = CPUS},
                 nullptr);
}

static pid_t start_top(const char *program, const char *folder, int level, int *terminal_fd)
{
    const pid_t pid = forkpty(terminal_fd, nullptr, nullptr, &(struct winsize){50, 132, 0, 0});

    if (pid == 0) {
        g_setenv("TERM", "xterm-256color", TRUE);
        execl(program, program, "top", "--follow", folder, nullptr);
        _exit(ERROR_FAILED);
    }
    if (pid < 0 || write(*terminal_fd, "lll", level) != level ||
        fcntl(*terminal_fd, F_SETFL, O_NONBLOCK) != 0)
        g_error("cannot start %s in a terminal", program);
    return pid;
}

static void finish_top(pid_t pid, const char *title, const GString *screens, double seconds)
{
    struct rusage usage;
    int status;

    kill(pid, SIGTERM);
    if (wait4(pid, &status, 0, &usage) != pid || status != 0 || !strstr(screens->str, title) ||
        !strstr(screens->str, "last 5.0 s: 31"))
        g_error("top did not show the %s of the replay", title);

    const double percent = ((double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 100 +
                            (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e4) /
                           seconds;

    printf("%-14s %5.2f%% of a CPU %4.0f MB%s\n", title, percent,
           (double)usage.ru_maxrss * 1024 / 1e6, percent < GOAL_PERCENT ? "" : "  over the goal");
}

int main(int argc, char **argv)
{
    static const char *const titles[LEVELS] = {"Domains", "Tasks", "Functions", "Instructions"};
    const char *program = g_getenv("DOMPROF");
    guint64 seconds = 20;
    GString *screens[LEVELS];
    int terminal_fds[LEVELS];
    pid_t pids[LEVELS];
    char buffer[4096];

    if (!program || argc > 2 ||
        (argc > 1 && !g_ascii_string_to_unsigned(argv[1], 10, 2, 86400, &seconds, nullptr))) {
        fprintf(stderr, "Usage: DOMPROF=PROGRAM %s [SECONDS]\n", argv[0]);
        return ERROR_USAGE;
    }

    struct replay replay = {.folder = g_dir_make_tmp("domprof-bench-XXXXXX", nullptr),
                            .random = g_rand_new_with_seed(1)};

    while (replay.step < WARMING_STEPS)
        replay_step(&replay);

    const int64_t start_us = g_get_monotonic_time();

    for (int level = 0; level < LEVELS; level++) {
        screens[level] = g_string_new(nullptr);
        pids[level] = start_top(program, replay.folder, level, &terminal_fds[level]);
    }
    for (int64_t step = 1; step <= (int64_t)seconds * 2; step++) {
        g_usleep(MAX(start_us + step * (STEP_NS / 1000) - g_get_monotonic_time(), 0));
        replay_step(&replay);
        for (int level = 0; level < LEVELS; level++) {
            for (ssize_t got; (got = read(terminal_fds[level], buffer, sizeof(buffer))) > 0;)
                g_string_append_len(screens[level], buffer, got);
        }
    }
    printf("top's CPU time over %u s, its start too, and peak memory:\n", (unsigned)seconds);
    for (int level = 0; level < LEVELS; level++)
        finish_top(pids[level], titles[level], screens[level], (double)seconds);
    for (size_t i = 0; i < G_N_ELEMENTS(replay.paths); i++) {
        if (replay.paths[i])
            unlink(replay.paths[i]);
    }
    rmdir(replay.folder);
    return EXIT_SUCCESS;
}
