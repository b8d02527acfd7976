/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/summary.h"

#include "decode/base/text.h"
#include "decode/report/figure.h"

#include <inttypes.h>

#define NS_PER_SECOND    1000000000U
#define MAX_LISTED_HOSTS 20U
#define BAR_WIDTH        50

struct account {
    uint64_t taken, delivered, lost, skipped, throttled;
};

struct cost {
    double percent; /* Of the sampled CPUs' time. */
    double ns_per_sample;
};

static bool is_whole(const struct recording *recording)
{
    return !recording->cut && !recording->damage;
}

/* An account for each CPU, for g_free(), and their sum. */
static struct account *settle_accounts(const struct recording *recording, const struct table *table,
                                       struct account *total)
{
    const uint32_t cpu_count = recording_id_count(recording, COLUMN_CPU);
    const uint32_t event_index = table->query.event_index;
    const struct tally *tallies = &recording->progress.tallies[(size_t)event_index * cpu_count];
    struct account *accounts = g_new0(struct account, cpu_count);

    for (uint32_t i = 0; i < recording->losses->len; i++) {
        const struct loss *loss = recording_loss(recording, i);

        if (loss->event_index == event_index)
            accounts[loss->cpu].lost += loss->count;
    }
    *total = (struct account){};
    for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
        struct account *account = &accounts[cpu];

        account->taken = tallies[cpu].taken;
        account->skipped = tallies[cpu].skipped;
        account->throttled = tallies[cpu].throttled;
        account->delivered = table->delivered_by_cpu[cpu];
        /* A file that stops early, or one of many that still grows, may hold samples from after its
         * last tally. */
        if (!is_whole(recording) || recording->context_hosts)
            account->taken =
                MAX(account->taken, account->delivered + account->lost + account->skipped);
        total->taken += account->taken;
        total->delivered += account->delivered;
        total->throttled += account->throttled;
        total->lost += account->lost;
        total->skipped += account->skipped;
    }
    return accounts;
}

