/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/options.h"

#include <math.h>

#include "decode/cli/command.h"
#include "decode/recording/writer.h"

/* The default ring holds about two seconds of samples, within these bounds. */
#define RING_BYTES_PER_HZ 256U
#define LEAST_DEFAULT_KIB 64U
#define MOST_DEFAULT_KIB  1024U

/* Default rings shrink on a large host, so that all together take no more of Xen's memory. */
#define MOST_DEFAULT_TOTAL_KIB 524288U

#define DEFAULT_STACK_KIB     8U
#define STACKS_RING_KIB       8192U
#define LEAST_STACKS_RING_KIB 256U

#define DEFAULT_COST_PERMILLE 20U

#define PAGE_KIB             (DOMPROF_PAGE_BYTES / 1024)
#define MAX_DURATION_SECONDS 1e9

static bool parse_ring_size(struct record_options *options, const char *text, GError **error)
{
    const uint64_t wanted_kib = events_most_rate_hz(&options->events) * RING_BYTES_PER_HZ / 1024;
    const bool stacks = options->user_stack_bytes > 0;
    uint64_t kib =
        stacks ? STACKS_RING_KIB : CLAMP(wanted_kib, LEAST_DEFAULT_KIB, MOST_DEFAULT_KIB);

    if (text &&
        !parse_number(stacks ? "with -g, -m" : "-m", text, stacks ? LEAST_STACKS_RING_KIB : 1,
                      (uint64_t)DOMPROF_MAX_RING_PAGES * PAGE_KIB, "KiB", &kib, error))
        return false;
    options->ring_size_is_chosen = text != nullptr;
    options->ring_pages = 1;
    while ((uint64_t)options->ring_pages * PAGE_KIB < kib)
        options->ring_pages *= 2;
    return true;
}

static bool parse_stack_size(struct record_options *options, const char *text, GError **error)
{
    uint64_t kib = DEFAULT_STACK_KIB;

    if (text &&
        !parse_number("--stack-size", text, 1, DOMPROF_MAX_STACK_BYTES / 1024, "KiB", &kib, error))
        return false;
    options->user_stack_bytes = (uint32_t)kib * 1024;
    return true;
}

static bool parse_duration(struct record_options *options, const char *text, GError **error)
{
    char *end;
    const double seconds = g_ascii_strtod(text, &end);

    if (*end != '\0' || !(seconds >= 1e-3 && seconds <= MAX_DURATION_SECONDS))
        return misuse(error, "--duration takes seconds, such as 10 or 0.5, not '%s'", text);
    options->duration_us = (int64_t)(seconds * G_USEC_PER_SEC);
    return true;
}

static bool parse_cost(struct record_options *options, const char *text, GError **error)
{
    char *end;
    const double permille = g_ascii_strtod(text, &end) * 10;

    if ((*end != '\0' && !g_str_equal(end, "%")) ||
        !(permille >= 1 && permille <= DOMPROF_MAX_COST_PERMILLE))
        return misuse(error, "--max-cost takes a percentage from 0.1 to %u, not '%s'",
                      DOMPROF_MAX_COST_PERMILLE / 10, text);
    options->cost_permille = (uint32_t)lround(permille);
    return true;
}

/* Each use of an option may be a list. */
static char **split_lists(char **uses)
{
    g_autofree char *joined = uses ? g_strjoinv(",", uses) : nullptr;
    char **items = joined ? g_strsplit(joined, ",", -1) : nullptr;

    for (char **item = items; item && *item; item++)
        g_strstrip(*item);
    return items;
}

