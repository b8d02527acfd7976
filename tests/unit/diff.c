/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * `diff` on seeded, made-up hosts. Their samples hang together as real ones do: guests take
 * turns in scheduler slices, programs go through phases, and calls outlast the period.
 */
#include "tests/support/program.h"

#include "decode/diff/statistics.h"
#include "tests/support/example-recording.h"

#define TRIES     20U
#define GUESTS    2U
#define FUNCTIONS 60U
#define EXTRA     FUNCTIONS /* A function that only some runs have. */
#define TICK_NS   1000000U

#define SLICE_TICKS 15
#define PHASE_TICKS 100
#define CALL_TICKS  2

#define CACHED_LOAD 0x01060001ULL
#define MISS        0x00100080ULL

struct run {
    uint32_t seed; /* Also picks the domain ids, pids and load address. */
    uint32_t ticks;
    double slowdown; /* Of f0, as a fraction. */
    double extra_weight, idle_share;
    bool is_throttled;
    const char *program;

    bool is_ibs;
    double miss_rate; /* Of f1's loads. The others miss one in ten. */
    uint32_t more_cycles;
};

struct maker {
    const struct run *run;
    struct writer *writer;
    GRand *random;
    uint32_t main_frame, idle_location;
    bool is_late_phase[GUESTS];
};

static bool happens(const struct maker *maker, double chance)
{
    return g_rand_double(maker->random) < chance;
}

static void define(struct maker *maker)
{
    const struct run *run = maker->run;
    const uint64_t base = (uint64_t)run->seed << 24;
    struct writer *writer = maker->writer;
    const uint32_t image = writer_add_image(
        writer, &(struct image){run->program ? run->program : "/usr/bin/app", nullptr});

    for (uint32_t i = 0; i <= EXTRA + 1; i++) {
        g_autofree char *name = i > EXTRA ? g_strdup("main") : g_strdup_printf("f%u", i);
        const uint64_t offset = i * 64ULL;
        const uint32_t symbol = writer_add_symbol(writer, &(struct symbol){name, offset});

        writer_add_location(writer,
                            &(struct location){base + offset, MODE_USER, image, offset, symbol});
    }
    maker->main_frame = writer_add_frame(writer, &(struct frame){EXTRA + 2, ID_UNKNOWN});
    maker->idle_location = writer_add_location(writer, &(struct location){.mode = MODE_IDLE});
    for (uint32_t guest = 0; guest < GUESTS; guest++) {
        const uint32_t id = run->seed * GUESTS + guest;
        const struct domain domain = {guest ? "=1+1\033[2J" : "web", {(uint8_t)id}, id};
        const struct context context = {
            writer_add_domain(writer, &domain), 0,
            writer_add_task(writer, &(struct task){.pid = id, .tid = id, .comm = "app"}), nullptr};

        writer_add_context(writer, &context);
    }
}

/* By Zipf's law. Every other function is three times as busy in one of the phases. */
static uint32_t pick_function(const struct maker *maker, bool is_late_phase)
{
    double weights[FUNCTIONS + 1] = {1 + maker->run->slowdown, [EXTRA] = maker->run->extra_weight};
    double left = weights[0] + weights[EXTRA];

    for (uint32_t i = 1; i < FUNCTIONS; i++) {
        weights[i] = (i % 2 == is_late_phase ? 1.5 : 0.5) / (i + 1);
        left += weights[i];
    }
    left *= g_rand_double(maker->random);
    for (uint32_t i = EXTRA; i > 0; i--) {
        left -= weights[i];
        if (left < 0)
            return i;
    }
    return 0;
}

