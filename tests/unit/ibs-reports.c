/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The IBS reports and the counter totals, on a made-up recording with known answers. */
#include "tests/support/program.h"

#include "decode/recording/writer.h"
#include "decode/report/contention.h"
#include "decode/report/view.h"

#define PERIOD 1000
#define LOAD   0x01060001ULL /* Eight bytes, with both addresses valid. */
#define STORE  0x01060002ULL
#define MISS   0x00100080ULL /* In L1 and L2. */
#define JUNK   0xbeef00000000ULL

enum {
    OP,
    FETCH,
    CYCLES,
    INSTRUCTIONS
};
enum {
    WEB_1 = 1,
    WEB_2,
    DB
};
enum {
    CHASE = 1,
    WAITER,
    GUESS,
    BUMP,
    PEEK,
    THRASH
};

struct maker {
    struct writer *writer;
    uint64_t physical_mask;
};

static void add(struct maker *maker, uint32_t count, struct sample sample)
{
    sample.cpu = sample.context_id - 1;
    sample.period = sample.period ? sample.period : PERIOD;
    while (count--)
        writer_add_sample(maker->writer, &sample);
}

static void add_op(struct maker *maker, uint32_t count, uint32_t context, uint32_t location,
                   uint64_t data, uint64_t data2, uint64_t data3, uint64_t address)
{
    const uint64_t registers[IBS_OP_REGISTERS] = {
        [IBS_OP_DATA] = data,
        [IBS_OP_DATA2] = data2,
        [IBS_OP_DATA3] = data3,
        [IBS_OP_DC_LINEAR] = 0x7f0000000000 + address,
        [IBS_OP_DC_PHYSICAL] = address & maker->physical_mask,
    };

    add(maker, count,
        (struct sample){.context_id = context, .location_id = location, .ibs = registers});
}

static void add_fetch(struct maker *maker, uint32_t count, uint32_t location, uint64_t flags,
                      uint64_t cycles)
{
    const uint64_t registers[IBS_FETCH_REGISTERS] = {flags << 48 | cycles << 32, 1, 1};

    add(maker, count,
        (struct sample){
            .event_index = FETCH, .context_id = DB, .location_id = location, .ibs = registers});
}

static void define(struct writer *writer)
{
    static const char *const symbols[] = {"chase", "waiter", "guess", "bump", "peek", "thrash"};

    writer_add_domain(writer, &(struct domain){"web", {1}, 1});
    writer_add_domain(writer, &(struct domain){"db", {2}, 2});
    for (uint32_t id = WEB_1; id <= DB; id++) {
        writer_add_task(writer, &(struct task){10, 10 + id % 2, 0, id == DB ? "postgres" : "nginx",
                                               nullptr, 0});
        writer_add_context(writer, &(struct context){id == DB ? 2 : 1, id % 2, id, nullptr});
    }
    writer_add_image(writer, &(struct image){"/bin/program", nullptr});
    for (uint64_t id = CHASE; id <= THRASH; id++) {
        writer_add_symbol(writer, &(struct symbol){symbols[id - 1], id * 0x100});
        writer_add_location(
            writer, &(struct location){0x400008 + id * 0x100, MODE_USER, 1, id * 0x100 + 8, id});
    }
}

