/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/export/walk.h"

#include "decode/recording/timeline.h"

struct walk {
    const struct export_source *source;
    void (*visit)(void *data, const struct batch *batch, uint32_t index);
    void *data;
};

static bool takes_event(const struct export_source *source, uint32_t event_index)
{
    return source->event_index == EXPORT_ALL_EVENTS || source->event_index == event_index;
}

static bool wants_chunk(void *data, const struct batch_head *head)
{
    const struct walk *walk = data;

    return takes_event(walk->source, head->event_index) &&
           filter_overlaps(walk->source->filter, head);
}

static bool visit_if_passing(void *data, const struct batch *batch, uint32_t index)
{
    const struct walk *walk = data;

    if (filter_passes(walk->source->filter, batch, index))
        walk->visit(walk->data, batch, index);
    return true;
}

bool export_walk(const struct export_source *source, uint32_t columns,
                 void (*visit)(void *data, const struct batch *batch, uint32_t index), void *data,
                 GError **error)
{
    struct walk walk = {source, visit, data};
    const struct timeline_visitor visitor = {
        .columns = columns | source->filter->columns | COLUMN_BIT(COLUMN_TIME),
        .wants_chunk = wants_chunk,
        .visit = visit_if_passing,
        .data = &walk,
    };

    return timeline_walk(source->recording, &visitor, error);
}

static int compare_losses(const void *left, const void *right)
{
    const struct loss *a = left;
    const struct loss *b = right;

    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

GArray *export_losses(const struct export_source *source)
{
    const struct filter *filter = source->filter;
    const bool *rejects_cpu = filter->rejects[COLUMN_CPU];
    GArray *losses = g_array_new(FALSE, FALSE, sizeof(struct loss));

    for (uint32_t i = 0; i < source->recording->losses->len; i++) {
        const struct loss *loss = recording_loss(source->recording, i);

        if (takes_event(source, loss->event_index) && loss->time_ns >= filter->first_ns &&
            loss->time_ns <= filter->last_ns && !(rejects_cpu && rejects_cpu[loss->cpu]))
            g_array_append_vals(losses, loss, 1);
    }
    g_array_sort(losses, compare_losses);
    return losses;
}

void export_span(const struct export_source *source, uint64_t *first_ns, uint64_t *last_ns)
{
    *first_ns = MAX(source->recording->host.start_ns, source->filter->first_ns);
    *last_ns = MAX(*first_ns, MIN(source->recording->end_ns, source->filter->last_ns));
}
