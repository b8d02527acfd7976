/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * kills COUNT SEED DOMAIN: in dom0, kills `domprof record` at random moments. Each kill leaves
 * kill-N.data, if it came late enough, and prints a line of JSON on what followed it.
 */
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/livepatch.h"
#include "agent/sampler.h"

#define POLL_US     2000
#define PATIENCE_US ((int64_t)20 * G_USEC_PER_SEC)
#define QUIET_US    30000

#define LOADING_SPAN_US  40000
#define SAMPLING_SPAN_US 3000000
#define BEFORE_STOP_US   100000

enum phase {
    STARTING,
    LOADING,
    SAMPLING,
    STOPPING,
    PHASES
};
static const char *const phase_names[PHASES] = {"starting", "loading", "sampling", "stopping"};
static const char *const kinds[] = {"-e timer", "-e ibs_op,ibs_fetch", "-e timer -g"};

enum victim {
    PARENT,
    CHILD,
    BOTH,
    VICTIMS
};
static const char *const victim_names[VICTIMS] = {"parent", "child", "both"};

struct recorder {
    pid_t pid;
    FILE *messages;
};

static struct xen *xen;
static struct control *control;
static const char *domain;

/* How long an undisturbed `record` takes over these. */
static int64_t starting_span_us, stopping_span_us;

/* All zero while no sampler is in Xen. */
static struct domprof_status sampler_status(void)
{
    struct domprof_request request = {.op = DOMPROF_OP_STATUS};

    control_call(control, &request, nullptr, 0);
    return request.u.status;
}

static bool something_is_in_xen(void)
{
    return livepatch_is_present(xen) || sampler_status().has_session;
}

static struct recorder spawn(const char *command)
{
    g_autoptr(GError) error = nullptr;
    g_auto(GStrv) argv = g_strsplit(command, " ", 0);
    struct recorder recorder;
    int messages_fd;

    if (!g_spawn_async_with_pipes(
            nullptr, argv, nullptr,
            G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_LEAVE_DESCRIPTORS_OPEN |
                G_SPAWN_CLOEXEC_PIPES | G_SPAWN_STDOUT_TO_DEV_NULL,
            nullptr, nullptr, &recorder.pid, nullptr, nullptr, &messages_fd, &error))
        errx(1, "%s", error->message);
    recorder.messages = fdopen(messages_fd, "r");
    return recorder;
}

static struct recorder spawn_record(const char *name, const char *kind)
{
    g_autofree char *command = g_strdup_printf(
        "domprof record -o %s.data --domain %s -F 200 --max-cost 25 %s", name, domain, kind);

    return spawn(command);
}

static void await_sampling(const struct recorder *recorder)
{
    char line[512] = "";

    while (!strstr(line, "domprof: sampling"))
        if (!fgets(line, sizeof(line), recorder->messages))
            errx(1, "record ended before it sampled: %s", line);
}

static void await_loading(void)
{
    const int64_t deadline_us = g_get_monotonic_time() + PATIENCE_US;

    while (!something_is_in_xen()) {
        if (g_get_monotonic_time() > deadline_us)
            errx(1, "record does not load the sampler");
        g_usleep(POLL_US);
    }
}

/* Orphans are ours too, so no mapping is left after this. Returns the parent's wait status. */
static int reap(const struct recorder *recorder)
{
    int status = -1;

    waitpid(recorder->pid, &status, 0);
    while (wait(nullptr) > 0)
        continue;
    return status;
}

/* Returns its wait status, and passes on what it said if it failed. */
static int run(const char *command)
{
    const struct recorder process = spawn(command);
    const int status = reap(&process);
    char line[512];

    while (status != 0 && fgets(line, sizeof(line), process.messages))
        fputs(line, stderr);
    fclose(process.messages);
    return status;
}

static void measure_spans(void)
{
    int64_t start_us = g_get_monotonic_time();
    const struct recorder recorder = spawn_record("undisturbed", kinds[0]);

    await_sampling(&recorder);
    starting_span_us = g_get_monotonic_time() - start_us;
    g_usleep(BEFORE_STOP_US);

    start_us = g_get_monotonic_time();
    kill(recorder.pid, SIGINT);
    if (reap(&recorder) != 0)
        errx(1, "an undisturbed record fails");
    stopping_span_us = g_get_monotonic_time() - start_us;
    fclose(recorder.messages);
}

