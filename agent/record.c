/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The privileged side of `record`. It parses nothing that a guest has written. */
#include "agent/record.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/broker.h"
#include "agent/commands.h"
#include "agent/lock.h"
#include "agent/selection.h"
#include "agent/status.h"
#include "agent/worker.h"
#include "decode/base/text.h"
#include "decode/cli/command.h"
#include "decode/recording/new-file.h"

#define STATUS_PERIOD_US (G_USEC_PER_SEC / 4)

/* A worker that takes longer to finish is killed by the next Ctrl-C. */
#define STOP_PATIENCE_US ((int64_t)5 * G_USEC_PER_SEC)

/* After it was removed, in case more patches follow. */
#define RETURN_DELAY_US ((int64_t)5 * G_USEC_PER_SEC)

typedef struct recorder {
    const struct record_options *options;
    struct ending *ending;
    struct status status;
    struct xen *xen;
    struct sampler *sampler;
    struct broker broker;
    struct new_file file; /* Until the worker has begun it. */
    char *path;           /* Of the file that is being written, or NULL. */
    GError *error;        /* The first, which is the one to tell. */

    pid_t worker;
    struct channel channel;
    int message_fd, stop_fd;
    bool is_sampling;
    bool is_wanted_elsewhere;
    int64_t next_look_us; /* At whether it is. */
    int64_t stop_us;      /* When the worker was told to stop, or 0. */
} Recorder;

static void recorder_clear(struct recorder *recorder)
{
    new_file_undo(&recorder->file);
    g_free(recorder->path);
    channel_close(&recorder->channel);
    broker_clear(&recorder->broker);
    sampler_free(recorder->sampler);
    xen_close(recorder->xen);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Recorder, recorder_clear)

static GError **first_error(struct recorder *recorder)
{
    return recorder->error ? nullptr : &recorder->error;
}

static bool prepare(struct recorder *recorder, GError **error)
{
    const struct record_options *options = recorder->options;
    g_autofree bool *cpus = nullptr;

    if (!(recorder->xen = xen_open(error)) ||
        !record_options_cpus(options, recorder->xen, &cpus, error) ||
        !events_check(&options->events, &recorder->xen->processor, error) ||
        !selection_check(options->domains, recorder->xen, error) ||
        !(recorder->sampler = sampler_load(recorder->xen, error)))
        return false;
    if (options->always_on)
        lock_offer(recorder->sampler->lock_fd);
    broker_init(&recorder->broker, recorder->xen, recorder->sampler->control, options->domains,
                options->symfs);
    return true;
}

static bool start_worker(struct recorder *recorder, GError **error)
{
    struct worker_setup setup = {
        .options = recorder->options,
        .xen = recorder->xen,
        .sampler = recorder->sampler,
        .broker_pid = getpid(),
    };
    int messages[2], stop[2];

    if (!channel_open(&recorder->channel, &setup.channel, error))
        return false;
    if (pipe2(messages, O_CLOEXEC | O_DIRECT) != 0 || pipe2(stop, O_CLOEXEC) != 0 ||
        (recorder->worker = fork()) < 0)
        return failure(error, "cannot start a process: %s", g_strerror(errno));

    if (recorder->worker == 0) {
        /* Or it would not notice the broker's death. */
        close(recorder->channel.fd);
        setup.message_fd = messages[1];
        setup.stop_fd = stop[0];
        worker_run(&setup);
    }
    close(setup.channel.fd);
    close(messages[1]);
    close(stop[0]);
    recorder->message_fd = messages[0];
    recorder->stop_fd = stop[1];
    return true;
}

static void stop_worker(struct recorder *recorder)
{
    if (recorder->stop_us)
        return;
    recorder->stop_us = g_get_monotonic_time();
    control_command(recorder->sampler->control, DOMPROF_OP_STOP);
    recorder->channel.shared->stop_ns = sampler_now_ns(recorder->sampler);
    close(recorder->stop_fd);
}

