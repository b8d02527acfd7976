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

    struct account *accounts; /* By ring, then event; so are these. */
    struct tally *tallies;
    struct tally *earlier; /* What the files before this one hold. */
    uint64_t earlier_cost_ns;
    struct collector_totals totals;
    bool is_behind;
    bool is_settled;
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
        .stacks = setup->xen_frames ? g_new0(struct ring_stacks, 1) : nullptr,
        .event_count = event_count,
        .accounts = g_new0(struct account, account_count),
        .tallies = g_new0(struct tally, account_count),
        .earlier = g_new0(struct tally, account_count),
    };
    for (uint32_t i = 0; i < sampler->ring_count; i++)
        sampler->rings[i].reader.stacks = collector->stacks;
    return collector;
}

void collector_begin_file(struct collector *collector, const struct attribution_setup *setup)
{
    attribution_free(collector->attribution);
    collector->attribution = attribution_new(setup);
    collector->writer = setup->writer;
    collector->totals = (struct collector_totals){};
    if (collector->is_behind)
        attribution_begin_round(collector->attribution);
}

void collector_free(struct collector *collector)
{
    if (!collector)
        return;
    attribution_free(collector->attribution);
    g_free(collector->stacks);
    g_free(collector->accounts);
    g_free(collector->tallies);
    g_free(collector->earlier);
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
            break;
        }
    }
    attribution_flush(collector->attribution, reader);
    return item != RING_CORRUPT ||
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

    collector->is_settled = true;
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

static uint64_t accounted(const struct account *account)
{
    return account->delivered + account->skipped + account->lost;
}

void collector_progress(struct collector *collector, struct progress *progress)
{
    uint64_t cost_ns = 0;
    uint32_t count = 0;

    for (uint32_t i = 0; i < collector->sampler->ring_count; i++) {
        const struct sampler_ring *ring = &collector->sampler->rings[i];
        const volatile struct domprof_ring_header *header = ring->reader.header;

        cost_ns += header->cost_ns;
        for (uint32_t event = 0; event < collector->event_count; event++, count++) {
            const volatile struct domprof_counts *counts = &header->counts[event];
            const struct tally *earlier = &collector->earlier[count];

            /* While the sampler runs, the header's count can lag a moment behind the ring. */
            const uint64_t least =
                collector->is_settled ? 0 : accounted(&collector->accounts[count]);
            const uint64_t taken = counts->taken;

            collector->tallies[count] = (struct tally){
                .event_index = event,
                .cpu = ring->cpu,
                .taken = MAX(taken, least) - earlier->taken,
                .throttled = counts->throttled - earlier->throttled,
                .counted = counts->counted - earlier->counted,
                .counted_in_sampler = counts->counted_in_sampler - earlier->counted_in_sampler,
                .skipped = collector->accounts[count].skipped - earlier->skipped,
            };
        }
    }
    progress->sampler_ns = cost_ns - collector->earlier_cost_ns;
    progress->sampled_cpus = collector->sampler->ring_count;
    progress->tally_count = count;
    progress->tallies = collector->tallies;
}

void collector_end_file(struct collector *collector, struct progress *progress)
{
    collector_progress(collector, progress);
    collector->earlier_cost_ns += progress->sampler_ns;
    for (uint32_t i = 0; i < progress->tally_count; i++) {
        struct tally *tally = &collector->tallies[i], *earlier = &collector->earlier[i];

        /* What is still on its way belongs to the next file. */
        if (!collector->is_settled)
            tally->taken = accounted(&collector->accounts[i]) - earlier->taken;
        tally->throttled = MIN(tally->throttled, tally->taken);
        earlier->taken += tally->taken;
        earlier->throttled += tally->throttled;
        earlier->counted += tally->counted;
        earlier->counted_in_sampler += tally->counted_in_sampler;
        earlier->skipped += tally->skipped;
    }
}

bool collector_is_behind(const struct collector *collector)
{
    return collector->is_behind;
}

const struct collector_totals *collector_totals(const struct collector *collector)
{
    return &collector->totals;
}
