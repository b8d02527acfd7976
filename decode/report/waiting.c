/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/waiting.h"

#include "decode/base/u64map.h"

#define MAX_TEXT_ROWS 5U
#define MIN_TEXT_NS   500000 /* Less would show as no time. */

struct wait {
    struct key_value domain, host;
    double running_ns, waiting_ns;
};

/* A span that the filter cuts counts in proportion. */
static double share_within(const struct domain_time *time, const struct filter *filter)
{
    const uint64_t start_ns = time->time_ns - MIN(MAX(time->span_ns, 1), time->time_ns);
    const uint64_t from_ns = MAX(start_ns, filter->first_ns);
    const uint64_t to_ns = filter->last_ns < time->time_ns ? filter->last_ns + 1 : time->time_ns;

    return to_ns > from_ns ? (double)(to_ns - from_ns) / (double)(time->time_ns - start_ns) : 0;
}

static int compare_waits(const void *a, const void *b)
{
    const double a_ns = ((const struct wait *)a)->waiting_ns;
    const double b_ns = ((const struct wait *)b)->waiting_ns;

    return (a_ns < b_ns) - (a_ns > b_ns);
}

/* By name, so that a rebooted guest stays one. The longest wait comes first. */
static GArray *sum_waits(const struct recording *recording, const struct filter *filter)
{
    GArray *waits = g_array_new(FALSE, FALSE, sizeof(struct wait));
    struct dictionary *names = dictionary_new(recording, &all_keys[KEY_DOMAIN]);
    struct u64map places = {};

    for (uint32_t i = 0; i < recording->domain_times->len; i++) {
        const struct domain_time *time = recording_domain_time(recording, i);
        const struct recorded_domain *domain = recording_domain(recording, time->domain_id);
        const double share = share_within(time, filter);
        const struct wait first = {.domain = key_domain_name(domain),
                                   .host = {.known = domain->host, .name = domain->host}};

        if (share == 0 || (filter->rejected_domains && filter->rejected_domains[time->domain_id]))
            continue;

        uint32_t *place = u64map_slot(&places, u64map_pair(dictionary_number(names, first.domain),
                                                           dictionary_number(names, first.host)));

        if (!*place)
            *place = g_array_append_val(waits, first)->len;

        struct wait *wait = &g_array_index(waits, struct wait, *place - 1);

        wait->running_ns += share * (double)time->running_ns;
        wait->waiting_ns += share * (double)time->waiting_ns;
    }
    u64map_clear(&places);
    dictionary_free(names);
    g_array_sort(waits, compare_waits);
    return waits;
}

static double percent_of(const struct wait *wait)
{
    return 100 * wait->waiting_ns / MAX(wait->waiting_ns + wait->running_ns, 1);
}

static void print_name(struct output *output, const char *before, struct key_value name,
                       enum output_format format)
{
    g_autoptr(GString) text = g_string_new(before);

    spell_value(text, KEY_IS_NAME, name, format);
    output_text(output, text->str);
}

static void print_text(struct output *output, const GArray *waits, bool with_hosts)
{
    uint32_t count = 0;

    while (count < waits->len && g_array_index(waits, struct wait, count).waiting_ns >= MIN_TEXT_NS)
        count++;
    output_text(output, count ? "# Waiting:  for a CPU, and as a share of the time that the domain "
                                "wanted one\n"
                              : "# Waiting:  no domain waited for a CPU\n");
    for (uint32_t i = 0; i < MIN(count, MAX_TEXT_ROWS); i++) {
        const struct wait *wait = &g_array_index(waits, struct wait, i);

        output_printf(output, "# %15.3f s %6.2f%%", wait->waiting_ns / 1e9, percent_of(wait));
        print_name(output, "  ", wait->domain, OUTPUT_TEXT);
        if (with_hosts)
            print_name(output, " on ", wait->host, OUTPUT_TEXT);
        output_text(output, "\n");
    }
    if (count > MAX_TEXT_ROWS)
        output_printf(output, "#           and %u more, which --format json lists\n",
                      count - MAX_TEXT_ROWS);
}

static void print_json(struct output *output, const GArray *waits, bool with_hosts)
{
    output_text(output, "\"waiting\":[");
    for (uint32_t i = 0; i < waits->len; i++) {
        const struct wait *wait = &g_array_index(waits, struct wait, i);

        print_name(output, i ? ",\n{\"domain\":" : "\n{\"domain\":", wait->domain, OUTPUT_JSON);
        if (with_hosts)
            print_name(output, ",\"host\":", wait->host, OUTPUT_JSON);
        output_printf(output, ",\"running_ns\":%.0f,\"waiting_ns\":%.0f,\"percent\":%.6f}",
                      wait->running_ns, wait->waiting_ns, percent_of(wait));
    }
    output_text(output, "\n],\n");
}

void waiting_print(struct output *output, const struct recording *recording,
                   const struct filter *filter, enum output_format format)
{
    if (recording->domain_times->len == 0)
        return;

    g_autoptr(GArray) waits = sum_waits(recording, filter);

    (format == OUTPUT_JSON ? print_json : print_text)(output, waits, recording->has_many_hosts);
}