/* Waits for that share of a phase to pass. Returns up to when the file ought to have samples. */
static int64_t await_moment(const struct recorder *recorder, enum phase phase, double share)
{
    const int64_t spans_us[PHASES] = {starting_span_us, LOADING_SPAN_US, SAMPLING_SPAN_US,
                                      stopping_span_us};
    int64_t stop_unix_us = 0;

    if (phase == LOADING)
        await_loading();
    if (phase >= SAMPLING) {
        await_sampling(recorder);
        printf("\"sampling_unix_us\": %" PRId64 ", ", g_get_real_time());
    }
    if (phase == STOPPING) {
        g_usleep(BEFORE_STOP_US);
        stop_unix_us = g_get_real_time();
        kill(recorder->pid, SIGINT);
    }
    g_usleep((gulong)(share * (double)spans_us[phase]));
    return stop_unix_us ? stop_unix_us : g_get_real_time();
}

/* Returns who was killed: without a child, it can only be the parent. */
static enum victim strike(pid_t parent, enum victim victim)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task/%d/children", parent, parent);
    g_autofree char *children = nullptr;
    pid_t child;

    if (!g_file_get_contents(path, &children, nullptr, nullptr))
        errx(1, "cannot read %s", path);
    child = (pid_t)strtol(children, nullptr, 10);
    if (child <= 0)
        victim = PARENT;

    if (victim != PARENT)
        kill(child, SIGKILL);
    if (victim != CHILD)
        kill(parent, SIGKILL);
    return victim;
}

/* dom0's clock is Xen's system time, and goes on when the sampler is unloaded. */
static void watch_sampling_stop(void)
{
    const int64_t start_us = g_get_monotonic_time();
    int64_t waited_us = 0;
    uint64_t taken;

    while (sampler_status().sampling_cpus > 0 && waited_us < PATIENCE_US) {
        waited_us = g_get_monotonic_time() - start_us;
        g_usleep(POLL_US);
    }
    taken = sampler_status().taken;
    g_usleep(QUIET_US);
    printf("\"sampled_on_us\": %" PRId64 ", \"taken\": %" PRIu64 ", \"taken_later\": %" PRIu64 ", ",
           waited_us, taken, sampler_status().taken);
}

static void recover(unsigned int number, bool with_doctor)
{
    g_autofree char *record = g_strdup_printf(
        "domprof record -q -o next-%u.data --domain idle --max-cost 25 --duration 0.05", number);

    printf("\"left_by_kill\": %d, ", something_is_in_xen());
    if (with_doctor) {
        printf("\"doctor_status\": %d, ", run("domprof doctor --clean"));
        printf("\"left_by_doctor\": %d, ", something_is_in_xen());
    }
    printf("\"next_status\": %d, ", run(record));
    printf("\"left_by_next\": %d", something_is_in_xen());
}

static void kill_once(unsigned int number, GRand *random)
{
    g_autofree char *name = g_strdup_printf("kill-%u", number);
    const enum phase phase = number % PHASES;
    const char *kind = kinds[number % G_N_ELEMENTS(kinds)];
    const struct recorder recorder = spawn_record(name, kind);
    enum victim victim = g_rand_int_range(random, 0, VICTIMS);
    int64_t end_unix_us;

    printf("{\"number\": %u, \"phase\": \"%s\", \"kind\": \"%s\", ", number, phase_names[phase],
           kind);
    end_unix_us = await_moment(&recorder, phase, g_rand_double(random));
    victim = strike(recorder.pid, victim);
    reap(&recorder);
    watch_sampling_stop();
    fclose(recorder.messages);

    printf("\"victim\": \"%s\", \"end_unix_us\": %" PRId64 ", ", victim_names[victim], end_unix_us);
    recover(number, number % 5 == 1);
    puts("}");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(GRand) random = nullptr;

    if (argc != 4)
        errx(2, "usage: kills COUNT SEED DOMAIN");
    if (!(xen = xen_open(&error)) || !(control = control_open(xen, &error)))
        errx(1, "%s", error->message);
    random = g_rand_new_with_seed(strtoul(argv[2], nullptr, 10));
    domain = argv[3];
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    measure_spans();
    for (unsigned int number = 0; number < strtoul(argv[1], nullptr, 10); number++)
        kill_once(number, random);
    return 0;
}
