/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/html/describe.h"

#include "decode/base/text.h"
#include "decode/html/members.h"
#include "decode/ibs/columns.h"
#include "decode/ibs/meaning.h"
#include "decode/report/figure.h"
#include "decode/report/summary.h"

#include <math.h>

#define NS_PER_US  1000.0
#define MAX_AMOUNT 1e18

struct metric_list describe_ibs_metrics(const struct recording *recording, enum event_kind unit,
                                        struct json_object *figures)
{
    static const char *const shown[] = {"dc_miss",   "dtlb_l1m_l2m", "br_misp", "ic_miss",
                                        "itlb_miss", "lat_mean",     nullptr};
    const struct figure *first = unit == EVENT_IBS_OP ? ibs_op_figures : ibs_fetch_figures;
    uint64_t possible_facts = 0;
    /* The first figure of each unit is what `domprof ibs` ranks by. */
    struct metric_list metrics = {
        {[METRIC_SAMPLES] = {.addend = ADDEND_ONE},
         [CUBE_WEIGHT] = {first->part.facts, first->part.addend, true}},
        BASIC_METRIC_COUNT,
    };

    for (uint32_t i = 0; i < recording_host_count(recording); i++)
        possible_facts |= ibs_possible_facts(ibs_host_traits(recording_host(recording, i)), unit);
    for (const struct figure *figure = first; figure->name; figure++) {
        if (figure != first &&
            (!g_strv_contains(shown, figure->name) || figure->part.facts & ~possible_facts))
            continue;

        const size_t part = figure == first ? CUBE_WEIGHT : metrics_add(&metrics, figure->part);
        const size_t whole = metrics_add(&metrics, figure->whole);

        if (!figures)
            continue;

        struct json_object *object = json_push_object(figures);

        json_set_text(object, "name", figure->name);
        json_set_text(object, "help", figure->help);
        json_set_number(object, "part", part);
        if (figure->kind == FIGURE_RATIO)
            json_set_number(object, "whole", whole);
    }
    return metrics;
}

static void add_summary(const struct side *side, bool is_ibs, struct json_object *object)
{
    struct query query = query_new(side->event_index, &side->reading->filter);
    char *text = nullptr;
    size_t bytes;
    FILE *stream = open_memstream(&text, &bytes);

    if (!stream)
        g_error("out of memory");
    key_list_append(&query.keys, KEY_MODE);
    query.with_latencies = is_ibs;

    g_autoptr(Table) table = table_build(side->reading->recording, &query);
    struct output *output = output_open(stream);

    summary_print_text(output, side->reading->recording, table);
    output_close(output, nullptr);
    fclose(stream);
    json_set_text(object, "summary", text);
    free(text);
}

void describe_side(const struct side *side, struct json_object *object)
{
    const struct recording *recording = side->reading->recording;
    const struct event *event = recording_event(recording, side->event_index);
    const bool is_ibs = format_ibs_registers(event->kind) > 0;
    g_autofree char *name = g_path_get_basename(recording->path);
    g_autofree char *printable = text_printable(name);

    json_set_text(object, "file", printable);
    add_summary(side, is_ibs, object);
    json_set_number(object, "isTimer", event->kind == EVENT_TIMER);
    json_set_number(object, "firstNs", side->axis.first_ns - recording->host.start_ns);
    json_set_number(object, "widthNs", side->axis.width_ns);
    json_set_number(object, "buckets", side->axis.count);
    if (!is_ibs)
        return;
    describe_ibs_metrics(recording, event->kind, json_set_array(object, "figures"));

    struct json_object *ranges = json_set_array(object, "latencyRanges");

    for (const struct figure *figure = latency_figures; figure->name; figure++) {
        if (figure->kind == FIGURE_BUCKET)
            json_object_array_add(ranges, json_object_new_string(figure->name));
    }
}

/* For each label that has any, some series of numbers with an element for each bucket. */
struct tracks {
    const struct axis *axis;
    size_t series_count;
    GHashTable *values; /* By label. */
};

static struct tracks tracks_new(const struct axis *axis, size_t series_count)
{
    return (struct tracks){axis, series_count,
                           g_hash_table_new_full(nullptr, nullptr, nullptr, g_free)};
}