static void add_sample(struct maker *maker, struct sample sample)
{
    const struct run *run = maker->run;
    const bool is_f1 = sample.location_id == 2;
    const uint64_t cycles = g_rand_int_range(maker->random, 100, 300) + is_f1 * run->more_cycles;
    const bool misses = happens(maker, is_f1 && run->miss_rate ? run->miss_rate : 0.1);
    const uint64_t registers[IBS_OP_REGISTERS] = {
        [IBS_OP_DATA3] = CACHED_LOAD | (misses ? MISS | cycles << 32 : 0)};
    /* One CPU is throttled, so that a few samples weigh as much as all of another CPU's. */
    const uint32_t stride = run->is_throttled && sample.cpu == 0 ? 50 : 1;

    sample.event_index = run->is_ibs;
    sample.period = example.events[sample.event_index].period * stride;
    sample.ibs = registers;
    if (happens(maker, run->idle_share)) {
        sample.location_id = maker->idle_location;
        sample.caller_id = ID_UNKNOWN;
    }
    if (sample.time_ns / TICK_NS % stride == 0)
        writer_add_sample(maker->writer, &sample);
}

static void write_run(const char *path, struct run run)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(run.seed);
    struct maker maker = {.run = &run, .writer = example_create(path), .random = random};
    const uint32_t ticks = run.ticks ? run.ticks : 15000;
    uint32_t guests[4] = {0, 1, 0, 1};
    uint32_t functions[4] = {};

    define(&maker);
    for (uint64_t tick = 0; tick < ticks; tick++) {
        for (uint32_t guest = 0; guest < GUESTS; guest++)
            maker.is_late_phase[guest] ^= happens(&maker, 1.0 / PHASE_TICKS);
        for (uint32_t cpu = 0; cpu < G_N_ELEMENTS(guests); cpu++) {
            guests[cpu] ^= happens(&maker, 1.0 / SLICE_TICKS);
            if (happens(&maker, 1.0 / CALL_TICKS))
                functions[cpu] = pick_function(&maker, maker.is_late_phase[guests[cpu]]);
            add_sample(&maker, (struct sample){.time_ns = EXAMPLE_START_NS + tick * TICK_NS,
                                               .cpu = cpu,
                                               .context_id = guests[cpu] + 1,
                                               .location_id = functions[cpu] + 1,
                                               .caller_id = maker.main_frame});
        }
    }
    assert_true(writer_finish(maker.writer, &(struct progress){}, nullptr));
    writer_free(maker.writer);
}

/* The result lasts until the next call. */
static struct json_object *diff(const char *arguments)
{
    static struct json_object *last;
    g_autofree char *command = g_strconcat("domprof diff --format json ", arguments, nullptr);

    json_object_put(last);
    last = parse_json(program_output(command));
    return last;
}

static double number(struct json_object *object, const char *name)
{
    assert_non_null(json_object_object_get(object, name));
    return json_object_get_double(json_object_object_get(object, name));
}

static struct json_object *row_at(struct json_object *page, size_t place)
{
    return json_object_array_get_idx(json_object_object_get(page, "rows"), place);
}

static bool leads_with(struct json_object *page, const char *sym, const char *status)
{
    g_autofree char *wanted = g_strdup_printf("\"%s\" \"%s\" true", sym, status);
    struct json_object *row = row_at(page, 0);
    g_autofree char *found = g_strjoin(" ", member_json(row, "sym"), member_json(row, "status"),
                                       member_json(row, "significant"), nullptr);

    return g_str_equal(wanted, found);
}

static void assert_mostly_quiet(struct run old, struct run new, const char *const *arguments)
{
    unsigned alarms[4] = {};

    for (uint32_t i = 0; i < TRIES; i++) {
        old.seed = 2 * i + 1;
        new.seed = 2 * i + 2;
        write_run("old", old);
        write_run("new", new);
        for (size_t n = 0; arguments[n]; n++) {
            struct json_object *page = diff(arguments[n]);

            assert_true(number(page, "compared") >= 2);
            alarms[n] += number(page, "significant") > 0;
        }
    }
    for (size_t n = 0; arguments[n]; n++)
        assert_in_range(alarms[n], 0, 1);
}

static void one_workload_twice_shows_no_change(void **)
{
    assert_mostly_quiet((struct run){.ticks = 5000}, (struct run){.ticks = 5000},
                        (const char *[]){"old new", "old new -s domain", "old new --children",
                                         "old new --measure total", nullptr});
}

