/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The sampler's real producer against the agent's real consumer. Every field of
 * a sample follows from its serial number, so a torn or misattributed one shows.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glib.h>
#include <string.h>

#include "decode/ring/reader.h"
#include "hypervisor/ring.h"

enum {
    TIMER,
    OP,
    FETCH,
    COUNTER,
    EVENTS
};
enum level {
    IN_SOFTIRQ,
    IN_IRQ,
    IN_NMI
};

static struct world {
    GRand *random;
    uint64_t mapping[DOMPROF_PAGE_BYTES / sizeof(uint64_t) * 2];
    struct ring ring;
    struct ring_reader reader;
    struct ring_stacks stacks;

    enum level level;
    bool mid_pass;
    double interrupt_chance, read_chance;

    uint64_t serial;
    uint64_t made[EVENTS], delivered[EVENTS], lost[EVENTS], last_serial[EVENTS];
    uint64_t nested_nmis;
} world;

static uint64_t mix(uint64_t value, uint64_t salt)
{
    value = (value + salt * 0x632be59bd9b4e019U) * 0x9e3779b97f4a7c15U;
    return value ^ value >> 29;
}

/* Few values, each held for a run of samples, so that switches are both needed and left out. */
static uint32_t pick(uint64_t serial, uint64_t run_length, uint32_t choices)
{
    return mix(serial / run_length, run_length) % choices;
}

static struct owner owner_of(uint64_t serial)
{
    return (struct owner){.domid = pick(serial, 11, 2),
                          .uuid[15] = pick(serial, 13, 2),
                          .vcpu_id = pick(serial, 7, 2),
                          .mode = pick(serial, 2, 4)};
}

static struct guest_context guest_of(uint64_t serial)
{
    struct guest_context guest = {.entry_va = pick(serial, 17, 2), .has_task = pick(serial, 5, 4)};

    if (guest.has_task)
        guest.task = (struct domprof_task){.pid = pick(serial, 19, 2),
                                           .tid = pick(serial, 3, 2),
                                           .start_ns = pick(serial, 23, 2),
                                           .comm[15] = (char)pick(serial, 29, 2)};
    else
        guest.root_frame = pick(serial, 4, 2);
    guest.has_code = pick(serial, 6, 2);
    guest.code.index = guest.has_code ? pick(serial, 31, 2) : 0;
    return guest;
}

/* A STACK record for every third sample; returns its slots. */
static unsigned int stack_of(uint64_t serial, uint64_t *slots)
{
    const struct domprof_record header = {.type = DOMPROF_RECORD_STACK,
                                          .slots = DOMPROF_SLOTS(struct domprof_stack_record) +
                                                   serial % 40,
                                          .value = DOMPROF_STACK_USER};

    if (serial % 3)
        return 0;
    memcpy(slots, &header, sizeof(header));
    for (unsigned int i = 1; i < header.slots; i++)
        slots[i] = mix(serial, i);
    return header.slots;
}

static void check_stack(const struct ring_stacks *stacks, uint64_t serial)
{
    const struct ring_stack *stack = &stacks->stacks[DOMPROF_STACK_USER];
    uint64_t slots[64];
    const size_t size = stack_of(serial, slots) * sizeof(*slots);

    assert_int_equal(stacks->present, size ? 1U << DOMPROF_STACK_USER : 0);
    if (size == 0)
        return;
    assert_int_equal(sizeof(stack->record) + stack->size_bytes, size);
    assert_memory_equal(&stack->record, slots, sizeof(stack->record));
    assert_memory_equal(stack->words, &slots[DOMPROF_SLOTS(stack->record)], stack->size_bytes);
}

static union domprof_any_sample record_of(uint64_t serial, uint8_t event)
{
    static const struct domprof_record headers[EVENTS] = {
        {DOMPROF_RECORD_SAMPLE, TIMER, DOMPROF_SLOTS(struct domprof_sample_record), 0},
        {DOMPROF_RECORD_IBS_OP, OP, DOMPROF_SLOTS(struct domprof_ibs_op_record), 0},
        {DOMPROF_RECORD_IBS_FETCH, FETCH, DOMPROF_SLOTS(struct domprof_ibs_fetch_record), 0},
        {DOMPROF_RECORD_SAMPLE, COUNTER, DOMPROF_SLOTS(struct domprof_sample_record), 0},
    };
    union domprof_any_sample record;
    uint64_t words[DOMPROF_SLOTS(record)];

    /* No value is an escape code: not zero, not all ones. */
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        words[i] = serial % 9 == 0 ? 0 - (serial & 1) : mix(serial, i);
    memcpy(&record, words, sizeof(record));
    record.header = headers[event];
    record.header.value = (uint32_t)mix(serial, 99);
    record.sample.time_ns = serial;
    return record;
}

