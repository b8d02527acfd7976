/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Usage: made-up-host FILE SAMPLES CPUS TASKS STACKS SEED [WORD...]
 *
 * Writes a recording of a host at 1 kHz, for the tests and the benchmark of the HTML page.
 * Stacks are 8 to 30 frames deep, and some samples have none. CPU 1 is throttled, CPU 0 loses
 * samples from 1 to 1.5 s, and each domain waits for 0.1 s in every second. The words are:
 *
 *   ibs      the events ibs_op and ibs_fetch too, with random registers
 *   uneven   every sample has another period
 *   changed  other domain ids and addresses; `slowed` takes longer, and `gone` became `fresh`
 *   second   another host
 *   bursty   a task keeps its CPU ten times as long
 */
#include "decode/base/u64map.h"
#include "decode/recording/writer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define START_NS  7000000000ULL
#define PERIOD_NS 1000000ULL
#define SECOND_NS 1000000000ULL

enum {
    TASKS_PER_DOMAIN = 50,
    COMMS = 10,
    FUNCTIONS = 10000, /* Of each mode. */
    CALLEES = 6,
    LOST_FROM_TICK = 1000,
    LOST_TICKS = 500,
    FIRST_WORD = 7,
};

/* The first domains, tasks and functions have these names. */
static const char *const hostile_names[] = {
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(1)>",
    "=1+1",
    "\033[31mred\t\n",
    "bad\xff\xc3",
    "__proto__",
    "<!--&amp;\"'(",
};

struct stack {
    uint32_t location_id, caller_id;
};

struct maker {
    uint32_t samples, cpus, tasks, stack_count, seed;
    bool has_ibs, is_uneven, is_changed, is_bursty, is_second;
    struct writer *writer;
    GRand *random;
    struct u64map frames;
    struct stack *stacks;
    struct stack slowed, replaced;
    struct tally *tallies;
};

/* From 0 to count - 1, where n is about as likely as 1 / (n + 1). */
static uint32_t skewed(const struct maker *maker, uint32_t count)
{
    return (uint32_t)exp(log(count + 1) * g_rand_double(maker->random)) - 1;
}

static char *name_of(const char *kind, uint32_t number)
{
    return number < G_N_ELEMENTS(hostile_names) ? g_strdup(hostile_names[number])
                                                : g_strdup_printf("%s_%u", kind, number);
}

static void define_tasks(const struct maker *maker)
{
    uint32_t domain_id = ID_UNKNOWN;

    for (uint32_t i = 0; i < maker->tasks; i++) {
        const uint32_t number = i / TASKS_PER_DOMAIN;
        g_autofree char *domain = name_of("guest", number);
        g_autofree char *comm = name_of("task", i % COMMS);
        const uint32_t pid = 100 + i + maker->is_changed;
        const struct task task = {.pid = pid, .tid = pid, .comm = comm};

        if (i % TASKS_PER_DOMAIN == 0)
            domain_id = writer_add_domain(
                maker->writer, &(struct domain){domain, {number}, number + maker->is_changed});
        writer_add_context(
            maker->writer,
            &(struct context){domain_id, 0, writer_add_task(maker->writer, &task), nullptr});
    }
}

static uint32_t define_function(const struct maker *maker, enum mode mode, const char *name,
                                uint64_t offset)
{
    const uint32_t symbol_id = writer_add_symbol(maker->writer, &(struct symbol){name, offset});
    const uint64_t base = maker->is_changed ? 0x900000 : 0x400000;

    return writer_add_location(
        maker->writer, &(struct location){base + offset, mode, mode + 1, offset, symbol_id});
}

