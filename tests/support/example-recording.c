/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tests/support/example-recording.h"

#define KERNEL 0xffffffff81000000U
#define XEN    0xffff82d040200000U

static const uint32_t cpu_nodes[] = {0, 0, 1, 1};

static const struct memory_range memory_ranges[] = {{0, 1ULL << 32, 0},
                                                    {1ULL << 32, 1ULL << 33, 1}};

static const struct tally tallies[] = {
    {0, 0, 25, 0, 0, 0, 0}, {0, 1, 32, 0, 0, 0, 0},       {0, 2, 28, 3, 0, 0, 0},
    {0, 3, 25, 0, 0, 0, 0}, {1, 0, 2, 0, 1, 131072, 900}, {1, 1, 1, 0, 0, 0, 0},
    {2, 2, 1, 0, 0, 0, 0},  {2, 3, 1, 0, 0, 0, 0},
};

const struct example example = {
    .host = {"xen1",
             "4.17.7",
             {"AuthenticAMD", 0x19, 0x11, 1, 0xbff},
             4,
             cpu_nodes,
             EXAMPLE_START_NS,
             1700000000000000000U,
             G_N_ELEMENTS(memory_ranges),
             memory_ranges},
    .events =
        {
            {"timer", EVENT_TIMER, 1000000, nullptr},
            {"ibs_op", EVENT_IBS_OP, 65536, "cnt_ctl=1"},
            {"ibs_fetch", EVENT_IBS_FETCH, 4096, "l3missonly=1"},
        },
    .domains =
        {
            {"web", {1}, 1},
            {"db", {2}, 2},
            {"web", {1}, 7},
            {nullptr, {0xab, 0xcd, 0xef, [15] = 9}, 9},
            {"idle", {0}, 32767},
        },
    .tasks =
        {
            {10, 11, 123456789, "nginx", "/system.slice", 0},
            {12, 12, 5, "nginx", nullptr, 0},
            {20, 20, 6, "postgres", "", 0},
            {NUMBER_UNKNOWN, NUMBER_UNKNOWN, 0, nullptr, nullptr, 0x1a2000},
        },
    .contexts =
        {
            {1, 0, 1, nullptr},
            {3, 1, 2, nullptr},
            {1, 0, 1, "hypercall"},
            {2, 0, 3, nullptr},
            {4, 0, 4, nullptr},
            {5, NUMBER_UNKNOWN, ID_UNKNOWN, nullptr},
        },
    .images = {{"/usr/sbin/nginx", "c0ffee"}, {"[kernel]", nullptr}, {"[xen]", "0123"}},
    .symbols =
        {
            {"main", 0x1000},
            {"parse", 0x2000},
            {"sys_read", 0x300},
            {"copy", 0x400},
            {"do_mmu", 0x50},
            {"idle_loop", 0x600},
            {"parse", 0x2000},
        },
    .locations =
        {
            {0x401010, MODE_USER, 1, 0x1010, 1},
            {0x402020, MODE_USER, 1, 0x2020, 2},
            {KERNEL + 0x310, MODE_KERNEL, 2, 0x310, 3},
            {KERNEL + 0x404, MODE_KERNEL, 2, 0x404, 4},
            {XEN + 0x58, MODE_XEN, 3, 0x58, 5},
            {XEN + 0x600, MODE_IDLE, 3, 0x600, 6},
            {UINT64_MAX, MODE_USER, ID_UNKNOWN, 0, ID_UNKNOWN},
            {0x402040, MODE_USER, 1, 0x2040, 7},
        },
    .frames = {{1, ID_UNKNOWN}, {8, 1}, {3, 1}},
    .losses =
        {
            {EXAMPLE_START_NS + 1, 0, 1, 3},
            {EXAMPLE_START_NS + 2, 0, 1, 4},
            {EXAMPLE_START_NS + 3, 1, 0, 1},
        },
    .progress = {EXAMPLE_START_NS + 2000000000, 4, 8000000, 16000000, G_N_ELEMENTS(tallies),
                 tallies},
};

struct sample example_sample(uint32_t index)
{
    static const struct {
        uint32_t end, context_id, location_id, caller_id, periods;
    } spans[] = {
        {40, 1, 2, 2, 1}, {60, 2, 4, 3, 1}, {70, 3, 5, 3, 1},  {80, 4, 4, 0, 2},  {85, 4, 5, 0, 1},
        {90, 5, 7, 0, 1}, {98, 6, 6, 0, 1}, {100, 0, 0, 0, 1}, {104, 4, 2, 1, 1},
    };
    static uint64_t registers[IBS_OP_REGISTERS];
    const uint32_t event_index =
        index < EXAMPLE_TIMER_SAMPLES ? 0 : 1 + (index - EXAMPLE_TIMER_SAMPLES) / 2;
    size_t span = 0;

    while (index >= spans[span].end)
        span++;
    for (uint64_t i = 0; i < IBS_OP_REGISTERS; i++)
        registers[i] = (index + i) * 0x9e3779b97f4a7c15U >> 6 * i;
    return (struct sample){
        .time_ns = EXAMPLE_START_NS + index * EXAMPLE_STEP_NS,
        .period = example.events[event_index].period * spans[span].periods,
        .event_index = event_index,
        .cpu = index % 4,
        .context_id = spans[span].context_id,
        .location_id = spans[span].location_id,
        .caller_id = spans[span].caller_id,
        .ibs = event_index ? registers : nullptr,
    };
}

struct writer *example_create(const char *path)
{
    GError *error = nullptr;
    struct writer *writer =
        writer_create(path, &example.host, example.events, G_N_ELEMENTS(example.events), &error);

    g_assert_no_error(error);
    return writer;
}

void example_finish(struct writer *writer)
{
    GError *error = nullptr;

    writer_finish(writer, &example.progress, &error);
    g_assert_no_error(error);
    writer_free(writer);
}

static void add_in_runs_by_cpu(struct writer *writer, uint32_t start, uint32_t end)
{
    for (uint32_t cpu = 0; cpu < example.host.cpu_count; cpu++) {
        for (uint32_t i = start; i < end; i++) {
            const struct sample sample = example_sample(i);

            if (sample.cpu == cpu)
                writer_add_sample(writer, &sample);
        }
    }
}

#define ADD_ALL(add, table, from)                                                                  \
    for (size_t i = from; i < G_N_ELEMENTS(example.table); i++)                                    \
    add(writer, &example.table[i])

void example_write(const char *path)
{
    struct writer *writer = example_create(path);
    struct domain unnamed = example.domains[0];
    const struct location bare = {.ip = example.locations[0].ip, .mode = MODE_USER};

    unnamed.name = nullptr;
    writer_add_domain(writer, &unnamed);
    writer_add_location(writer, &bare);
    ADD_ALL(writer_add_domain, domains, 1);
    ADD_ALL(writer_add_task, tasks, 0);
    ADD_ALL(writer_add_context, contexts, 0);
    ADD_ALL(writer_add_image, images, 0);
    ADD_ALL(writer_add_symbol, symbols, 0);
    ADD_ALL(writer_add_location, locations, 1);
    ADD_ALL(writer_add_frame, frames, 0);
    add_in_runs_by_cpu(writer, 0, 50);
    writer_flush(writer, &(struct progress){.time_ns = EXAMPLE_START_NS + 500000000}, nullptr);

    writer_amend_domain(writer, 1, &example.domains[0]);
    writer_amend_location(writer, 1, &example.locations[0]);
    ADD_ALL(writer_add_loss, losses, 0);
    add_in_runs_by_cpu(writer, 50, EXAMPLE_SAMPLES);
    example_finish(writer);
}
