/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/report/counters.h"

#include "decode/base/text.h"
#include "decode/report/sheet.h"

#include <inttypes.h>
#include <math.h>

#define NO_PLACE SIZE_MAX

/* The totals by one key. A row is a value of its dictionary. */
struct breakdown {
    const struct counters *counters;
    enum key_index key;
    struct dictionary *dictionary;
    GArray *sums; /* For each row from 0, a uint64_t for each counter. */
};

struct counters {
    const struct recording *recording;
    size_t count;
    uint32_t event_indices[FORMAT_MAX_EVENTS];
    uint64_t totals[FORMAT_MAX_EVENTS];
    size_t cycles, instructions; /* Places among the counters. */
    struct breakdown breakdowns[2];
};

static uint64_t *sums_of(const struct breakdown *breakdown, uint32_t row)
{
    return (uint64_t *)breakdown->sums->data + row * breakdown->counters->count;
}

static void add_counter(struct counters *counters, struct recording *recording,
                        const struct filter *filter, size_t place)
{
    struct query query = query_new(counters->event_indices[place], filter);

    for (size_t i = 0; i < G_N_ELEMENTS(counters->breakdowns); i++)
        key_list_append(&query.keys, counters->breakdowns[i].key);

    g_autoptr(Table) table = table_build(recording, &query);

    counters->totals[place] = table->totals[METRIC_PERIOD];
    for (size_t i = 0; i < G_N_ELEMENTS(counters->breakdowns); i++) {
        const struct breakdown *breakdown = &counters->breakdowns[i];

        for (uint32_t n = 0; n < table->row_count; n++) {
            const uint32_t row = dictionary_number(
                breakdown->dictionary, table_value(table, table->order[n], breakdown->key));

            g_array_set_size(breakdown->sums, dictionary_count(breakdown->dictionary) + 1);
            sums_of(breakdown, row)[place] += table_sums(table, table->order[n])[METRIC_PERIOD];
        }
    }
}

struct counters *counters_build(struct recording *recording, const struct filter *filter)
{
    g_autofree struct counters *counters = g_new0(struct counters, 1);

    counters->recording = recording;
    counters->cycles = counters->instructions = NO_PLACE;
    for (uint32_t i = 0; i < recording->events->len; i++) {
        const struct event *event = recording_event(recording, i);

        if (event->kind != EVENT_COUNTER)
            continue;
        if (g_str_equal(event->name, "cycles"))
            counters->cycles = counters->count;
        if (g_str_equal(event->name, "instructions"))
            counters->instructions = counters->count;
        counters->event_indices[counters->count++] = i;
    }
    if (counters->count == 0)
        return nullptr;
    for (size_t i = 0; i < G_N_ELEMENTS(counters->breakdowns); i++) {
        const enum key_index key = i ? KEY_DOMAIN : KEY_CPU;

        counters->breakdowns[i] =
            (struct breakdown){counters, key, dictionary_new(recording, &all_keys[key]),
                               g_array_new(FALSE, TRUE, counters->count * sizeof(uint64_t))};
    }
    for (size_t place = 0; place < counters->count; place++)
        add_counter(counters, recording, filter, place);
    return g_steal_pointer(&counters);
}

static struct spelling label_of(const void *data, uint32_t row, size_t, enum output_format format)
{
    return dictionary_spell(((const struct breakdown *)data)->dictionary, row, format);
}

/* IPC follows the counters. */
static double number_of(const void *data, uint32_t row, size_t place)
{
    const struct counters *counters = ((const struct breakdown *)data)->counters;
    const uint64_t *sums = sums_of(data, row);

    if (place < counters->count)
        return (double)sums[place];
    return sums[counters->cycles]
               ? (double)sums[counters->instructions] / (double)sums[counters->cycles]
               : NAN;
}