static void begin_sampling(struct recorder *recorder, uint32_t cpu_count)
{
    const struct record_options *options = recorder->options;

    recorder->is_sampling = true;
    status_start(&recorder->status, options->quiet, cpu_count,
                 !options->duration_us && !options->command[0]);
    if (!ending_start(recorder->ending, options->duration_us, options->command,
                      first_error(recorder)))
        stop_worker(recorder);
}

static int create_file(struct recorder *recorder, struct answer *answer)
{
    const struct record_options *options = recorder->options;
    const bool is_series = series_is_wanted(&options->series);

    if (recorder->path || (recorder->is_sampling && !is_series))
        return -1;
    recorder->path =
        is_series ? series_name(options->output, g_get_real_time()) : g_strdup(options->output);
    series_prune(options->output, recorder->path, &options->series);
    g_strlcpy((char *)answer->bytes, recorder->path, sizeof(answer->bytes));
    return new_file_create(&recorder->file, recorder->path, first_error(recorder));
}

/* Returns a descriptor for the worker, or -1. */
static int serve(struct recorder *recorder, const struct errand *errand, struct answer *answer)
{
    const struct worker_totals totals = recorder->channel.shared->totals;

    switch (errand->kind) {
    case ERRAND_CREATE_FILE:
        return create_file(recorder, answer);
    case ERRAND_FILE_BEGUN:
        new_file_clear(&recorder->file);
        lock_publish_file(recorder->path);
        if (!recorder->is_sampling)
            begin_sampling(recorder, totals.sampled_cpus);
        return -1;
    case ERRAND_FILE_ENDED:
        if (recorder->path)
            status_finish(&recorder->status, &totals, recorder->path);
        g_clear_pointer(&recorder->path, g_free);
        return -1;
    case ERRAND_FAILED:
        (void)failure(first_error(recorder), "%s", errand->text);
        return -1;
    default:
        return broker_serve(&recorder->broker, errand, answer);
    }
}

/* The worker has no terminal, and what it says stays text. */
static bool pass_message_on(int fd)
{
    char text[PIPE_BUF + 1];
    const ssize_t size = read(fd, text, PIPE_BUF);

    if (size <= 0)
        return false;
    text[size] = '\0';

    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);

    for (char **line = lines; *line; line++) {
        g_autofree char *printable = text_printable(*line);

        fprintf(stderr, "%s%s", printable, line[1] ? "\n" : "");
    }
    return true;
}

/* Returns how long to wait for the next event, in ms; or -1 for no limit. */
static int keep_time(struct recorder *recorder)
{
    if (!recorder->is_sampling || recorder->stop_us)
        return -1;

    const struct worker_totals totals = recorder->channel.shared->totals;
    const int64_t left_us = ending_time_left_us(recorder->ending);

    if (recorder->options->always_on && g_get_monotonic_time() >= recorder->next_look_us) {
        recorder->is_wanted_elsewhere = lock_is_wanted(recorder->sampler->lock_fd);
        recorder->next_look_us = g_get_monotonic_time() + STATUS_PERIOD_US;
    }
    if (left_us == 0 || recorder->is_wanted_elsewhere)
        stop_worker(recorder);
    status_update(&recorder->status, &totals);
    return (int)(MIN(left_us, STATUS_PERIOD_US) + 999) / 1000;
}

static bool is_overdue(const struct recorder *recorder)
{
    return recorder->stop_us && g_get_monotonic_time() > recorder->stop_us + STOP_PATIENCE_US;
}

