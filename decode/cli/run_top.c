/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/base/run-files.h"
#include "decode/cli/commands.h"
#include "decode/cli/reading.h"
#include "decode/top/notice.h"
#include "decode/top/session.h"

#include <math.h>
#include <unistd.h>

#define DEFAULT_DELAY_SECONDS  2
#define DEFAULT_WINDOW_SECONDS 5
#define MIN_SECONDS            0.1
#define MAX_SECONDS            60 /* What the agent's two files are sure to hold. */

/* As typed. */
typedef struct top_options {
    char *follow, *delay, *window;
    char *frequency, *period, *max_cost;
    int is_batch;
} TopOptions;

static void top_options_clear(struct top_options *options)
{
    g_free(options->follow);
    g_free(options->delay);
    g_free(options->window);
    g_free(options->frequency);
    g_free(options->period);
    g_free(options->max_cost);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TopOptions, top_options_clear)

/* NULL leaves *ns alone. */
static bool parse_seconds(const char *option, const char *text, uint64_t *ns, GError **error)
{
    char *end;

    if (!text)
        return true;

    const double seconds = g_ascii_strtod(text, &end);

    if ((*end && !g_str_equal(end, "s")) || !(seconds >= MIN_SECONDS && seconds <= MAX_SECONDS))
        return misuse(error, "%s takes seconds, from %g to %d, and not '%s'", option, MIN_SECONDS,
                      MAX_SECONDS, text);
    *ns = llround(seconds * 1e9);
    return true;
}

static bool sets_sampler(const struct top_options *options)
{
    return options->frequency || options->period || options->max_cost;
}

static bool check_options(const struct reading *reading, const struct top_options *options,
                          GError **error)
{
    const struct lookup_request *names = &reading->names;

    if (reading->path && options->follow)
        return misuse(error, "give -i to browse a recording, or --follow to watch it grow");
    if ((reading->path || options->follow) && sets_sampler(options))
        return misuse(error, "-F, -c and --max-cost are for sampling, and not for a recording");
    if (reading->path)
        return !options->window ||
               misuse(error, "--window is for a live top; --time picks a span of a recording");
    if (names->vmlinux || names->kallsyms || names->wants_inlined ||
        reading->request.lists[KEY_SRCLINE] || reading->request.from_ns ||
        reading->request.span_ns != UINT64_MAX || !wall_span_is_open(&reading->request.wall))
        return misuse(error, "--time, --vmlinux, --kallsyms, --inline and --srcline need a "
                             "recording; name one with -i");
    return true;
}

static bool browse(struct reading *reading, struct session session, GError **error)
{
    reading_want_key(reading, KEY_SYM);
    if (!reading_open(reading, false, error))
        return false;
    if (reading->recording->has_many_hosts)
        return failure(error, "top shows one host; name only its files, or use `domprof report`");

    const uint32_t file_count = recording_file_count(reading->recording);
    g_autofree char *name = file_count > 1 ? g_strdup_printf("%u files", file_count)
                                           : g_path_get_basename(reading->recording->path);
    g_autoptr(Feed) feed =
        feed_of_recording(reading->lookup, &reading->names, &reading->filter, reading->event_index);

    session.feed = feed;
    session.source = name;
    notice_set(reading->recording->cut);
    session_hold_signals();
    return session_run(&session, error) && reading_conclude(reading, error);
}

static bool follow(const struct reading *reading, struct session session, const char *path,
                   GError **error)
{
    /* Top's own agent samples the events of -e, and the first is shown. */
    g_autoptr(Feed) feed = feed_follow(path, session.window_ns, &reading->names, &reading->request,
                                       session.recorder ? nullptr : reading->event_name);

    feed->is_awaited = session.recorder;
    session.feed = feed;
    return session_run(&session, error);
}

static void pass_on(GStrvBuilder *builder, const char *option, const char *value)
{
    if (value)
        g_strv_builder_add_many(builder, option, value, nullptr);
}