static double ratio(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

/* An imported recording has none. */
static bool has_cost(const struct recording *recording)
{
    return recording->progress.sampler_ns || recording->progress.agent_ns;
}

/* The sampler and the agent serve all events at once, so all of them share the cost. */
static struct cost cost_of(const struct recording *recording, uint64_t spent_ns)
{
    const struct progress *progress = &recording->progress;
    double taken = 0;

    for (uint32_t i = 0; i < progress->tally_count; i++)
        taken += (double)progress->tallies[i].taken;
    return (struct cost){
        .percent = 100 * ratio((double)spent_ns, recording_sampled_ns(recording)),
        .ns_per_sample = ratio((double)spent_ns, taken),
    };
}

static void print_escaped(struct output *output, const char *before, char *(*escape)(const char *),
                          const char *untrusted)
{
    g_autofree char *escaped = escape(untrusted);

    output_text(output, before);
    output_text(output, escaped);
}

/* Each name once, in the order of their first files. */
static GPtrArray *list_hosts(const struct recording *recording)
{
    g_autoptr(GHashTable) listed = g_hash_table_new(nullptr, nullptr);
    GPtrArray *names = g_ptr_array_new();

    for (uint32_t i = 0; i < recording_host_count(recording); i++) {
        char *name = (char *)recording_host(recording, i)->name;

        if (g_hash_table_add(listed, name))
            g_ptr_array_add(names, name);
    }
    return names;
}

static void print_many_hosts(struct output *output, const struct recording *recording)
{
    g_autoptr(GPtrArray) names = list_hosts(recording);

    for (uint32_t i = 0; i < MIN(names->len, MAX_LISTED_HOSTS); i++)
        print_escaped(output, i ? ", " : "# Hosts:    ", text_printable, names->pdata[i]);
    if (names->len > MAX_LISTED_HOSTS)
        output_printf(output, " and %u more, which -s host lists", names->len - MAX_LISTED_HOSTS);
    output_text(output, "\n");
}

static void print_host(struct output *output, const struct recording *recording)
{
    const struct host *host = &recording->host;
    const uint32_t sampled_cpus = recording->progress.sampled_cpus;

    print_escaped(output, "# Host:     ", text_printable, host->name);
    if (*host->xen_version)
        print_escaped(output, ", Xen ", text_printable, host->xen_version);
    output_printf(output, ", %u CPU%s", host->cpu_count, host->cpu_count == 1 ? "" : "s");
    if (sampled_cpus > 0 && sampled_cpus < host->cpu_count)
        output_printf(output, " (%u sampled)", sampled_cpus);
    output_text(output, "\n");
}

/* For g_free(). */
static char *utc_text(const struct recording *recording, uint64_t time_ns)
{
    const struct host *host = &recording->host;
    const uint64_t unix_ns =
        host->start_unix_ns + (CLAMP(time_ns, host->start_ns, recording->end_ns) - host->start_ns);
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc((int64_t)(unix_ns / NS_PER_SECOND));

    return g_date_time_format(date, "%F %T UTC");
}

static void print_times(struct output *output, const struct recording *recording,
                        const struct filter *filter)
{
    const struct host *host = &recording->host;
    const uint32_t file_count = recording_file_count(recording);
    g_autofree char *start = utc_text(recording, host->start_ns);
    g_autofree char *first = utc_text(recording, filter->first_ns);
    g_autofree char *end = utc_text(recording, MIN(filter->last_ns, UINT64_MAX - 1) + 1);

    output_printf(output, "# Duration: %.2f s",
                  (double)(recording->end_ns - host->start_ns) / NS_PER_SECOND);
    if (host->start_unix_ns)
        output_printf(output, " from %s", start);
    if (file_count > 1)
        output_printf(output, "; %u files hold %.2f s", file_count,
                      recording_covered_ns(recording, 0, UINT64_MAX) / NS_PER_SECOND);
    output_text(output, is_whole(recording) ? "\n" : " (incomplete)\n");
    if (host->start_unix_ns && filter->columns & COLUMN_BIT(COLUMN_TIME))
        output_printf(output, "# Span:     %s to %s\n", first, end);
}

/* Whether the hardware was told to discard some samples, without counting them. */
static bool is_filtered(const struct event *event)
{
    return event->options &&
           g_regex_match_simple("(^|,)(l3missonly|ldlat|fetchlat)($|,|=(0x)?0*[1-9a-f])",
                                event->options, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static void print_events(struct output *output, const struct recording *recording,
                         uint32_t event_index)
{
    const struct event *event = recording_event(recording, event_index);
    g_autofree char *label = recording_event_label(recording, event_index);
    const char *before = "; -e also takes ";

    print_escaped(output, "# Event:    ", text_printable, label);
    if (recording->mixed_periods >> event_index & 1)
        output_text(output, " at several rates");
    else if (event->kind == EVENT_TIMER)
        output_printf(output, " at %.6g Hz", ratio(NS_PER_SECOND, (double)event->period));
    else
        output_printf(output, " with period %" PRIu64, event->period);
    for (uint32_t i = 0; i < recording->events->len; i++) {
        if (i == event_index)
            continue;

        const char *name = recording_event(recording, i)->name;
        g_autofree char *other = recording_event_label(recording, i);
        uint32_t found;

        recording_find_event(recording, name, &found, nullptr);
        print_escaped(output, before, text_printable, found == i ? name : other);
        before = ", ";
    }
    output_text(output, "\n");
    if (is_filtered(event))
        output_text(output, "# Warning:  the event's filter discards samples, so samples times "
                            "period measures nothing\n");
}

static void print_samples(struct output *output, const struct account *total)
{
    const uint64_t accounted = total->delivered + total->lost + total->skipped;

    output_printf(output, "# Samples:  %" PRIu64 " taken, %" PRIu64 " delivered, %" PRIu64 " lost",
                  total->taken, total->delivered, total->lost);
    if (total->lost)
        output_printf(output, " (%.3g%%)", 100 * ratio((double)total->lost, (double)total->taken));
    if (total->skipped)
        output_printf(output, ", %" PRIu64 " skipped by --domain", total->skipped);
    if (total->taken > accounted)
        output_printf(output, ", %" PRIu64 " missing from the file", total->taken - accounted);
    output_text(output, "\n");
    if (total->throttled)
        output_printf(output,
                      "# Throttle: %" PRIu64 " samples were throttled (see --max-cost); `percent` "
                      "weights them by their longer periods\n",
                      total->throttled);
}

static void print_latency_text(struct output *output, const struct latencies *latencies)
{
    const uint64_t count = latencies_count(latencies, TABLE_TOTAL, 0, LATENCY_MAX_CYCLES);

    if (count == 0)
        return;
    output_printf(output,
                  "# Latency:  median %.0f, p90 %.0f, p99 %.0f cycles, over %" PRIu64
                  " samples that have one\n",
                  latencies_percentile(latencies, TABLE_TOTAL, 50),
                  latencies_percentile(latencies, TABLE_TOTAL, 90),
                  latencies_percentile(latencies, TABLE_TOTAL, 99), count);
    for (const struct figure *bucket = latency_figures; bucket->name; bucket++) {
        const uint64_t samples =
            bucket->kind == FIGURE_BUCKET
                ? latencies_count(latencies, TABLE_TOTAL, bucket->scale, bucket->limit)
                : 0;

        if (samples == 0)
            continue;

        g_autofree char *bar = g_strnfill((samples * BAR_WIDTH + count - 1) / count, '*');

        output_printf(output, "# %14u-%-5u %10" PRIu64 " %s\n", bucket->scale, bucket->limit,
                      samples, bar);
    }
}

static void print_latency_json(struct output *output, const struct latencies *latencies)
{
    const uint64_t count = latencies_count(latencies, TABLE_TOTAL, 0, LATENCY_MAX_CYCLES);

    output_printf(output, "\"latency\":{\"samples\":%" PRIu64, count);
    for (const struct figure *figure = latency_figures; figure->name && count; figure++)
        output_printf(
            output, ",\"%s\":%.0f", figure->name,
            figure->kind == FIGURE_BUCKET
                ? (double)latencies_count(latencies, TABLE_TOTAL, figure->scale, figure->limit)
                : latencies_percentile(latencies, TABLE_TOTAL, figure->scale));
    output_text(output, "},\n");
}

void summary_print_text(struct output *output, const struct recording *recording,
                        const struct table *table)
{
    struct account total;
    const struct cost sampler = cost_of(recording, recording->progress.sampler_ns);
    const struct cost agent = cost_of(recording, recording->progress.agent_ns);

    g_free(settle_accounts(recording, table, &total));
    (recording->has_many_hosts ? print_many_hosts : print_host)(output, recording);
    print_times(output, recording, table->query.filter);
    print_events(output, recording, table->query.event_index);
    print_samples(output, &total);
    if (has_cost(recording))
        output_printf(
            output,
            "# Cost:     sampler %.3f%% of CPU time (%.0f ns a sample), agent %.3f%% (%.0f ns "
            "a sample)\n",
            sampler.percent, sampler.ns_per_sample, agent.percent, agent.ns_per_sample);
    if (table->query.filter->columns)
        output_printf(output, "# Filters:  %" PRIu64 " samples pass, and make up 100%% below\n",
                      table->totals[METRIC_SAMPLES]);
    if (table->latencies)
        print_latency_text(output, table->latencies);
    if (table->query.weight_name)
        output_printf(output, "# Percent:  a row's share of %s\n", table->query.weight_name);
}

static void print_account_members(struct output *output, const struct account *account)
{
    output_printf(output,
                  "\"taken\":%" PRIu64 ",\"delivered\":%" PRIu64 ",\"lost\":%" PRIu64
                  ",\"skipped\":%" PRIu64,
                  account->taken, account->delivered, account->lost, account->skipped);
}

static void print_cost_member(struct output *output, const struct recording *recording,
                              const char *name, uint64_t spent_ns)
{
    const struct cost cost = cost_of(recording, spent_ns);

    output_printf(output, "\"%s\":{\"ns\":%" PRIu64 ",\"percent\":%.6f,\"ns_per_sample\":%.1f}",
                  name, spent_ns, cost.percent, cost.ns_per_sample);
}

void summary_print_json(struct output *output, const struct recording *recording,
                        const struct table *table)
{
    const struct host *host = &recording->host;
    const struct event *event = recording_event(recording, table->query.event_index);
    struct account total;
    struct account *accounts = settle_accounts(recording, table, &total);
    g_autoptr(GPtrArray) hosts = list_hosts(recording);

    print_escaped(output, "\"event\":", text_json, event->name);
    output_printf(output, ",\"samples\":%" PRIu64 ",", table->totals[METRIC_SAMPLES]);
    print_account_members(output, &total);
    output_printf(output, ",\n\"period\":%" PRIu64, table->totals[METRIC_PERIOD]);
    output_printf(output, ",\n\"throttled\":%" PRIu64 ",\"filtered\":%s,\"percent_of\":\"%s\"",
                  total.throttled, is_filtered(event) ? "true" : "false",
                  table->query.weight_name ? table->query.weight_name : "period");
    print_escaped(output, ",\"options\":", text_json, event->options ? event->options : "");
    print_escaped(output, ",\n\"host\":", text_json, host->name);
    for (uint32_t i = 0; i < hosts->len; i++)
        print_escaped(output, i ? "," : ",\"hosts\":[", text_json, hosts->pdata[i]);
    output_printf(output, "],\"files\":%u", recording_file_count(recording));
    output_printf(output,
                  ",\"start_unix_ns\":%" PRIu64 ",\"duration_ns\":%" PRIu64
                  ",\"complete\":%s,\n\"cost\":{",
                  host->start_unix_ns, recording->end_ns - host->start_ns,
                  is_whole(recording) ? "true" : "false");
    print_cost_member(output, recording, "sampler", recording->progress.sampler_ns);
    output_text(output, ",");
    print_cost_member(output, recording, "agent", recording->progress.agent_ns);
    output_text(output, "},\n\"cpus\":[");
    for (uint32_t cpu = 0; cpu < host->cpu_count; cpu++) {
        output_printf(output, "%s\n{\"cpu\":%u,", cpu ? "," : "", cpu);
        print_account_members(output, &accounts[cpu]);
        output_text(output, "}");
    }
    if (accounts[host->cpu_count].taken) {
        output_text(output, ",\n{\"cpu\":\"" KEY_UNKNOWN_TEXT "\",");
        print_account_members(output, &accounts[host->cpu_count]);
        output_text(output, "}");
    }
    output_text(output, "\n],\n");
    if (table->latencies)
        print_latency_json(output, table->latencies);
    g_free(accounts);
}