/* NOLINTNEXTLINE(misc-no-recursion): interrupts nest, two deep. */
static void interrupt(enum level level, uint8_t event)
{
    struct stage *stage = &world.ring.stages[level == IN_NMI ? STAGE_NMI : STAGE_IRQ];
    const enum level interrupted = world.level;
    const uint64_t serial = ++world.serial;
    struct staged *staged;

    world.nested_nmis += interrupted == IN_IRQ;
    world.level = level;
    world.made[event]++;
    staged = stage_begin(stage, event);
    if (staged) {
        staged->tsc = serial;
        staged->owner = owner_of(serial);
        staged->reason = pick(serial, 37, 2);
        shim_preempt();
        staged->record = record_of(serial, event);
        staged->record.sample.time_ns = 0;
        stage_commit(stage);
    }
    world.level = interrupted;
}

static uint64_t resolve(struct ring *, const struct staged *staged, struct guest_context *guest)
{
    static uint64_t slots[64];

    shim_preempt();
    *guest = guest_of(staged->tsc);
    guest->stack_slots = slots;
    guest->stack_slot_count = stack_of(staged->tsc, slots);
    return staged->tsc;
}

static void check_sample(const struct ring_reader *reader)
{
    const uint8_t event = reader->record.header.event;
    const uint64_t serial = reader->record.any.sample.time_ns;
    const union domprof_any_sample record = record_of(serial, event);
    const struct guest_context guest = guest_of(serial);
    const struct owner owner = owner_of(serial);
    const struct ring_context *context = &reader->context;

    assert_memory_equal(&reader->record, &record, (size_t)record.header.slots * DOMPROF_SLOT_BYTES);
    assert_int_equal(context->domid, owner.domid);
    assert_memory_equal(context->uuid, owner.uuid, sizeof(owner.uuid));
    assert_int_equal(context->vcpu, owner.vcpu_id);
    assert_int_equal(context->mode, owner.mode);
    assert_int_equal(context->entry_va, guest.entry_va);
    assert_int_equal(context->has_task, guest.has_task);
    assert_int_equal(context->root_frame, guest.root_frame);
    assert_memory_equal(&context->task, &guest.task, sizeof(guest.task));
    if (guest.has_code)
        assert_int_equal(context->code.index, guest.code.index);
    if (owner.mode == DOMPROF_MODE_XEN)
        assert_int_equal(context->reason, pick(serial, 37, 2));
    check_stack(reader->stacks, serial);

    assert_true(serial > world.last_serial[event]);
    world.last_serial[event] = serial;
    world.delivered[event]++;
}

/* Returns false at the end of a pass. */
static bool read_one(void)
{
    const union ring_record *record = &world.reader.record;
    enum ring_item item;

    if (!world.mid_pass)
        ring_reader_begin(&world.reader);
    item = ring_reader_next(&world.reader);
    assert_int_not_equal(item, RING_CORRUPT);
    if (item == RING_SAMPLE)
        check_sample(&world.reader);
    if (item == RING_LOSS)
        world.lost[record->header.event] += record->lost.count;
    world.mid_pass = item != RING_END;
    return world.mid_pass;
}

static void read_all(void)
{
    for (int pass = 0; pass < 2; pass++)
        while (read_one())
            ;
}

static bool chance(double probability)
{
    return probability > 0 && g_rand_double(world.random) < probability;
}

/* NOLINTNEXTLINE(misc-no-recursion): interrupts nest, two deep. */
void shim_preempt(void)
{
    while (chance(world.read_chance) && read_one())
        ;
    if (world.level < IN_IRQ && chance(world.interrupt_chance))
        interrupt(IN_IRQ, TIMER);
    if (world.level < IN_NMI && chance(world.interrupt_chance))
        interrupt(IN_NMI, (uint8_t)g_rand_int_range(world.random, OP, EVENTS));
}

static void softirq(void)
{
    ring_produce(&world.ring, resolve, world.serial);
    ring_publish(&world.ring, DOMPROF_RING_LIVE, 0);
}

static void reset(uint32_t seed)
{
    g_clear_pointer(&world.random, g_rand_free);
    memset(&world, 0, sizeof(world));
    world.random = g_rand_new_with_seed(seed);
    ring_reader_init(&world.reader, world.mapping, 1, EVENTS);
    world.reader.stacks = &world.stacks;
    world.ring.header = world.reader.header;
    world.ring.slots = &world.mapping[DOMPROF_PAGE_BYTES / sizeof(uint64_t)];
    world.ring.slot_count = world.reader.slot_count;
    world.ring.event_count = EVENTS;
}

