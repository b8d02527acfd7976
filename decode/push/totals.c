/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/push/totals.h"

#include "decode/base/text.h"
#include "decode/report/table.h"

#include <inttypes.h>

#define NS_PER_SECOND 1000000000U

#define MAX_DOMAINS         256
#define MAX_NAME_CHARACTERS 128
#define OTHER_DOMAINS       "[other]"
#define FORGET_AFTER_NS     (24ULL * 3600 * NS_PER_SECOND)

/* Groups of the state. The CPU time in each mode has a group of the mode's name. */
#define TOTALS  "totals"
#define DOMAINS "domains" /* When each was last seen, as TOTAL_RECORDED_NS. */
#define WAITING "waiting"

/* A name with "_seconds" in it is kept in nanoseconds, and one with "_total" is a counter. */
static const struct {
    const char *name, *help;
} families[TOTAL_COUNT] = {
    [TOTAL_RECORDED_NS] = {"recorded_seconds_total", "Time that the recordings cover."},
    [TOTAL_TAKEN] = {"samples_taken_total", "Samples that the sampler took."},
    [TOTAL_LOST] = {"samples_lost_total", "Samples that found no room in a ring."},
    [TOTAL_THROTTLED] = {"samples_throttled_total", "Samples whose period was lengthened."},
    [TOTAL_SAMPLER_NS] = {"sampler_cpu_seconds_total", "Time in the sampler's handlers."},
    [TOTAL_AGENT_NS] = {"agent_cpu_seconds_total", "CPU time of the agent."},
    [TOTAL_RECORDINGS] = {"recordings_total", "Finished recordings that were found."},
    [TOTAL_DAMAGED] = {"recordings_damaged_total", "Recordings that were damaged or unreadable."},
    [TOTAL_LAST_UNIX_NS] = {"last_recording_timestamp_seconds", "When the last recording ended."},
    [TOTAL_PUSHED] = {"push_successes_total", "Profiles that Pyroscope took."},
    [TOTAL_FAILURES] = {"push_failures_total", "Requests that failed, retried ones too."},
    [TOTAL_DROPPED_PROFILES] = {"push_dropped_profiles_total",
                                "Profiles that were refused, or ran out of retries."},
    [TOTAL_DROPPED_RECORDINGS] = {"push_dropped_recordings_total",
                                  "Recordings that left the queue before they were sent."},
    [TOTAL_QUEUED] = {"push_queued_recordings", "Recordings that wait to be sent."},
};

void totals_add(struct state *state, enum total total, uint64_t more)
{
    state_add(state, TOTALS, families[total].name, more);
}

void totals_set(struct state *state, enum total total, uint64_t number)
{
    state_set(state, TOTALS, families[total].name, number);
}

static uint64_t total_of(const struct state *state, enum total total)
{
    return state_get(state, TOTALS, families[total].name);
}

static void add_to_domain(struct state *state, const char *group, const char *untrusted,
                          uint64_t time_ns)
{
    g_autofree char *printable = text_printable(untrusted ? untrusted : KEY_UNKNOWN_TEXT);
    g_autofree char *name =
        g_utf8_substring(printable, 0, MIN(g_utf8_strlen(printable, -1), MAX_NAME_CHARACTERS));
    const char *label = name;

    if (!state_has(state, DOMAINS, name)) {
        g_auto(GStrv) known = state_names(state, DOMAINS);

        if (g_strv_length(known) >= MAX_DOMAINS)
            label = OTHER_DOMAINS;
    }
    state_set(state, DOMAINS, label, total_of(state, TOTAL_RECORDED_NS));
    state_add(state, group, label, time_ns);
}

static void forget_old_domains(struct state *state)
{
    g_auto(GStrv) names = state_names(state, DOMAINS);

    for (char **name = names; *name; name++) {
        if (total_of(state, TOTAL_RECORDED_NS) - state_get(state, DOMAINS, *name) < FORGET_AFTER_NS)
            continue;
        state_remove(state, DOMAINS, *name);
        state_remove(state, WAITING, *name);
        for (enum mode mode = 0; mode < MODE_COUNT; mode++)
            state_remove(state, mode_names[mode], *name);
    }
}