bool record_options_parse(struct record_options *options, int argc, const char **argv,
                          GError **error)
{
    g_auto(GStrv) event_lists = nullptr;
    g_auto(GStrv) domain_lists = nullptr;
    g_autofree char *frequency = nullptr;
    g_autofree char *period = nullptr;
    g_autofree char *ring_size = nullptr;
    g_autofree char *duration = nullptr;
    g_autofree char *stack_size = nullptr;
    g_autofree char *max_cost = nullptr;
    g_auto(GStrv) switch_lists = nullptr;
    g_autofree char *max_files = nullptr;
    g_autofree char *keep_size = nullptr;
    g_autofree char *keep_age = nullptr;
    int stacks = 0, all_cpus = 0;
    const struct poptOption table[] = {
        {"event", 'e', POPT_ARG_ARGV, &event_lists, 0,
         "timer (the default), ibs_op, ibs_fetch, cycles, instructions or rNNNN", "EVENT"},
        {"freq", 'F', POPT_ARG_STRING, &frequency, 0, "samples a second on each CPU (default: 997)",
         "HZ"},
        {"count", 'c', POPT_ARG_STRING, &period, 0,
         "one sample in this many events; for the timer, nanoseconds", "PERIOD"},
        {"domain", 0, POPT_ARG_ARGV, &domain_lists, 0,
         "record only these domains, by name, id or UUID", "LIST"},
        {"cpu", 'C', POPT_ARG_STRING, &options->cpu_list, 0,
         "sample only these physical CPUs, such as 0,4-7", "CPUS"},
        {"ring-size", 'm', POPT_ARG_STRING, &ring_size, 0,
         "each CPU's ring, rounded up to a power of two", "KIB"},
        {"max-cost", 0, POPT_ARG_STRING, &max_cost, 0,
         "sample less often if the sampler would take more of a CPU (default: 2)", "PERCENT"},
        {"duration", 0, POPT_ARG_STRING, &duration, 0, "stop after this long", "SECONDS"},
        {"output", 'o', POPT_ARG_STRING, &options->output, 0,
         "the recording (default: " RECORDING_DEFAULT_PATH ")", "FILE"},
        {"quiet", 'q', POPT_ARG_NONE, &options->quiet, 0, "show no progress", nullptr},
        {nullptr, 'g', POPT_ARG_NONE, &stacks, 0, "record call stacks", nullptr},
        {"stack-size", 0, POPT_ARG_STRING, &stack_size, 0,
         "as -g, with this much of a user's stack (default: 8)", "KIB"},
        {"symfs", 0, POPT_ARG_STRING, &options->symfs, 0,
         "look here too for guests' programs and their debug files", "DIR"},
        {"switch-output", 0, POPT_ARG_ARGV, &switch_lists, 0,
         "begin a new file, FILE.TIMESTAMP, after this long or at this size", "1m|64M"},
        {"switch-max-files", 0, POPT_ARG_STRING, &max_files, 0,
         "delete the oldest files beyond this many", "N"},
        {"keep-size", 0, POPT_ARG_STRING, &keep_size, 0,
         "delete the oldest files beyond this size in all", "SIZE"},
        {"keep-age", 0, POPT_ARG_STRING, &keep_age, 0, "delete files that are older", "TIME"},
        {"always-on", 0, POPT_ARG_NONE, &options->always_on, 0,
         "step aside for live patches and other recordings, and come back", nullptr},
        /* From perf's habit: it is what happens anyway. */
        {"all-cpus", 'a', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, &all_cpus, 0, nullptr, nullptr},
        POPT_TABLEEND,
    };

    if (!command_parse_options(argc, argv, table, "[-- COMMAND...]", &options->command, error))
        return false;
    if ((stacks || stack_size) && !parse_stack_size(options, stack_size, error))
        return false;
    if (options->symfs && !g_file_test(options->symfs, G_FILE_TEST_IS_DIR))
        return failure(error, "--symfs takes a folder, and %s is none", options->symfs);
    options->cost_permille = DEFAULT_COST_PERMILLE;
    if (max_cost && !parse_cost(options, max_cost, error))
        return false;
    if (!options->output)
        options->output = g_strdup(RECORDING_DEFAULT_PATH);

    g_auto(GStrv) switches = split_lists(switch_lists);

    if (!series_parse(&options->series,
                      &(struct series_options){switches, max_files, keep_size, keep_age}, error))
        return false;
    if (series_is_wanted(&options->series) &&
        (g_file_test(options->output, G_FILE_TEST_IS_DIR) || g_str_equal(options->output, "-")))
        return misuse(error, "with --switch-output, -o takes the start of the files' names, such "
                             "as /var/lib/domprof/recordings/domprof.data");
    if (options->always_on &&
        (!series_is_wanted(&options->series) || duration || options->command[0]))
        return misuse(error,
                      "--always-on needs --switch-output, and takes no --duration or command");

    options->domains = split_lists(domain_lists);
    if (options->domains && !options->domains[0])
        return misuse(error, "--domain takes names, ids or UUIDs, and got none");
    return events_parse(&options->events, event_lists, frequency, period, error) &&
           parse_ring_size(options, ring_size, error) &&
           (!duration || parse_duration(options, duration, error));
}

void record_options_clear(struct record_options *options)
{
    g_strfreev(options->domains);
    g_strfreev(options->command);
    g_free(options->cpu_list);
    g_free(options->symfs);
    g_free(options->output);
}

static bool add_cpu_range(const char *range, const struct xen *xen, bool *cpus, GError **error)
{
    g_auto(GStrv) ends = g_strsplit(range, "-", 2);
    uint64_t first, last;

    if (!ends[0] ||
        !g_ascii_string_to_unsigned(ends[0], 10, 0, xen->cpu_count - 1, &first, nullptr) ||
        !g_ascii_string_to_unsigned(ends[ends[1] ? 1 : 0], 10, first, xen->cpu_count - 1, &last,
                                    nullptr))
        return misuse(error, "-C takes CPUs of this host, which are 0-%u, not '%s'",
                      xen->cpu_count - 1, range);
    for (uint64_t cpu = first; cpu <= last; cpu++)
        cpus[cpu] = true;
    return true;
}

struct session_sizes record_options_sizes(const struct record_options *options, uint32_t cpu_count)
{
    uint32_t pages = options->ring_pages;

    while (!options->ring_size_is_chosen && pages * PAGE_KIB > LEAST_STACKS_RING_KIB &&
           (uint64_t)pages * PAGE_KIB * cpu_count > MOST_DEFAULT_TOTAL_KIB)
        pages /= 2;
    return (struct session_sizes){pages, options->user_stack_bytes, options->cost_permille};
}

bool record_options_cpus(const struct record_options *options, const struct xen *xen, bool **cpus,
                         GError **error)
{
    g_auto(GStrv) ranges = nullptr;

    if (!options->cpu_list)
        return true;

    *cpus = g_new0(bool, xen->cpu_count);
    ranges = split_lists((char *[]){options->cpu_list, nullptr});
    if (!ranges[0])
        return add_cpu_range("", xen, *cpus, error);
    for (char **range = ranges; *range; range++)
        if (!add_cpu_range(*range, xen, *cpus, error))
            return false;
    return true;
}