static void define_functions(struct maker *maker)
{
    static const char *const images[] = {"/usr/bin/<b>program", "[kernel]", "[xen]"};

    for (enum mode mode = MODE_USER; mode <= MODE_XEN; mode++) {
        writer_add_image(maker->writer, &(struct image){images[mode], nullptr});
        for (uint32_t i = 0; i < FUNCTIONS; i++) {
            g_autofree char *name = name_of("a_function_with_a_name", i + mode * FUNCTIONS);

            define_function(maker, mode, name, i * 64ULL);
        }
    }
    maker->slowed.location_id = define_function(maker, MODE_USER, "slowed", 1U << 24);
    maker->replaced.location_id =
        define_function(maker, MODE_USER, maker->is_changed ? "fresh" : "gone", 1U << 25);
}

/* A walk through a call graph, which may go on in the kernel and then in Xen. */
static struct stack make_stack(struct maker *maker)
{
    const int depth = g_rand_int_range(maker->random, 8, 31);
    const int fate = g_rand_int_range(maker->random, 0, 10);
    uint32_t function = skewed(maker, G_N_ELEMENTS(hostile_names));
    struct stack stack = {function + 1, ID_UNKNOWN};

    for (int level = 1; level < depth; level++) {
        const enum mode mode = (fate < 4 && level > depth / 2) + (fate == 0 && level > depth - 3);
        uint32_t *frame =
            u64map_slot(&maker->frames, u64map_pair(stack.location_id, stack.caller_id));
        const bool branches = g_rand_int_range(maker->random, 0, 3) == 0;

        if (!*frame)
            *frame = writer_add_frame(maker->writer,
                                      &(struct frame){stack.location_id, stack.caller_id});
        function = (function * 31 + 7 + (branches ? skewed(maker, CALLEES) : 0)) % FUNCTIONS;
        stack = (struct stack){mode * FUNCTIONS + function + 1, *frame};
    }
    return stack;
}

static struct stack choose_stack(const struct maker *maker)
{
    const int percentile = g_rand_int_range(maker->random, 0, 100);

    if (percentile < 5)
        return maker->replaced;
    if (percentile < (maker->is_changed ? 19 : 15))
        return maker->slowed;
    return maker->stacks[skewed(maker, maker->stack_count)];
}

static void write_cpu(const struct maker *maker, uint32_t event_index, uint32_t cpu, uint32_t ticks)
{
    struct tally *tally = &maker->tallies[event_index * maker->cpus + cpu];
    uint64_t registers[IBS_OP_REGISTERS];
    struct sample sample = {.event_index = event_index, .cpu = cpu, .ibs = registers};

    *tally = (struct tally){event_index, cpu, .taken = ticks, .throttled = cpu == 1 ? ticks : 0};
    for (uint32_t tick = 0; tick < ticks; tick++) {
        const struct stack stack = choose_stack(maker);

        if (tick == 0 || g_rand_int_range(maker->random, 0, maker->is_bursty ? 40 : 4) == 0)
            sample.context_id = 1 + skewed(maker, maker->tasks);
        sample.time_ns = START_NS + tick * PERIOD_NS;
        sample.period = (cpu == 1 ? 3 : 1) * PERIOD_NS +
                        (maker->is_uneven ? g_rand_int(maker->random) % PERIOD_NS : 0);
        sample.location_id = stack.location_id;
        sample.caller_id = stack.caller_id;
        for (size_t i = 0; event_index > 0 && i < IBS_OP_REGISTERS; i++) {
            const uint32_t high = g_rand_int(maker->random);

            registers[i] = u64map_pair(high, g_rand_int(maker->random));
        }
        if (cpu > 0 || tick < LOST_FROM_TICK || tick >= LOST_FROM_TICK + LOST_TICKS)
            writer_add_sample(maker->writer, &sample);
        else if (tick == MIN(ticks, LOST_FROM_TICK + LOST_TICKS) - 1)
            writer_add_loss(maker->writer, &(struct loss){sample.time_ns, event_index, cpu,
                                                          tick + 1 - LOST_FROM_TICK});
    }
}