/* CPUs come by number, and domains by their first counter. */
static int compare_rows(const void *a, const void *b, void *data)
{
    const struct breakdown *breakdown = data;
    const uint32_t rows[] = {*(const uint32_t *)a, *(const uint32_t *)b};
    uint64_t ranks[2];

    for (size_t i = 0; i < 2; i++) {
        const struct key_value value = dictionary_meaning(breakdown->dictionary, rows[i]);

        if (breakdown->key == KEY_CPU)
            ranks[i] = value.known ? value.number : UINT64_MAX;
        else
            ranks[i] = ~sums_of(breakdown, rows[i])[0];
    }
    return (ranks[0] > ranks[1]) - (ranks[0] < ranks[1]);
}

static const char *name_of(const struct counters *counters, size_t place)
{
    return recording_event(counters->recording, counters->event_indices[place])->name;
}

static void print_breakdown(struct output *output, const struct breakdown *breakdown,
                            enum output_format format)
{
    const struct counters *counters = breakdown->counters;
    const char *key = all_keys[breakdown->key].name;
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    struct number_column columns[FORMAT_MAX_EVENTS + 1];

    for (size_t i = 0; i < counters->count; i++)
        columns[i] =
            (struct number_column){name_of(counters, i), NUMBER_WHOLE, (double)counters->totals[i]};
    columns[counters->count] = (struct number_column){"ipc", NUMBER_FRACTION, 10};
    for (uint32_t row = 1; row <= dictionary_count(breakdown->dictionary); row++)
        g_array_append_val(rows, row);
    g_array_sort_with_data(rows, compare_rows, (void *)breakdown);

    const struct sheet sheet = {
        .data = breakdown,
        .row_count = rows->len,
        .rows = (const uint32_t *)rows->data,
        .label_count = 1,
        .labels = {key},
        .label = label_of,
        .number_count =
            counters->count + (counters->cycles != NO_PLACE && counters->instructions != NO_PLACE),
        .numbers = columns,
        .number = number_of,
    };

    output_printf(output, format == OUTPUT_JSON ? ",\n\"by_%s\":" : "\n# Counters by %s\n", key);
    sheet_print(output, &sheet, format);
}

static void print_total(struct output *output, const struct counters *counters, size_t place,
                        enum output_format format)
{
    const uint32_t cpu_count = recording_id_count(counters->recording, COLUMN_CPU);
    const struct tally *tallies =
        &counters->recording->progress.tallies[(size_t)counters->event_indices[place] * cpu_count];
    g_autofree char *name =
        (format == OUTPUT_JSON ? text_json : text_printable)(name_of(counters, place));
    uint64_t counted = 0;
    uint64_t in_sampler = 0;

    for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
        counted += tallies[cpu].counted;
        in_sampler += tallies[cpu].counted_in_sampler;
    }
    if (format == OUTPUT_JSON)
        output_printf(output,
                      "%s\n{\"event\":%s,\"total\":%" PRIu64 ",\"counted\":%" PRIu64
                      ",\"counted_in_sampler\":%" PRIu64 "}",
                      place ? "," : "", name, counters->totals[place], counted, in_sampler);
    else if (counted)
        output_printf(output,
                      "# Sampler:  %" PRIu64 " of %" PRIu64
                      " %s (%.3f%%) were its own, and are left out below\n",
                      in_sampler, counted, name, 100 * (double)in_sampler / (double)counted);
}

void counters_print(struct output *output, const struct counters *counters,
                    enum output_format format)
{
    const bool is_json = format == OUTPUT_JSON;

    output_text(output, is_json ? "\"counters\":{\"events\":[" : "");
    for (size_t place = 0; place < counters->count; place++)
        print_total(output, counters, place, format);
    output_text(output, is_json ? "\n]" : "");
    for (size_t i = 0; i < G_N_ELEMENTS(counters->breakdowns); i++)
        print_breakdown(output, &counters->breakdowns[i], format);
    output_text(output, is_json ? "},\n" : "");
}

void counters_free(struct counters *counters)
{
    if (!counters)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(counters->breakdowns); i++) {
        dictionary_free(counters->breakdowns[i].dictionary);
        g_array_unref(counters->breakdowns[i].sums);
    }
    g_free(counters);
}