static void add_samples(struct maker *maker)
{
    /* One slow load in the second node, and many ops that wait behind it with junk for a latency.
     */
    for (uint64_t i = 1; i <= 100; i++)
        add_op(maker, 1, DB, CHASE, 0, 0x13, LOAD | MISS | 0xc | i * 10 << 32,
               0x100000000 + i * 64);
    add_op(maker, 500, DB, WAITER, 900 << 16 | 1ULL << 36, 3, JUNK | MISS, 0x5000);
    add_op(maker, 100, DB, CHASE, 0, 3, JUNK | LOAD | 1 << 14, 0x6000);
    add_op(maker, 30, WEB_1, GUESS, 3ULL << 36 | 20 << 16, 0, 0, 0);
    add_op(maker, 10, WEB_1, GUESS, 2ULL << 36 | 20 << 16, 0, 0, 0);
    /* Falsely shared; truly shared between domains; only read; one task's own. */
    add_op(maker, 20, WEB_1, BUMP, 0, 0, STORE | MISS, 0x1000);
    add_op(maker, 15, WEB_2, BUMP, 0, 0, STORE | MISS, 0x1008);
    add_op(maker, 5, WEB_1, BUMP, 0, 0, STORE | MISS, 0x2010);
    add_op(maker, 4, DB, PEEK, 0, 2, LOAD | MISS | 90ULL << 32, 0x2014);
    add_op(maker, 50, WEB_1, PEEK, 0, 0, LOAD, 0x3000);
    add_op(maker, 50, WEB_2, PEEK, 0, 0, LOAD, 0x3008);
    add_op(maker, 60, WEB_1, BUMP, 0, 0, STORE | MISS, 0x4000);
    /* Misses, hits, and fetches that were killed. */
    add_fetch(maker, 10, THRASH, 0x1f, 200);
    add_fetch(maker, 90, WAITER, 0x17, 3);
    add_fetch(maker, 20, GUESS, 0x03, 5000);
    add(maker, 4, (struct sample){.event_index = CYCLES, .context_id = WEB_1});
    add(maker, 1, (struct sample){.event_index = CYCLES, .context_id = DB, .period = 8000});
    add(maker, 6, (struct sample){.event_index = INSTRUCTIONS, .context_id = WEB_2});
    add(maker, 2, (struct sample){.event_index = INSTRUCTIONS, .context_id = DB});
}

static void write_recording(uint32_t model, uint32_t caps, uint64_t physical_mask)
{
    static const struct memory_range ranges[] = {{0, 1ULL << 32, 0}, {1ULL << 32, 1ULL << 33, 1}};
    static const struct event events[] = {
        {"ibs_op", EVENT_IBS_OP, PERIOD, "l3missonly=0"},
        {"ibs_fetch", EVENT_IBS_FETCH, PERIOD, "fetchlat=256"},
        {"cycles", EVENT_COUNTER, PERIOD, nullptr},
        {"instructions", EVENT_COUNTER, PERIOD, nullptr},
    };
    static const struct tally tally = {CYCLES, 2, 1, 0, 1, 12500, 500};
    const struct host host = {
        "host", "4.17", {"AuthenticAMD", 0x19, model, 0, caps}, 3, nullptr, 0, 0, 2, ranges};
    struct maker maker = {
        writer_create(RECORDING_DEFAULT_PATH, &host, events, G_N_ELEMENTS(events), nullptr),
        physical_mask};

    define(maker.writer);
    add_samples(&maker);
    assert_true(writer_finish(maker.writer, &(struct progress){.tally_count = 1, .tallies = &tally},
                              nullptr));
    writer_free(maker.writer);
}

static void write_zen4(void)
{
    write_recording(0x11, 0xbff, UINT64_MAX);
}

/* `expected` is "POINTER=JSON ...", with pointers from `base` on. */
static void assert_json(const char *command, const char *base, const char *expected)
{
    g_autofree char *full = g_strconcat("domprof ", command, " --format json", nullptr);
    struct json_object *root = parse_json(program_output(full));
    g_auto(GStrv) pairs = g_strsplit(expected, " ", -1);

    for (char **pair = pairs; *pair; pair++) {
        g_auto(GStrv) sides = g_strsplit(*pair, "=", 2);
        g_autofree char *pointer = g_strconcat(base, "/", sides[0], nullptr);
        struct json_object *value = nullptr;
        const char *found = json_pointer_get(root, pointer, &value) ? "absent"
                            : value                                 ? json_object_get_string(value)
                                                                    : "null";

        if (!g_str_equal(found, sides[1]))
            fail_msg("%s: %s is %s, not %s", command, pointer, found, sides[1]);
    }
    json_object_put(root);
}