static void nor_does_a_shorter_or_throttled_recording(void **)
{
    const char *const arguments[] = {"old new", "new old --measure rate", nullptr};

    assert_mostly_quiet((struct run){.ticks = 8000}, (struct run){.ticks = 300}, arguments);
    assert_mostly_quiet((struct run){.ticks = 2000},
                        (struct run){.ticks = 2000, .is_throttled = true}, arguments);
}

static void nor_do_ibs_metrics(void **)
{
    const struct run run = {.ticks = 2000, .is_ibs = true};

    assert_mostly_quiet(run, run,
                        (const char *[]){"old new --ibs op", "old new --by lat_p50",
                                         "old new --by ld_l1_dc_miss_rate", "old new --by lat_mean",
                                         nullptr});
}

static void a_function_made_a_fifth_slower_comes_first(void **)
{
    for (uint32_t i = 0; i < TRIES; i++) {
        write_run("old", (struct run){.seed = 2 * i + 1});
        write_run("new", (struct run){.seed = 2 * i + 2, .slowdown = 0.2});
        assert_true(leads_with(diff("old new -s sym"), "f0", "up"));
    }
    assert_true(leads_with(diff("old new"), "f0", "up"));
    assert_true(leads_with(diff("old new -s sym --children"), "f0", "up"));
    assert_true(leads_with(diff("new old -s sym"), "f0", "down"));
}

static void values_are_those_of_report(void **)
{
    write_run("old", (struct run){.seed = 1, .ticks = 2000, .is_throttled = true});
    write_run("new", (struct run){.seed = 2, .ticks = 4000, .idle_share = 0.2});
    assert_string_equal(
        program_output(
            "domprof report -s sym --children --format csv old 2>log | cut -d, -f1,3 | sed 1d | "
            "sort >shares; domprof diff -s sym --children --format csv old new 2>log | "
            "grep -v ^new, | cut -d, -f3,4 | sed 1d | sort | diff - shares && wc -l <shares"),
        "61\n");

    struct json_object *row = row_at(diff("old new -s comm --measure total"), 0);

    assert_float_equal(number(row, "old"), 8000, 1e-3);
    assert_float_equal(number(row, "new"), 16000, 1e-3);
    assert_float_equal(number(row, "relative"), 100, 1e-3);
    assert_float_equal(number(row_at(diff("old new -s comm --measure rate"), 0), "new"), 4000, 2);
    row = row_at(diff("new -s comm --measure total --old-time 0,1 --new-time 1,"), 0);
    assert_int_equal(number(row, "old_samples"), 4000);
    assert_int_equal(number(row, "new_samples"), 12000);
}

static void rows_match_across_boots_and_folders(void **)
{
    write_run("old", (struct run){.seed = 1, .program = "/builds/1/app"});
    write_run("new", (struct run){.seed = 2, .program = "/builds/2/app", .extra_weight = 0.3});
    assert_true(leads_with(diff("old new -s dso,sym"), "f60", "new"));
    assert_true(leads_with(diff("new old -s dso,sym"), "f60", "vanished"));
    assert_string_equal(
        program_output("domprof diff old new -s domain,comm,ip --format csv 2>log | "
                       "grep -E '^(new|vanished),' | cut -d, -f1-6 | sort"),
        "new,true,'=1+1\\x1b[2J,app,/builds/2/app,f60+0x0\n"
        "new,true,web,app,/builds/2/app,f60+0x0\n");
    assert_contains(program_output("domprof diff old new -s sym --limit 1"), "* new   f60\n");
    assert_true(leads_with(diff("old new -s sym --sym f0,f60"), "f60", "new"));
    program_refuses("domprof diff old new --sym f0,f61", 1, "has no sym 'f61'");

    struct json_object *page = diff("old new -s sym --threshold 5");

    assert_null(row_at(page, 1));
    assert_int_equal(number(page, "below_threshold"), FUNCTIONS);
}