/* Until the worker is gone. */
static void attend(struct recorder *recorder)
{
    struct pollfd fds[] = {{.fd = recorder->message_fd, .events = POLLIN},
                           {.fd = recorder->ending->signal_fd, .events = POLLIN},
                           {.fd = recorder->channel.fd, .events = POLLIN}};
    struct errand errand;

    for (;;) {
        if (poll(fds, G_N_ELEMENTS(fds), keep_time(recorder)) <= 0)
            continue;
        if (fds[0].revents && !pass_message_on(fds[0].fd))
            fds[0].fd = -1;
        if (fds[1].revents && ending_take_signal(recorder->ending) && is_overdue(recorder))
            return;
        if (!fds[2].revents)
            continue;
        if (!channel_receive(&recorder->channel, &errand))
            return;
        channel_reply(&recorder->channel,
                      serve(recorder, &errand, &recorder->channel.shared->answer));
    }
}

static void bury_worker(struct recorder *recorder)
{
    int status;

    /* Its status is settled by the time that its channel closes. */
    kill(recorder->worker, SIGKILL);
    waitpid(recorder->worker, &status, 0);
    stop_worker(recorder);
    while (pass_message_on(recorder->message_fd))
        continue;
    close(recorder->message_fd);

    if (status != 0)
        (void)failure(first_error(recorder), "the process that reads the guests died (%s)%s",
                      WIFSIGNALED(status) ? g_strsignal(WTERMSIG(status)) : "it gave no reason",
                      recorder->is_sampling ? "; the recording reads up to its last second" : "");
}

enum outcome {
    ENDED,
    GAVE_WAY,
    WAS_REMOVED,
};

static enum outcome take_once(const struct record_options *options, struct ending *ending,
                              GError **error)
{
    g_auto(Recorder) recorder = {.options = options, .ending = ending};

    if (!prepare(&recorder, error) || !start_worker(&recorder, error))
        return ENDED;

    attend(&recorder);
    bury_worker(&recorder);
    lock_publish_file(nullptr);

    const bool was_removed = recorder.is_sampling && sampler_now_ns(recorder.sampler) == 0;

    /* Under another patch the sampler stays, and serves the next recording. */
    sampler_unload(recorder.sampler,
                   recorder.is_wanted_elsewhere ? nullptr : first_error(&recorder));
    ending_finish(ending, first_error(&recorder));
    if (recorder.error)
        g_propagate_error(error, recorder.error);
    if (was_removed)
        return WAS_REMOVED;
    return recorder.is_wanted_elsewhere && !recorder.error ? GAVE_WAY : ENDED;
}

/* Returns false if a signal came first. */
static bool await_turn(struct ending *ending, int64_t delay_us)
{
    const int64_t earliest_us = g_get_monotonic_time() + delay_us;
    struct pollfd signals = {.fd = ending->signal_fd, .events = POLLIN};
    pid_t holder;
    bool gives_way;

    while (!ending->signalled &&
           (g_get_monotonic_time() < earliest_us || lock_is_taken(&holder, &gives_way)))
        if (poll(&signals, 1, STATUS_PERIOD_US / 1000) > 0)
            ending_take_signal(ending);
    return !ending->signalled;
}

static bool stay_on(const struct record_options *options, struct ending *ending, GError **error)
{
    for (int64_t delay_us = 0; await_turn(ending, delay_us);) {
        g_autoptr(GError) problem = nullptr;
        const enum outcome outcome = take_once(options, ending, &problem);

        if (outcome == ENDED && problem) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return false;
        }
        if (outcome != ENDED)
            command_complain(problem ? problem->message : "stepping aside for another command");
        delay_us = outcome == WAS_REMOVED ? RETURN_DELAY_US : 0;
    }
    return true;
}

bool record_take(const struct record_options *options, struct ending *ending, GError **error)
{
    GError *problem = nullptr;

    take_once(options, ending, &problem);
    if (problem)
        g_propagate_error(error, problem);
    return !problem;
}

bool record_run(int argc, const char **argv, GError **error)
{
    struct record_options options = {};
    struct ending ending;
    const bool ok = record_options_parse(&options, argc, argv, error) &&
                    ending_init(&ending, options.command, error) &&
                    (options.always_on ? stay_on : record_take)(&options, &ending, error);

    record_options_clear(&options);
    return ok;
}
