/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/worker.h"

#include <poll.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "agent/collector.h"
#include "agent/confine.h"
#include "agent/livepatch.h"
#include "decode/symbols/plain_file.h"

#define SHORTEST_POLL_US 1000
#define LONGEST_POLL_US  (G_USEC_PER_SEC / 10)
#define TIMES_PERIOD_US  G_USEC_PER_SEC
#define FLUSH_PERIOD_US  (G_USEC_PER_SEC / 2)

/* Guests that are not learned by then are learned while the sampler runs. */
#define LEARNING_PATIENCE_US ((int64_t)20 * G_USEC_PER_SEC)

struct moment {
    uint64_t xen_ns;
    uint64_t unix_ns;
    int64_t own_us;
    uint64_t cpu_ns; /* That both processes have used. */
};

/* The process ends with the recording, so nothing here is freed. */
struct worker {
    const struct record_options *options;
    struct xen *xen;
    struct sampler *sampler;
    struct channel *channel;
    int stop_fd;
    clockid_t broker_clock;

    struct xen_frames *xen_frames;
    struct guests *guests;
    struct writer *writer;
    struct collector *collector;

    GArray *memory_ranges;

    struct moment file_start;
    int64_t next_flush_us, next_times_us;
};

static uint64_t clock_ns(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static struct moment now(const struct worker *worker)
{
    struct moment moment = {
        .xen_ns = sampler_now_ns(worker->sampler),
        .unix_ns = clock_ns(CLOCK_REALTIME),
        .own_us = g_get_monotonic_time(),
        .cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) + clock_ns(worker->broker_clock),
    };

    if (moment.xen_ns == 0)
        moment.xen_ns =
            worker->file_start.xen_ns + (moment.own_us - worker->file_start.own_us) * 1000;
    return moment;
}

static int open_through_broker(void *channel, const char *path)
{
    struct errand errand = {.kind = ERRAND_OPEN_PROGRAM};
    int fd;

    g_strlcpy(errand.text, path, sizeof(errand.text));
    channel_ask(channel, &errand, &fd);
    channel_release(channel);
    return fd;
}

static struct xen_frames *open_xen_frames(const struct worker *worker, GError **error)
{
    const char *payload_path = worker->sampler->payload_path;

    return payload_path ? xen_frames_open(payload_path, error)
                        : xen_frames_open_built_in(PAYLOAD_DIR, worker->xen->build_id, error);
}

/* All that needs root. No byte of a guest's is read before it has ended. */
static bool prepare(struct worker *worker, const struct worker_setup *setup, GError **error)
{
    const struct record_options *options = worker->options;
    const int privcmd_fd = xencall_fd(worker->xen->call);
    const int kept[] = {STDERR_FILENO, privcmd_fd, worker->channel->fd, worker->stop_fd};
    g_autofree bool *cpus = nullptr;

    worker->xen->broker = worker->channel;
    worker->sampler->control = control_open_limited(worker->xen, worker->channel, error);
    clock_getcpuclockid(setup->broker_pid, &worker->broker_clock);
    if (!worker->sampler->control || !record_options_cpus(options, worker->xen, &cpus, error) ||
        !sampler_open_session(worker->sampler, &options->events,
                              record_options_sizes(options, worker->xen->cpu_count), cpus, error))
        return false;

    worker->channel->shared->totals.sampled_cpus = worker->sampler->ring_count;

    dup2(setup->message_fd, STDERR_FILENO);
    confine_descriptors(kept, G_N_ELEMENTS(kept));
    if (options->user_stack_bytes && !(worker->xen_frames = open_xen_frames(worker, error)))
        return false;

    (void)g_get_host_name();
    plain_file_set_opener(open_through_broker, worker->channel);
    channel_tell(worker->channel, ERRAND_CONFINED, nullptr);
    return confine_process(setup->broker_pid, privcmd_fd, error);
}