static void ibs_metrics_show_their_change(void **)
{
    struct run run = {.seed = 1, .ticks = 5000, .is_ibs = true};

    write_run("old", run);
    run.seed++;
    run.miss_rate = 0.4;
    run.more_cycles = 100;
    write_run("new", run);
    assert_true(leads_with(diff("old new -s sym --ibs op"), "f1", "up"));
    assert_true(leads_with(diff("old new -s sym --ibs mem"), "f1", "up"));
    assert_true(leads_with(diff("old new -s sym --by dc_miss"), "f1", "up"));
    assert_true(leads_with(diff("old new -s sym --by lat_256_511"), "f1", "up"));

    struct json_object *row = row_at(diff("old new -s sym --by ld_l1_dc_miss_rate"), 0);

    assert_true(number(row, "low") > 20 && number(row, "low") < 30 && number(row, "high") > 30);
    row = row_at(diff("old new -s sym --by lat_p50 --metrics lat_max"), 0);
    assert_true(number(row, "low") > 50 && number(row, "low") < 100 && number(row, "high") > 100);
    assert_in_range(number(row, "old_lat_max"), 290, 299);
    assert_in_range(number(row, "new_lat_max"), 390, 399);
    program_refuses("domprof diff old new --by lat_p50 --measure total", 2, "counts and sums");
}

static void assert_gate(const char *arguments, int status, const char *message)
{
    g_autofree char *command = g_strconcat("domprof diff -s mode,sym ", arguments, nullptr);
    const struct outcome *outcome = program_run(command);

    assert_contains(outcome->err, message);
    assert_int_equal(outcome->status, status);
}

static void the_gate_opens_only_on_evidence(void **)
{
    write_run("old", (struct run){.seed = 1});
    write_run("same", (struct run){.seed = 2});
    write_run("slow", (struct run){.seed = 3, .slowdown = 0.2});
    write_run("idle", (struct run){.seed = 4, .idle_share = 0.5});
    write_run("tiny", (struct run){.seed = 5, .ticks = 2});
    write_run("brief", (struct run){.seed = 6, .ticks = 50, .slowdown = 0.5});
    example_finish(example_create("empty"));
    program_output("head -c -10 same >cut; cp same bad; printf garbage >>bad");

    assert_gate("old same --fail-above 0", 0, "");
    assert_gate("old slow --fail-above 10", 1, "rose by more than 10%, first of all user f0");
    assert_gate("old slow --fail-above 30%", 0, "");
    assert_gate("old slow --fail-above 10 --threshold 10", 0, "");
    assert_gate("old idle --fail-above 10", 0, "");
    assert_gate("old brief --fail-above 10", 0, "but that may be noise");
    assert_gate("old cut", 0, "warning: cut is cut short");
    assert_gate("old cut --fail-above 10", 1, "needs whole recordings");
    assert_gate("bad old --fail-above 10", 1, "is damaged");
    assert_gate("old empty --fail-above 10", 1, "empty has no samples");
    assert_gate("old tiny --fail-above 10", 1, "too few samples");
    assert_gate("old same --fail-above nan", 2, "takes a percent");
    assert_gate("old", 2, "name two recordings");
    assert_gate("old same --format html", 2, "with -o");
    assert_gate("old slow --format html -o page.html --fail-above 10", 1, "f0");
    program_output("grep -qi '<!doctype html' page.html");
}

/* From the tables of Student's t with 30 degrees of freedom, at 0.995 and 0.9995. */
static void intervals_widen_with_the_rows(void **)
{
    assert_float_equal(statistics_critical_value(1), 2.750, 1e-3);
    assert_float_equal(statistics_critical_value(10), 3.646, 1e-3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(one_workload_twice_shows_no_change),
        scratch_test(nor_does_a_shorter_or_throttled_recording),
        scratch_test(nor_do_ibs_metrics),
        scratch_test(a_function_made_a_fifth_slower_comes_first),
        scratch_test(values_are_those_of_report),
        scratch_test(rows_match_across_boots_and_folders),
        scratch_test(ibs_metrics_show_their_change),
        scratch_test(the_gate_opens_only_on_evidence),
        cmocka_unit_test(intervals_widen_with_the_rows),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
