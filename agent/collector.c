/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/collector.h"

/* From each ring, so that a backlog does not put off the end of the recording.
 */
#define MAX_SAMPLES_A_PASS 2048U

/* What has come out of one ring, for one event. */
struct account {
    uint64_t delivered;
    uint64_t skipped;
    uint64_t lost;
};

struct collector {
    struct sampler *sampler;
    struct writer *writer;
    struct attribution *attribution;
    struct ring_stacks *stacks; /* NULL without them. */
    uint32_t event_count;

    struct account *accounts; /* By ring, then event; so are the tallies. */
    struct tally *tallies;
    struct collector_totals totals;
    bool is_behind;
};

struct collector *collector_new(struct sampler *sampler, const struct attribution_setup *setup,
                                uint32_t event_count)
{
    struct collector *collector = g_new(struct collector, 1);
    const size_t account_count = (size_t)sampler->ring_count * event_count;

    *collector = (struct collector){
        .sampler = sampler,
        .writer = setup->writer,
        .attribution = attribution_new(setup),
        .stacks = setup->xen_frames ? g_new0(struct ring_stacks, 1) : NULL,
        .event_count = event_count,
        .accounts = g_new0(struct account, account_count),
        .tallies = g_new0(struct tally, account_count),
    };
    for (uint32_t i = 0; i < sampler->ring_count; i++)
        sampler->rings[i].reader.stacks = collector->stacks;
    return collector;
}

void collector_free(struct collector *collector)
{
    if (!collector)
        return;
    attribution_free(collector->attribution);
    g_free(collector->stacks);
    g_free(collector->accounts);
    g_free(collector->tallies);
    g_free(collector);
}

static void add_loss(struct collector *collector, struct account *account, const struct loss *loss)
{
    account->lost += loss->count;
    collector->totals.lost += loss->count;
    writer_add_loss(collector->writer, loss);
}

static bool drain_ring(struct collector *collector, struct sampler_ring *ring,
                       struct account *accounts, GError **error)
{
    struct ring_reader *reader = &ring->reader;
    enum ring_item item;
    unsigned int samples = 0;

    reader->switched = true;
    while ((item = ring_reader_next(reader)) == RING_SAMPLE || item == RING_LOSS) {
        struct account *account = &accounts[reader->record.header.event];

        if (item == RING_LOSS) {
            add_loss(collector, account,
                     &(struct loss){.time_ns = reader->record.lost.time_ns,
                                    .event_index = reader->record.header.event,
                                    .cpu = ring->cpu,
                                    .count = reader->record.lost.count});
        } else if (attribution_add(collector->attribution, reader, ring->cpu)) {
            account->delivered++;
            collector->totals.recorded++;
        } else {
            account->skipped++;
            collector->totals.skipped++;
        }
        if (item == RING_SAMPLE && ++samples == MAX_SAMPLES_A_PASS) {
            collector->is_behind = true;
            return true;
        }
    }
    return item == RING_END ||
           failure(error, "the ring of CPU %u holds a malformed record; please report this",
                   ring->cpu);
}

/* All heads first, so that the round's one look at a module list follows all its samples. */
static double begin_round(struct collector *collector)
{
    double fill = 0;

    for (uint32_t i = 0; i < collector->sampler->ring_count; i++) {
        struct ring_reader *reader = &collector->sampler->rings[i].reader;
        const double ring_fill = (double)ring_reader_begin(reader) / reader->slot_count;

        fill = MAX(fill, ring_fill);
    }
    attribution_begin_round(collector->attribution);
    return fill;
}

bool collector_drain(struct collector *collector, double *fill, GError **error)
{
    struct sampler *sampler = collector->sampler;

    *fill = collector->is_behind ? 1 : begin_round(collector);
    collector->is_behind = false;
    for (uint32_t i = 0; i < sampler->ring_count; i++)
        if (!drain_ring(collector, &sampler->rings[i],
                        &collector->accounts[(size_t)i * collector->event_count], error))
            return false;
    return true;
}

void collector_settle(struct collector *collector, uint64_t time_ns)
{
    struct account *account = collector->accounts;

    for (uint32_t i = 0; i < collector->sampler->ring_count; i++) {
        const struct sampler_ring *ring = &collector->sampler->rings[i];
        const struct domprof_ring_header *header = ring->reader.header;

        /* After anything but a clean stop, whatever did not come out of the ring is lost. */
        const bool clean = ring_reader_state(&ring->reader) == DOMPROF_RING_STOPPED &&
                           ring->reader.tail == header->head;

        for (uint32_t event = 0; event < collector->event_count; event++, account++) {
            const uint64_t lost =
                clean ? header->counts[event].lost
                      : header->counts[event].taken - account->delivered - account->skipped;

            if ((int64_t)(lost - account->lost) > 0)
                add_loss(collector, account,
                         &(struct loss){.time_ns = time_ns,
                                        .event_index = event,
                                        .cpu = ring->cpu,
                                        .count = lost - account->lost});
        }
    }
}

void collector_progress(struct collector *collector, struct progress *progress)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < collector->sampler->ring_count; i++) {
        const struct sampler_ring *ring = &collector->sampler->rings[i];
        const volatile struct domprof_ring_header *header = ring->reader.header;

        progress->sampler_ns += header->cost_ns;
        for (uint32_t event = 0; event < collector->event_count; event++, count++)
            collector->tallies[count] =
                (struct tally){.event_index = event,
                               .cpu = ring->cpu,
                               .taken = header->counts[event].taken,
                               .throttled = header->counts[event].throttled,
                               .counted = header->counts[event].counted,
                               .counted_in_sampler = header->counts[event].counted_in_sampler,
                               .skipped = collector->accounts[count].skipped};
    }
    progress->sampled_cpus = collector->sampler->ring_count;
    progress->tally_count = count;
    progress->tallies = collector->tallies;
}

bool collector_is_behind(const struct collector *collector)
{
    return collector->is_behind;
}

const struct collector_totals *collector_totals(const struct collector *collector)
{
    return &collector->totals;
}