static char **agent_options(const struct reading *reading, const struct top_options *options)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    char **cpu_lists = reading->request.lists[KEY_CPU];
    g_autofree char *cpus = cpu_lists ? g_strjoinv(",", cpu_lists) : nullptr;

    pass_on(builder, "-e", reading->event_name);
    pass_on(builder, "-F", options->frequency);
    pass_on(builder, "-c", options->period);
    pass_on(builder, "-C", cpus);
    for (char **list = reading->request.lists[KEY_DOMAIN]; list && *list; list++)
        pass_on(builder, "--domain", *list);
    pass_on(builder, "--max-cost", options->max_cost);
    pass_on(builder, "--symfs", reading->names.symfs);
    return g_strv_builder_end(builder);
}

static bool sample(struct reading *reading, const struct top_options *options,
                   struct session session, GError **error)
{
    g_autofree char *agent = find_agent("top", error);
    g_auto(GStrv) arguments = agent_options(reading, options);

    session.source = "own sampler";
    session.recorder =
        agent ? recorder_start(agent, (const char *const *)arguments, error) : nullptr;
    if (!session.recorder)
        return false;
    /* The agent's choice also follows a guest that was named by its id through a reboot. */
    g_clear_pointer(&reading->request.lists[KEY_DOMAIN], g_strfreev);

    const bool ok = follow(reading, session, session.recorder->folder, error);

    return recorder_finish(session.recorder, ok ? error : nullptr) && ok;
}

static bool watch(struct reading *reading, const struct top_options *options,
                  struct session session, GError **error)
{
    session_hold_signals();
    if (options->follow) {
        g_autofree char *name = g_path_get_basename(options->follow);
        g_autofree char *source = g_strconcat("following ", name, nullptr);

        session.source = source;
        session.needs_file = !g_file_test(options->follow, G_FILE_TEST_IS_DIR);
        return follow(reading, session, options->follow, error);
    }

    const enum sampler_state state = recorder_sampler_state();

    if (state == SAMPLER_FREE ||
        (state == SAMPLER_OFFERED && (sets_sampler(options) || reading->event_name)))
        return sample(reading, options, session, error);
    if (sets_sampler(options))
        return failure(error, "a `domprof record` is running, and a host has one sampler; leave "
                              "out -F, -c and --max-cost to follow it, or wait for its end");
    session.source = "following a running record";
    return follow(reading, session, RUN_CURRENT_PATH, error);
}

static bool has_terminal(void)
{
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
           g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

bool run_top(int argc, const char **argv, GError **error)
{
    g_auto(Reading) reading = {.has_own_format = true};
    g_auto(TopOptions) options = {};
    const struct poptOption table[] = {
        {"follow", 0, POPT_ARG_STRING, &options.follow, 0,
         "watch a recording that is being written, or the folder of a series", "PATH"},
        {"delay", 'd', POPT_ARG_STRING, &options.delay, 0,
         "the time between refreshes (default: " G_STRINGIFY(DEFAULT_DELAY_SECONDS) ")", "SECONDS"},
        {"window", 0, POPT_ARG_STRING, &options.window, 0,
         "how far back a live top looks (default: " G_STRINGIFY(DEFAULT_WINDOW_SECONDS) ")",
         "SECONDS"},
        {"batch", 'b', POPT_ARG_NONE, &options.is_batch, 0,
         "print the domains once, as without a terminal", nullptr},
        {"freq", 'F', POPT_ARG_STRING, &options.frequency, 0, "as for `domprof record`", "HZ"},
        {"count", 'c', POPT_ARG_STRING, &options.period, 0, "as for `domprof record`", "PERIOD"},
        {"max-cost", 0, POPT_ARG_STRING, &options.max_cost, 0, "as for `domprof record`",
         "PERCENT"},
        POPT_TABLEEND,
    };
    struct session session = {.delay_ns = DEFAULT_DELAY_SECONDS * 1000000000ULL};

    if (!reading_parse_options(&reading, argc, argv, table, false, error) ||
        !check_options(&reading, &options, error) ||
        !parse_seconds("--delay", options.delay, &session.delay_ns, error))
        return false;
    session.window_ns = MAX(session.delay_ns, DEFAULT_WINDOW_SECONDS * 1000000000ULL);
    if (!parse_seconds("--window", options.window, &session.window_ns, error))
        return false;
    session.is_snapshot = options.is_batch || !has_terminal();
    return reading.path ? browse(&reading, session, error)
                        : watch(&reading, &options, session, error);
}
