/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/collector.h"

#include <string.h>
#include <xxhash.h>

#include "decode/ibs/registers.h"

/* A full cache starts over, which costs only some definitions written twice. */
#define MAX_CACHED_CONTEXTS (1U << 16)

G_STATIC_ASSERT(MODE_USER == DOMPROF_MODE_USER && MODE_KERNEL == DOMPROF_MODE_KERNEL &&
                MODE_XEN == DOMPROF_MODE_XEN && MODE_IDLE == DOMPROF_MODE_IDLE);

/* Has no padding, so it hashes and compares as bytes. */
struct context_key {
    uint32_t domain_id;
    uint32_t vcpu;
    uint64_t root_frame; /* UINT64_MAX with a task. */
    struct domprof_task task;
};

/* What has come out of one ring, for one event. */
struct account {
    uint64_t delivered;
    uint64_t skipped;
    uint64_t lost;
};

struct collector {
    struct sampler *sampler;
    struct guests *guests;
    struct writer *writer;
    struct code *code;
    const struct event *events;
    uint32_t event_count;

    GHashTable *contexts;     /* struct context_key to id. */
    struct account *accounts; /* By ring, then event; so are the tallies. */
    struct tally *tallies;
    struct collector_totals totals;
};

/* Guests choose the keys. */
static uint64_t hash_seed;

static guint hash_context(const void *key)
{
    return (guint)XXH3_64bits_withSeed(key, sizeof(struct context_key), hash_seed);
}

static gboolean same_context(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct context_key)) == 0;
}

struct collector *collector_new(struct sampler *sampler, struct guests *guests,
                                struct writer *writer, const struct event *events,
                                uint32_t event_count)
{
    struct collector *collector = g_new(struct collector, 1);
    const size_t account_count = (size_t)sampler->ring_count * event_count;

    hash_seed = g_random_int();
    *collector = (struct collector){
        .sampler = sampler,
        .guests = guests,
        .writer = writer,
        .code = code_new(writer, sampler->control),
        .events = events,
        .event_count = event_count,
        .contexts = g_hash_table_new_full(hash_context, same_context, g_free, NULL),
        .accounts = g_new0(struct account, account_count),
        .tallies = g_new0(struct tally, account_count),
    };
    guests_attach(guests, writer, collector->code);
    return collector;
}

void collector_free(struct collector *collector)
{
    if (!collector)
        return;
    code_free(collector->code);
    g_hash_table_unref(collector->contexts);
    g_free(collector->accounts);
    g_free(collector->tallies);
    g_free(collector);
}

static uint32_t define_task(struct writer *writer, const struct ring_context *context)
{
    g_autofree char *comm = g_strndup(context->task.comm, sizeof(context->task.comm));

    if (context->has_task)
        return writer_add_task(writer, &(struct task){.pid = context->task.pid,
                                                      .tid = context->task.tid,
                                                      .start_ns = context->task.start_ns,
                                                      .comm = comm});
    if (context->root_frame == 0)
        return ID_UNKNOWN;
    return writer_add_task(
        writer, &(struct task){.pid = NUMBER_UNKNOWN,
                               .tid = NUMBER_UNKNOWN,
                               .root_address = context->root_frame * DOMPROF_PAGE_BYTES});
}

static uint32_t context_id(struct collector *collector, const struct guest *guest,
                           const struct ring_context *context)
{
    const struct context_key key = {
        .domain_id = guest->id,
        .vcpu = context->vcpu,
        .root_frame = context->has_task ? UINT64_MAX : context->root_frame,
        .task = context->task,
    };
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(collector->contexts, &key));

    if (id == ID_UNKNOWN) {
        id = writer_add_context(
            collector->writer,
            &(struct context){.domain_id = guest->id,
                              .vcpu = context->vcpu,
                              .task_id = define_task(collector->writer, context)});
        if (g_hash_table_size(collector->contexts) >= MAX_CACHED_CONTEXTS)
            g_hash_table_remove_all(collector->contexts);
        g_hash_table_insert(collector->contexts, g_memdup2(&key, sizeof(key)),
                            GUINT_TO_POINTER(id));
    }
    return id;
}

static void add_loss(struct collector *collector, struct account *account, const struct loss *loss)
{
    account->lost += loss->count;
    collector->totals.lost += loss->count;
    writer_add_loss(collector->writer, loss);
}