static bool open_file(struct worker *worker, GError **error)
{
    const struct events *events = &worker->options->events;
    const struct xen *xen = worker->xen;
    const struct host host = {
        .name = g_get_host_name(),
        .xen_version = xen->version,
        .processor = xen->processor,
        .cpu_count = xen->cpu_count,
        .cpu_nodes = xen->cpu_nodes,
        .memory_range_count = worker->memory_ranges->len,
        .memory_ranges = (const struct memory_range *)worker->memory_ranges->data,
        .start_ns = worker->file_start.xen_ns,
        .start_unix_ns = worker->file_start.unix_ns,
    };
    int fd;
    const struct answer *answer =
        channel_ask(worker->channel, &(struct errand){.kind = ERRAND_CREATE_FILE}, &fd);
    g_autofree char *path = g_strdup((const char *)answer->bytes);

    channel_release(worker->channel);
    /* The broker has the reason, and tells it. */
    if (fd < 0)
        _exit(ERROR_FAILED);
    worker->writer = writer_start(fd, path, &host, events->described, events->count, error);
    return worker->writer != nullptr;
}

static bool begin_file(struct worker *worker, GError **error)
{
    if (!open_file(worker, error))
        return false;

    const struct attribution_setup setup = {
        .writer = worker->writer,
        .control = worker->sampler->control,
        .guests = worker->guests,
        .events = worker->options->events.described,
        .symfs = worker->options->symfs,
        .xen_frames = worker->xen_frames,
    };

    if (worker->collector)
        collector_begin_file(worker->collector, &setup);
    else
        worker->collector = collector_new(worker->sampler, &setup, worker->options->events.count);
    worker->next_flush_us = worker->file_start.own_us + FLUSH_PERIOD_US;
    worker->next_times_us = worker->file_start.own_us + TIMES_PERIOD_US;
    channel_tell(worker->channel, ERRAND_FILE_BEGUN, nullptr);
    return true;
}

/* The file comes last, so that any other failure leaves the old recording in place. */
static bool start(struct worker *worker, GError **error)
{
    worker->memory_ranges = sampler_memory_ranges(worker->sampler);
    worker->file_start = now(worker);
    guests_note_times(worker->guests, worker->file_start.xen_ns);
    return sampler_start(worker->sampler, error) && begin_file(worker, error);
}

static struct progress progress_at(const struct worker *worker, const struct moment *moment)
{
    return (struct progress){.time_ns = moment->xen_ns,
                             .agent_ns = moment->cpu_ns - worker->file_start.cpu_ns};
}

/* Aims to find the rings between an eighth and a quarter full. */
static int64_t next_poll_us(int64_t poll_us, double fill)
{
    if (fill > 0.25)
        return MAX(poll_us / 2, SHORTEST_POLL_US);
    return fill < 0.125 ? MIN(poll_us * 3 / 2, LONGEST_POLL_US) : poll_us;
}

static void show_totals(const struct worker *worker)
{
    const struct collector_totals *totals = collector_totals(worker->collector);

    worker->channel->shared->totals.recorded = totals->recorded;
    worker->channel->shared->totals.lost = totals->lost;
    worker->channel->shared->totals.file_bytes = writer_size_bytes(worker->writer);
}

/* Sleeps that long at most. */
static bool is_time_to_stop(const struct worker *worker, int64_t timeout_us)
{
    const struct timespec timeout = {.tv_sec = timeout_us / G_USEC_PER_SEC,
                                     .tv_nsec = timeout_us % G_USEC_PER_SEC * 1000};

    return ppoll(&(struct pollfd){.fd = worker->stop_fd, .events = POLLIN}, 1, &timeout, nullptr) >
           0;
}

static bool end_file(struct worker *worker, const struct moment *end, GError **error)
{
    struct progress progress = progress_at(worker, end);

    collector_end_file(worker->collector, &progress);
    if (!writer_finish(worker->writer, &progress, error))
        return false;
    show_totals(worker);
    channel_tell(worker->channel, ERRAND_FILE_ENDED, nullptr);
    return true;
}

static bool is_file_full(const struct worker *worker, int64_t now_us)
{
    const struct series_limits *limits = &worker->options->series;

    return (limits->file_us && now_us >= worker->file_start.own_us + limits->file_us) ||
           (limits->file_bytes && writer_size_bytes(worker->writer) >= limits->file_bytes);
}