static void add_cpu_time(struct state *state, struct recording *recording, uint32_t event_index)
{
    struct query query = query_new(event_index, nullptr);

    key_list_append(&query.keys, KEY_DOMAIN);
    key_list_append(&query.keys, KEY_MODE);

    g_autoptr(Table) table = table_build(recording, &query);

    for (uint32_t i = 0; i < table->row_count; i++) {
        const uint32_t row = table->order[i];
        const char *mode = table_value(table, row, KEY_MODE).name;

        if (mode)
            add_to_domain(state, mode, table_value(table, row, KEY_DOMAIN).name,
                          table_self(table, row)[METRIC_PERIOD]);
    }
}

void totals_add_recording(struct state *state, struct recording *recording)
{
    const struct progress *progress = &recording->progress;
    const struct host *host = &recording->host;
    const uint64_t duration_ns = MAX(recording->end_ns, host->start_ns) - host->start_ns;

    totals_add(state, TOTAL_RECORDED_NS, duration_ns);
    totals_add(state, TOTAL_SAMPLER_NS, progress->sampler_ns);
    totals_add(state, TOTAL_AGENT_NS, progress->agent_ns);
    totals_set(state, TOTAL_LAST_UNIX_NS, host->start_unix_ns + duration_ns);
    for (uint32_t i = 0; i < progress->tally_count; i++) {
        totals_add(state, TOTAL_TAKEN, progress->tallies[i].taken);
        totals_add(state, TOTAL_THROTTLED, progress->tallies[i].throttled);
    }
    for (uint32_t i = 0; i < recording->losses->len; i++)
        totals_add(state, TOTAL_LOST, recording_loss(recording, i)->count);
    for (uint32_t i = 0; i < recording->events->len; i++) {
        if (recording_event(recording, i)->kind == EVENT_TIMER) {
            add_cpu_time(state, recording, i);
            break;
        }
    }
    for (uint32_t i = 0; i < recording->domain_times->len; i++) {
        const struct domain_time *time = recording_domain_time(recording, i);
        const struct recorded_domain *recorded = recording_domain(recording, time->domain_id);

        add_to_domain(state, WAITING, key_domain_name(recorded).name, time->waiting_ns);
    }
    forget_old_domains(state);
}

static void print_family(GString *out, const char *name, const char *help)
{
    g_string_append_printf(out, "# HELP domprof_%s %s\n# TYPE domprof_%s %s\n", name, help, name,
                           g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static void print_value(GString *out, const char *name, const char *labels, uint64_t number)
{
    g_string_append_printf(out, "domprof_%s%s ", name, labels);
    if (strstr(name, "_seconds"))
        g_string_append_printf(out, "%" PRIu64 ".%09" PRIu64 "\n", number / NS_PER_SECOND,
                               number % NS_PER_SECOND);
    else
        g_string_append_printf(out, "%" PRIu64 "\n", number);
}

/* `mode` may be NULL. */
static void print_domains(GString *out, const struct state *state, const char *name,
                          const char *mode)
{
    const char *group = mode ? mode : WAITING;
    g_auto(GStrv) domains = state_names(state, group);

    for (char **domain = domains; *domain; domain++) {
        g_autoptr(GString) labels = g_string_new(*domain);

        g_string_replace(labels, "\\", "\\\\", 0);
        g_string_replace(labels, "\"", "\\\"", 0);
        g_string_prepend(labels, "{domain=\"");
        if (mode)
            g_string_append_printf(labels, "\",mode=\"%s", mode);
        print_value(out, name, g_string_append(labels, "\"}")->str,
                    state_get(state, group, *domain));
    }
}

char *totals_text(const struct state *state)
{
    GString *out = g_string_new(nullptr);

    print_family(out, "cpu_seconds_total", "CPU time that the timer's samples stand for.");
    for (enum mode mode = 0; mode < MODE_COUNT; mode++)
        print_domains(out, state, "cpu_seconds_total", mode_names[mode]);
    print_family(out, "waiting_seconds_total", "Time that vCPUs could have run, but had no CPU.");
    print_domains(out, state, "waiting_seconds_total", nullptr);
    for (enum total total = 0; total < TOTAL_COUNT; total++) {
        print_family(out, families[total].name, families[total].help);
        print_value(out, families[total].name, "", total_of(state, total));
    }
    return g_string_free(out, FALSE);
}