static void write_domain_times(const struct maker *maker, uint64_t end_ns)
{
    for (uint64_t time_ns = START_NS + SECOND_NS; time_ns <= end_ns; time_ns += SECOND_NS) {
        for (uint32_t id = 1; (id - 1) * TASKS_PER_DOMAIN < maker->tasks; id++)
            writer_add_domain_time(
                maker->writer,
                &(struct domain_time){id, time_ns, SECOND_NS, SECOND_NS / 10 * 3, SECOND_NS / 10});
    }
}

static bool write_recording(struct maker *maker, const char *path, GError **error)
{
    static const struct event events[] = {{"timer", EVENT_TIMER, PERIOD_NS, nullptr},
                                          {"ibs_op", EVENT_IBS_OP, PERIOD_NS, nullptr},
                                          {"ibs_fetch", EVENT_IBS_FETCH, PERIOD_NS, nullptr}};
    const uint32_t event_count = maker->has_ibs ? G_N_ELEMENTS(events) : 1;
    const uint32_t ticks = maker->samples / maker->cpus;
    const struct host host = {.name = maker->is_second ? "second" : "<i>made-up</i>",
                              .xen_version = "4.17",
                              .processor = {"AuthenticAMD", 0x19, 0x11, 1, 0xbff},
                              .cpu_count = maker->cpus,
                              .start_ns = START_NS,
                              .start_unix_ns = 1700000000 * SECOND_NS};
    g_autoptr(RecordingWriter) writer = writer_create(path, &host, events, event_count, error);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree struct stack *stacks = g_new(struct stack, maker->stack_count);
    g_autofree struct tally *tallies = g_new(struct tally, (size_t)event_count * maker->cpus);
    const struct progress progress = {.time_ns = START_NS + ticks * PERIOD_NS,
                                      .sampled_cpus = maker->cpus,
                                      .sampler_ns = maker->samples * 500ULL,
                                      .tally_count = event_count * maker->cpus,
                                      .tallies = tallies};

    if (!writer)
        return false;
    maker->writer = writer;
    maker->random = random;
    maker->stacks = stacks;
    maker->tallies = tallies;
    define_tasks(maker);
    define_functions(maker);
    for (uint32_t i = 0; i < maker->stack_count; i++)
        stacks[i] = make_stack(maker);
    u64map_clear(&maker->frames);
    g_rand_set_seed(random, maker->seed);
    for (uint32_t i = 0; i < progress.tally_count; i++)
        write_cpu(maker, i / maker->cpus, i % maker->cpus, ticks);
    write_domain_times(maker, progress.time_ns);
    return writer_finish(writer, &progress, error);
}

int main(int argc, const char **argv)
{
    g_autoptr(GError) error = nullptr;
    struct maker maker = {};
    uint32_t *const numbers[] = {&maker.samples, &maker.cpus, &maker.tasks, &maker.stack_count,
                                 &maker.seed};

    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        guint64 number;

        if (argc < FIRST_WORD ||
            !g_ascii_string_to_unsigned(argv[2 + i], 10, 1, INT32_MAX, &number, nullptr)) {
            fprintf(stderr, "Usage: %s FILE SAMPLES CPUS TASKS STACKS SEED [WORD...]\n", argv[0]);
            return ERROR_USAGE;
        }
        *numbers[i] = number;
    }
    maker.has_ibs = g_strv_contains(argv + FIRST_WORD, "ibs");
    maker.is_uneven = g_strv_contains(argv + FIRST_WORD, "uneven");
    maker.is_changed = g_strv_contains(argv + FIRST_WORD, "changed");
    maker.is_bursty = g_strv_contains(argv + FIRST_WORD, "bursty");
    maker.is_second = g_strv_contains(argv + FIRST_WORD, "second");
    if (write_recording(&maker, argv[1], &error))
        return EXIT_SUCCESS;
    fprintf(stderr, "%s\n", error->message);
    return ERROR_FAILED;
}