static void slow_load_comes_first(void **)
{
    write_zen4();
    assert_json("ibs op", "/rows/0",
                "domain=db comm=postgres symoff=chase+0x8 ip=0x400108 samples=200 load=200 "
                "dc_miss=100 lost_cycles=50500 "
                "ld_l1_dc_miss_rate=100.000000 ld_rmt_dram_hit=100 dtlb_l1m_l2m=100 "
                "lat_mean=505.000000 lat_p50=500 lat_p90=900 lat_p99=990 "
                "lat_max=1000 lat_0_15=1 lat_512_1023=49 br_misp_rate=null bank_conf_load=absent");
    assert_json("ibs op --sym waiter", "/rows/0",
                "samples=500 lost_cycles=0 dc_miss=0 br_misp=0 lat_p50=null");
    assert_json("ibs op", "/latency", "samples=104 lat_max=1000");
    assert_contains(program_output("domprof ibs op -s ip --limit 1"), "0x400108  chase+0x8\n");
}

static void metrics_are_chosen_and_ordered_by(void **)
{
    write_zen4();
    assert_json("ibs op --by IBS_OP_Mispredicted_Branch", "/rows/0",
                "sym=guess br_misp=30 percent=100.000000");
    assert_json("ibs op --by IBS_BR_MISP_RATE_% --metrics br", "/rows/0",
                "sym=guess br_misp_rate=75.000000 br=40 load=absent");
    assert_contains(program_output("domprof ibs fetch --metrics list"), "icache_misses");
    program_refuses("domprof ibs op --by speed", 2, "--metrics list");
    program_refuses("domprof ibs op --by forward", 1, "does not report forward");
    program_refuses("domprof ibs", 2, "domprof ibs op");
    program_refuses("domprof mem -e cycles", 1, "not an IBS op event");
}

static void slow_fetch_comes_first(void **)
{
    write_zen4();
    assert_json(
        "ibs fetch", "/rows",
        "0/sym=thrash 0/ic_miss=10 0/latency=2000 1/ic_hit=90 2/killed=20 2/latency=0 2/aborted=0");
    assert_json("ibs fetch -s domain", "/rows/0",
                "ic_miss_rate=10.000000 attempted=100 page_4k=100");
    write_recording(0x01, 0x3ff, UINT64_MAX);
    assert_json("ibs fetch", "/rows/0", "sym=thrash ic_miss=absent");
}

static void memory_keys_group_and_filter(void **)
{
    write_zen4();
    assert_json("mem", "",
                "samples=404 rows/0/mem=remote-DRAM rows/0/tlb=miss rows/0/node=1 "
                "rows/0/daddr=0x7f0100001900");
    assert_json("report -s mem --mem l1", "", "samples=100 rows/0/mem=L1");
    assert_json("report -s line,paddr --line 0x1030", "",
                "samples=35 rows/1/line=0x1000 rows/1/paddr=0x1008");
    assert_json("report --daddr 7f0000003000-7f0000003007 --node 0", "", "samples=50");
    assert_json("report --daddr '[unknown]'", "", "samples=540");
    assert_json("report --symoff guess+0x8", "", "samples=40");
    assert_json("report -e cycles -s mem,daddr", "/rows/0",
                "mem=[unknown] daddr=[unknown] samples=5");
    program_refuses("domprof mem --daddr main", 2, "addresses in hex");
}

static void contended_lines_are_told_apart(void **)
{
    write_zen4();
    assert_json("c2c", "/rows",
                "0/line=0x1000 0/daddr=0x7f0000001000 0/sharing=false 0/between=tasks "
                "0/transfers=35 0/offsets/1=8 0/accesses/1/tid=10 "
                "0/accesses/1/stores=15 1/line=0x2000 1/sharing=true 1/between=domains 1/hitm=4 "
                "1/accesses/1/domain=db 1/accesses/1/sym=peek 2=absent");
    assert_int_equal(count_lines(program_run("domprof c2c --format csv")->out), 5);
    assert_json("c2c --sym chase", "", "rows/0=absent");
}