/* One more sample, with room for it, carries the losses that are still untold. */
static void assert_all_accounted_for(void)
{
    world.interrupt_chance = world.read_chance = 0;
    softirq();
    read_all();
    interrupt(IN_IRQ, TIMER);
    softirq();
    read_all();
    for (int event = 0; event < EVENTS; event++) {
        assert_int_equal(world.ring.header->counts[event].taken, world.made[event]);
        assert_int_equal(world.ring.header->counts[event].lost, world.lost[event]);
        assert_int_equal(world.delivered[event] + world.lost[event], world.made[event]);
    }
}

static void no_record_is_torn_or_misattributed(void **)
{
    uint64_t stage_overflows = 0;

    for (uint32_t seed = 1; seed <= 200; seed++) {
        reset(seed);
        for (int phase = 0; phase < 40; phase++) {
            const int softirq_every = phase % 8 == 7 ? 200 : g_rand_int_range(world.random, 1, 8);

            world.interrupt_chance = g_rand_double_range(world.random, 0.01, 0.08);
            world.read_chance = phase % 4 == 3 ? 0 : g_rand_double_range(world.random, 0.1, 0.9);
            for (int step = 1; step <= 200; step++) {
                interrupt(step % 2 ? IN_IRQ : IN_NMI, step % 2 ? TIMER : OP + step % 3);
                if (step % softirq_every == 0)
                    softirq();
            }
        }
        assert_all_accounted_for();

        /* The run must have reached what it is meant to test. */
        assert_true(world.ring.head > (uint64_t)10 * world.ring.slot_count);
        assert_true(world.lost[OP] > 0 && world.delivered[OP] > 0 && world.delivered[FETCH] > 0);
        assert_true(world.nested_nmis > 0);
        stage_overflows += world.ring.stages[STAGE_NMI].dropped[OP];
    }
    assert_true(stage_overflows > 0);
}

static void a_reader_that_keeps_up_loses_nothing(void **)
{
    reset(1);
    for (int i = 0; i < 10000; i++) {
        interrupt(IN_NMI, OP + i % 3);
        softirq();
        read_all();
    }
    assert_int_equal(world.delivered[OP] + world.delivered[FETCH] + world.delivered[COUNTER],
                     10000);
}

static void an_impossible_tail_means_a_full_ring(void **)
{
    static const uint64_t offsets[] = {1, 7, UINT32_MAX, UINT64_MAX / 2, UINT64_MAX - 600};

    reset(1);
    for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++) {
        world.ring.header->head = offsets[i];
        world.ring.header->tail = world.ring.head + offsets[i];
        interrupt(IN_NMI, OP);
        softirq();
        assert_int_equal(world.ring.head, 0);
    }
    world.ring.header->head = 0;
    assert_all_accounted_for();
    assert_int_equal(world.lost[OP], G_N_ELEMENTS(offsets));
}

static void a_closed_ring_yields_nothing(void **)
{
    reset(1);
    interrupt(IN_IRQ, TIMER);
    softirq();
    assert_true(ring_reader_begin(&world.reader) > 0);
    ring_publish(&world.ring, DOMPROF_RING_CLOSED, 0);
    assert_int_equal(ring_reader_next(&world.reader), RING_END);
}

static enum ring_item read_lone_record(struct domprof_record header, uint64_t head)
{
    reset(1);
    memcpy(world.ring.slots, &header, sizeof(header));
    world.ring.header->head = head;
    ring_reader_begin(&world.reader);
    return ring_reader_next(&world.reader);
}

static void malformed_records_are_refused(void **)
{
    static const struct domprof_record malformed[] = {
        {.type = 200, .slots = 0},
        {.type = 200, .slots = 4},
        {.type = DOMPROF_RECORD_TASK, .slots = 3},
        {.type = DOMPROF_RECORD_LOST, .slots = 3, .event = EVENTS},
        {.type = DOMPROF_RECORD_MODE, .slots = 3, .value = 4},
        {.type = DOMPROF_RECORD_SAMPLE, .slots = 3}, /* Without a context. */
    };
    const struct domprof_record unknown = {.type = 200, .slots = 3};

    for (size_t i = 0; i < G_N_ELEMENTS(malformed); i++)
        assert_int_equal(read_lone_record(malformed[i], 3), RING_CORRUPT);
    assert_int_equal(read_lone_record(unknown, 513), RING_CORRUPT);
    assert_int_equal(read_lone_record(unknown, 3), RING_END);
    assert_int_equal(world.ring.header->tail, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_record_is_torn_or_misattributed),
        cmocka_unit_test(a_reader_that_keeps_up_loses_nothing),
        cmocka_unit_test(an_impossible_tail_means_a_full_ring),
        cmocka_unit_test(a_closed_ring_yields_nothing),
        cmocka_unit_test(malformed_records_are_refused),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