/* Puts the registers in the recording's order, and returns the sample's period. */
static uint64_t unpack_ibs(const union domprof_any_sample *record, uint64_t *registers)
{
    if (record->header.type == DOMPROF_RECORD_IBS_FETCH) {
        registers[IBS_FETCH_CTL] = record->fetch.ctl;
        registers[IBS_FETCH_LINEAR] = record->fetch.linear;
        registers[IBS_FETCH_PHYSICAL] = record->fetch.physical;
        registers[IBS_FETCH_EXTD_CTL] = record->header.value;
        registers[IBS_FETCH_FRAME_IP] = record->sample.ip;
        return ibs_fetch_period(record->fetch.ctl);
    }
    registers[IBS_OP_CTL] = record->op.ctl;
    registers[IBS_OP_RIP] = record->op.rip;
    registers[IBS_OP_DATA] = record->op.data;
    registers[IBS_OP_DATA2] = record->op.data2;
    registers[IBS_OP_DATA3] = record->op.data3;
    registers[IBS_OP_DC_LINEAR] = record->op.dc_linear;
    registers[IBS_OP_DC_PHYSICAL] = record->op.dc_physical;
    registers[IBS_OP_BRANCH_TARGET] = record->op.branch_target;
    registers[IBS_OP_DATA4] = record->header.value & ~DOMPROF_OP_AT_FRAME;
    registers[IBS_OP_FRAME_IP] = record->sample.ip;
    return ibs_op_period(record->op.ctl);
}

static void add_sample(struct collector *collector, const struct sampler_ring *ring,
                       struct guest *guest, uint32_t context_id)
{
    const struct ring_context *context = &ring->reader.context;
    const union domprof_any_sample *record = &ring->reader.record.any;
    const struct event *event = &collector->events[record->header.event];
    uint64_t registers[IBS_OP_REGISTERS];
    const uint64_t ip = domprof_sample_ip(record);
    struct sample sample = {
        .time_ns = record->sample.time_ns,
        .period = event->kind == EVENT_TIMER ? event->period : record->header.value,
        .event_index = record->header.event,
        .cpu = ring->cpu,
        .context_id = context_id,
    };

    if (event->kind == EVENT_IBS_OP || event->kind == EVENT_IBS_FETCH) {
        sample.period = unpack_ibs(record, registers);
        sample.ibs = registers;
    }
    sample.location_id =
        code_locate(collector->code, &guest->code, context->entry_va, context->mode, ip);
    writer_add_sample(collector->writer, &sample);
    collector->totals.recorded++;
}

static bool drain_ring(struct collector *collector, struct sampler_ring *ring,
                       struct account *accounts, GError **error)
{
    struct ring_reader *reader = &ring->reader;
    struct guest *guest = NULL;
    uint32_t context = ID_UNKNOWN;
    enum ring_item item;

    while ((item = ring_reader_next(reader)) == RING_SAMPLE || item == RING_LOSS) {
        struct account *account = &accounts[reader->record.header.event];

        if (item == RING_LOSS) {
            add_loss(collector, account,
                     &(struct loss){.time_ns = reader->record.lost.time_ns,
                                    .event_index = reader->record.header.event,
                                    .cpu = ring->cpu,
                                    .count = reader->record.lost.count});
            continue;
        }
        if (!guest || reader->switched) {
            reader->switched = false;
            guest = guests_note_sample(collector->guests, &reader->context);
            if (guest->selected)
                context = context_id(collector, guest, &reader->context);
        }
        if (guest->selected) {
            account->delivered++;
            add_sample(collector, ring, guest, context);
        } else {
            account->skipped++;
            collector->totals.skipped++;
        }
    }
    return item == RING_END ||
           failure(error, "the ring of CPU %u holds a malformed record; please report this",
                   ring->cpu);
}

bool collector_drain(struct collector *collector, double *fill, GError **error)
{
    struct sampler *sampler = collector->sampler;

    /* All heads first, so that the round's one look at a module list follows all its samples. */
    *fill = 0;
    for (uint32_t i = 0; i < sampler->ring_count; i++) {
        struct ring_reader *reader = &sampler->rings[i].reader;
        const double ring_fill = (double)ring_reader_begin(reader) / reader->slot_count;

        *fill = MAX(*fill, ring_fill);
    }

    code_begin_round(collector->code);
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

const struct collector_totals *collector_totals(const struct collector *collector)
{
    return &collector->totals;
}
