/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/record.h"

#include <time.h>

#include "agent/collector.h"
#include "agent/commands.h"
#include "agent/selection.h"
#include "agent/status.h"

#define SHORTEST_POLL_US 1000
#define LONGEST_POLL_US  (G_USEC_PER_SEC / 10)
#define FLUSH_PERIOD_US  (G_USEC_PER_SEC / 2)

/* Guests that are not learned by then are learned while the sampler runs. */
#define LEARNING_PATIENCE_US ((int64_t)20 * G_USEC_PER_SEC)

typedef struct recorder {
    const struct record_options *options;
    struct ending *ending;
    struct status status;
    struct xen *xen;
    struct sampler *sampler;
    struct xen_frames *xen_frames;
    struct guests *guests;
    struct writer *writer;
    struct collector *collector;

    uint64_t start_ns;     /* Xen's time, */
    int64_t start_us;      /* ours, */
    uint64_t start_cpu_ns; /* and the CPU time that starting took. */
} Recorder;

static void recorder_clear(struct recorder *recorder)
{
    guests_free(recorder->guests);
    collector_free(recorder->collector);
    writer_free(recorder->writer);
    xen_frames_free(recorder->xen_frames);
    sampler_free(recorder->sampler);
    xen_close(recorder->xen);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Recorder, recorder_clear)

static uint64_t clock_ns(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

static bool prepare(struct recorder *recorder, GError **error)
{
    const struct record_options *options = recorder->options;
    g_autofree bool *cpus = NULL;

    if (!(recorder->xen = xen_open(error)) ||
        !record_options_cpus(options, recorder->xen, &cpus, error) ||
        !events_check(&options->events, &recorder->xen->processor, error) ||
        !selection_check(options->domains, recorder->xen, error) ||
        !(recorder->sampler = sampler_load(recorder->xen, error)) ||
        !sampler_open_session(recorder->sampler, &options->events,
                              record_options_sizes(options, recorder->xen->cpu_count), cpus, error))
        return false;
    if (options->user_stack_bytes &&
        !(recorder->xen_frames = xen_frames_open(recorder->sampler->payload_path, error)))
        return false;

    recorder->guests = guests_new(recorder->xen, recorder->sampler->control, options->domains);
    guests_wait(recorder->guests, LEARNING_PATIENCE_US);
    return true;
}

/* The file comes last, so that any other failure leaves the old recording in place. */
static bool start(struct recorder *recorder, GError **error)
{
    const struct record_options *options = recorder->options;
    const struct xen *xen = recorder->xen;
    g_autoptr(GArray) memory = sampler_memory_ranges(recorder->sampler);
    const struct host host = {
        .name = g_get_host_name(),
        .xen_version = xen->version,
        .processor = xen->processor,
        .cpu_count = xen->cpu_count,
        .cpu_nodes = xen->cpu_nodes,
        .memory_range_count = memory->len,
        .memory_ranges = (const struct memory_range *)memory->data,
        .start_ns = sampler_now_ns(recorder->sampler),
        .start_unix_ns = clock_ns(CLOCK_REALTIME),
    };

    recorder->start_ns = host.start_ns;
    recorder->start_us = g_get_monotonic_time();
    recorder->start_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    if (!sampler_start(recorder->sampler, error))
        return false;

    recorder->writer = writer_create(options->output, &host, options->events.described,
                                     options->events.count, error);
    if (!recorder->writer)
        return false;
    recorder->collector = collector_new(recorder->sampler,
                                        &(struct attribution_setup){
                                            .writer = recorder->writer,
                                            .control = recorder->sampler->control,
                                            .guests = recorder->guests,
                                            .events = options->events.described,
                                            .symfs = options->symfs,
                                            .xen_frames = recorder->xen_frames,
                                        },
                                        options->events.count);
    return true;
}

static struct progress measure_progress(const struct recorder *recorder)
{
    struct progress progress = {
        .time_ns = sampler_now_ns(recorder->sampler),
        .agent_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - recorder->start_cpu_ns,
    };

    if (progress.time_ns == 0)
        progress.time_ns =
            recorder->start_ns + (g_get_monotonic_time() - recorder->start_us) * 1000;
    collector_progress(recorder->collector, &progress);
    return progress;
}

/* Aims to find the rings between an eighth and a quarter full. */
static int64_t next_poll_us(int64_t poll_us, double fill)
{
    if (fill > 0.25)
        return MAX(poll_us / 2, SHORTEST_POLL_US);
    return fill < 0.125 ? MIN(poll_us * 3 / 2, LONGEST_POLL_US) : poll_us;
}

static bool run(struct recorder *recorder, GError **error)
{
    const struct record_options *options = recorder->options;
    int64_t poll_us = SHORTEST_POLL_US;
    int64_t next_flush_us = recorder->start_us + FLUSH_PERIOD_US;
    double fill;

    status_start(&recorder->status, options->quiet, recorder->sampler->ring_count,
                 !options->duration_us && !options->command[0]);
    if (!ending_start(recorder->ending, options->duration_us, options->command, error))
        return false;

    while (!ending_wait(recorder->ending, collector_is_behind(recorder->collector) ? 0 : poll_us)) {
        if (sampler_was_removed(recorder->sampler))
            return failure(error, "the sampler was removed from Xen, as `xen-livepatch replace` "
                                  "does; the recording is whole up to then");
        if (!collector_drain(recorder->collector, &fill, error))
            return false;
        poll_us = next_poll_us(poll_us, fill);
        guests_update(recorder->guests, collector_is_behind(recorder->collector));
        status_update(&recorder->status, collector_totals(recorder->collector));

        if (g_get_monotonic_time() >= next_flush_us) {
            const struct progress progress = measure_progress(recorder);

            if (!writer_flush(recorder->writer, &progress, error))
                return false;
            next_flush_us = g_get_monotonic_time() + FLUSH_PERIOD_US;
        }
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

static bool stop(struct recorder *recorder, GError **error)
{
    struct progress progress;
    uint64_t end_ns;
    bool drained;

    sampler_stop(recorder->sampler);
    end_ns = measure_progress(recorder).time_ns;
    /* A pass that broke off sees no newer samples, so it must end before the last one begins. */
    drained = !collector_is_behind(recorder->collector) || drain_fully(recorder->collector, error);
    drained = drained && drain_fully(recorder->collector, error);

    progress = measure_progress(recorder);
    progress.time_ns = end_ns;
    collector_settle(recorder->collector, progress.time_ns);
    guests_finish(recorder->guests);
    if (!writer_finish(recorder->writer, &progress, drained ? error : NULL))
        return false;
    status_finish(&recorder->status, collector_totals(recorder->collector),
                  recorder->options->output, writer_size_bytes(recorder->writer));
    return drained;
}

bool record_take(const struct record_options *options, struct ending *ending, GError **error)
{
    g_auto(Recorder) recorder = {.options = options, .ending = ending};
    bool ok;

    if (!prepare(&recorder, error) || !start(&recorder, error))
        return false;

    /* Each step runs whatever came before; the first failure is the one to tell. */
    ok = run(&recorder, error);
    ok &= stop(&recorder, ok ? error : NULL);
    ok &= sampler_unload(recorder.sampler, ok ? error : NULL);
    ok &= ending_finish(ending, ok ? error : NULL);
    return ok;
}

bool record_run(int argc, const char **argv, GError **error)
{
    struct record_options options = {0};
    struct ending ending;
    const bool ok = record_options_parse(&options, argc, argv, error) &&
                    ending_init(&ending, options.command, error) &&
                    record_take(&options, &ending, error);

    record_options_clear(&options);
    return ok;
}