/* Sampling goes on meanwhile. The rings are drained after the cut, so the next file has no older
 * samples. */
static bool switch_file(struct worker *worker, GError **error)
{
    const struct moment cut = now(worker);
    double fill;

    guests_note_times(worker->guests, cut.xen_ns);
    if (!collector_drain(worker->collector, &fill, error) || !end_file(worker, &cut, error))
        return false;
    g_clear_pointer(&worker->writer, writer_free);
    worker->file_start = cut;
    return begin_file(worker, error);
}

static bool flush(struct worker *worker, GError **error)
{
    const struct moment moment = now(worker);
    struct progress progress = progress_at(worker, &moment);

    if (moment.own_us >= worker->next_times_us) {
        guests_note_times(worker->guests, moment.xen_ns);
        worker->next_times_us = moment.own_us + TIMES_PERIOD_US;
    }
    worker->next_flush_us = moment.own_us + FLUSH_PERIOD_US;
    collector_progress(worker->collector, &progress);
    return writer_flush(worker->writer, &progress, error);
}

static bool run(struct worker *worker, GError **error)
{
    int64_t poll_us = SHORTEST_POLL_US;
    double fill;

    while (!is_time_to_stop(worker, collector_is_behind(worker->collector) ? 0 : poll_us)) {
        if (sampler_was_removed(worker->sampler))
            return failure(error, "the sampler was removed from Xen, as `xen-livepatch replace` "
                                  "does; the recording is whole up to then");
        if (!collector_drain(worker->collector, &fill, error))
            return false;
        poll_us = next_poll_us(poll_us, fill);
        guests_update(worker->guests, collector_is_behind(worker->collector));
        show_totals(worker);

        const int64_t now_us = g_get_monotonic_time();

        if (is_file_full(worker, now_us) ? !switch_file(worker, error)
                                         : now_us >= worker->next_flush_us && !flush(worker, error))
            return false;
    }
    return true;
}

static bool drain_fully(struct collector *collector, GError **error)
{
    double fill;

    while (collector_drain(collector, &fill, error))
        if (!collector_is_behind(collector))
            return true;
    return false;
}

static bool stop(struct worker *worker, GError **error)
{
    struct moment end;
    bool drained;

    sampler_stop(worker->sampler);
    end = now(worker);
    guests_note_times(worker->guests, end.xen_ns);
    if (worker->channel->shared->stop_ns > worker->file_start.xen_ns)
        end.xen_ns = worker->channel->shared->stop_ns;
    /* A pass that broke off sees no newer samples, so it must end before the last one begins. */
    drained = !collector_is_behind(worker->collector) || drain_fully(worker->collector, error);
    drained = drained && drain_fully(worker->collector, error);

    end.cpu_ns = now(worker).cpu_ns;
    collector_settle(worker->collector, end.xen_ns);
    guests_finish(worker->guests);
    return end_file(worker, &end, drained ? error : nullptr) && drained;
}

static bool record(struct worker *worker, GError **error)
{
    worker->guests = guests_new(worker->xen, worker->sampler->control, worker->options->domains);
    /* A guest that is recorded alone can make nobody else lose samples. */
    if (!worker->options->domains || worker->options->domains[1])
        guests_watch_rings(worker->guests, worker->sampler);
    guests_wait(worker->guests, LEARNING_PATIENCE_US);
    if (!start(worker, error))
        return false;

    /* The first failure is the one to tell. */
    const bool ran = run(worker, error);

    return worker->writer && stop(worker, ran ? error : nullptr) && ran;
}

void worker_run(struct worker_setup *setup)
{
    struct worker worker = {
        .options = setup->options,
        .xen = setup->xen,
        .sampler = setup->sampler,
        .channel = &setup->channel,
        .stop_fd = setup->stop_fd,
    };
    GError *error = nullptr;

    if (!prepare(&worker, setup, &error) || !record(&worker, &error))
        channel_tell(worker.channel, ERRAND_FAILED, error->message);
    _exit(error ? ERROR_FAILED : EXIT_SUCCESS);
}