/* Spreads an amount evenly over a span. What lies outside the axis is dropped. */
static void tracks_spread(struct tracks *tracks, uint32_t label, size_t series, uint64_t end_ns,
                          uint64_t span_ns, double amount)
{
    const struct axis *axis = tracks->axis;
    const double length = (double)MAX(span_ns, 1) / (double)axis->width_ns;
    const double end = (double)(int64_t)(end_ns - axis->first_ns) / (double)axis->width_ns;
    double *values = g_hash_table_lookup(tracks->values, GUINT_TO_POINTER(label));

    if (!values) {
        values = g_new0(double, tracks->series_count * axis->count);
        g_hash_table_insert(tracks->values, GUINT_TO_POINTER(label), values);
    }
    for (uint32_t bucket = axis_bucket(axis, end_ns - MIN(span_ns, end_ns));
         bucket <= axis_bucket(axis, end_ns); bucket++)
        values[series * axis->count + bucket] +=
            amount * MAX(MIN(end, bucket + 1) - MAX(end - length, bucket), 0) / length;
}

/*
 * Lists the labels in `array`, packs their series, and frees the tracks. Rounds up, so that a
 * bucket with a little is told from one with nothing.
 */
static void tracks_finish(struct tracks *tracks, const struct labels *labels,
                          struct packing *packing, struct json_object *array)
{
    GHashTableIter iterator;
    void *label, *values;

    g_hash_table_iter_init(&iterator, tracks->values);
    while (g_hash_table_iter_next(&iterator, &label, &values)) {
        const double *value = values;

        json_object_array_add(
            array, json_object_new_uint64(packing_label(packing, labels, GPOINTER_TO_UINT(label))));
        for (size_t i = 0; i < tracks->series_count * tracks->axis->count; i++)
            wire_put_number(packing->numbers, (uint64_t)ceil(MIN(value[i], MAX_AMOUNT)));
    }
    g_hash_table_unref(tracks->values);
}

static struct tracks track_losses(const struct side *side)
{
    const struct recording *recording = side->reading->recording;
    const struct event *event = recording_event(recording, side->event_index);
    const bool *rejects = side->reading->filter.rejects[COLUMN_CPU];
    struct tracks tracks = tracks_new(&side->axis, 1);

    for (uint32_t i = 0; i < recording->losses->len; i++) {
        const struct loss *loss = recording_loss(recording, i);

        /* A loss has the time of its last sample. Only a timer tells when the first was due. */
        if (loss->event_index == side->event_index && !(rejects && rejects[loss->cpu]))
            tracks_spread(&tracks, placer_cpu_label(side->placer, loss->cpu), 0, loss->time_ns,
                          event->kind == EVENT_TIMER ? (loss->count - 1) * event->period : 0,
                          (double)loss->count);
    }
    return tracks;
}

static struct tracks track_domain_times(const struct side *side)
{
    const struct recording *recording = side->reading->recording;
    const bool *rejects = side->reading->filter.rejected_domains;
    struct tracks tracks = tracks_new(&side->axis, 2);

    for (uint32_t i = 0; i < recording->domain_times->len; i++) {
        const struct domain_time *time = recording_domain_time(recording, i);
        const uint64_t amounts_ns[] = {time->running_ns, time->waiting_ns};

        if (rejects && rejects[time->domain_id])
            continue;
        for (size_t series = 0; series < G_N_ELEMENTS(amounts_ns); series++)
            tracks_spread(&tracks, placer_domain_label(side->placer, time->domain_id), series,
                          time->time_ns, time->span_ns, (double)amounts_ns[series] / NS_PER_US);
    }
    return tracks;
}

void describe_timeline(struct profile *profile, struct packing *packing, struct json_object *object)
{
    struct tracks losses = track_losses(profile->sides);
    struct tracks times = track_domain_times(profile->sides);

    tracks_finish(&losses, &profile->labels, packing, json_set_array(object, "losses"));
    tracks_finish(&times, &profile->labels, packing, json_set_array(object, "domainTimes"));
}