static void linear_addresses_stand_in_within_a_process(void **)
{
    write_recording(0x11, 0xbff, 0);
    assert_json("c2c", "/rows",
                "0/line=0x7f0000001000 0/sharing=false 1/domains=1 1/tasks=1 2=absent");
    assert_contains(program_output("domprof c2c"), "no machine addresses");
    assert_json("mem", "/rows/0", "node=[unknown]");
}

static void counters_are_totalled(void **)
{
    write_zen4();
    assert_json("report", "/counters",
                "events/0/total=12000 events/0/counted_in_sampler=500 by_cpu/0/cycles=4000 "
                "by_cpu/1/ipc=null "
                "by_domain/0/domain=db by_domain/0/ipc=0.250000 by_domain/1/ipc=1.500000");
    assert_json("report --domain web", "/counters", "events/0/total=4000 by_domain/1=absent");
    assert_contains(program_output("domprof report"), "500 of 12500 cycles (4.000%)");
    assert_contains(program_output("domprof report -e cycles"), "1 samples were throttled");
    assert_contains(program_output("domprof ibs fetch"), "ibs_fetch/fetchlat=256/");
    assert_json("ibs fetch", "", "filtered=true");
    assert_json("ibs op", "", "filtered=false");
}

static void default_text_fits_100_columns(void **)
{
    write_zen4();
    assert_string_equal(program_output("for report in 'ibs op' 'ibs fetch' mem c2c; do domprof "
                                       "$report || echo failed >&2; done | awk 'length > 100'"),
                        "");
}

static void script_has_only_valid_fields(void **)
{
    write_zen4();
    assert_contains(program_output("domprof script --format json --sym waiter -e ibs_op"),
                    "\"Microcode\":0,\"LdOp\":0,\"StOp\":0,\"IbsOpRip\":\"0x0\"}");
    assert_contains(program_output("domprof script --mem peer-cache"),
                    "\tibs: mem=peer-cache tlb=L1 page=4K node=0 DataSrc=2 LdOp DcMiss ");
}

static void missing_event_says_how_to_record_it(void **)
{
    g_autoptr(RecordingWriter) writer = writer_create("timer.data", &(struct host){.cpu_count = 1},
                                                      &(struct event){.name = "timer"}, 1, nullptr);

    assert_true(writer_finish(writer, &(struct progress){}, nullptr));
    program_refuses("domprof c2c -i timer.data", 1, "domprof record -e ibs_op");
    program_refuses("domprof ibs fetch -i timer.data", 1, "domprof record -e ibs_fetch");
}

static void first_rows_can_be_had_from_c(void **)
{
    write_zen4();

    g_autoptr(Recording) recording = recording_open(RECORDING_DEFAULT_PATH, false, nullptr);
    const struct view_request request = {VIEW_IBS_OP, OP, .by = "br_misp", .format = OUTPUT_JSON};
    g_autoptr(View) view = view_build(recording, &request, nullptr);
    g_autoptr(Contention) contention = contention_build(recording, OP, nullptr, nullptr);

    assert_int_equal(table_value(view->table, view->table->order[0], KEY_IP).number, 0x400308);
    assert_int_equal(view_metric(view, view->table->order[0], "br_misp"), 30);
    assert_int_equal(g_array_index(contention->lines, struct contended_line, 0).address, 0x1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(slow_load_comes_first),
        scratch_test(metrics_are_chosen_and_ordered_by),
        scratch_test(slow_fetch_comes_first),
        scratch_test(memory_keys_group_and_filter),
        scratch_test(contended_lines_are_told_apart),
        scratch_test(linear_addresses_stand_in_within_a_process),
        scratch_test(counters_are_totalled),
        scratch_test(default_text_fits_100_columns),
        scratch_test(script_has_only_valid_fields),
        scratch_test(missing_event_says_how_to_record_it),
        scratch_test(first_rows_can_be_had_from_c),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
