/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Many files read as one recording, spans on the wall clock, and the time that domains waited. */
#include "tests/support/program.h"

#include "decode/recording/merge.h"
#include "tests/support/example-recording.h"

#include <unistd.h>

#define SECOND_NS 1000000000ULL
#define NOON_UNIX 1772366400 /* 2026-03-01 12:00 UTC */

#define MISSED_LOAD 0x01160081ULL

/* A minute of one host, with a sample each second: 45 in web's parse, then 15 in db's copy. */
struct minute {
    const char *host;
    int64_t number; /* From noon. */
    bool is_growing;
    uint32_t cpu_count, node, family;
    uint64_t period;
    const char *ibs_options; /* With these, there is an IBS sample too. */
    uint32_t spare_frames;
};

/* Odd minutes define everything in another order, and so with other ids. */
static void define(struct writer *writer, const struct minute *minute, uint32_t ids[2])
{
    for (uint32_t n = 0; n < 2; n++) {
        const uint32_t i = (n + minute->number) % 2;
        const uint32_t domain = writer_add_domain(writer, &example.domains[i]);
        const uint32_t symbol =
            writer_add_symbol(writer, &(struct symbol){i ? "copy" : "parse", 0});

        ids[i] = writer_add_context(writer, &(struct context){.domain_id = domain});
        writer_add_location(writer, &(struct location){.ip = i, .symbol_id = symbol});
        writer_add_frame(writer, &(struct frame){ids[i], ID_UNKNOWN});
    }
    for (uint32_t i = 0; i < minute->spare_frames; i++)
        writer_add_frame(writer, &(struct frame){ids[0], ids[0]});
}

static void write_minute(const char *prefix, struct minute minute)
{
    static const uint32_t cpu_nodes[8];
    const struct memory_range memory = {0, 1ULL << 32, minute.node};
    const int64_t start_unix = NOON_UNIX + 60 * minute.number;
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc(start_unix);
    g_autofree char *suffix = g_date_time_format(date, ".%Y%m%dT%H%M%S.000Z");
    g_autofree char *path = g_strconcat(prefix, suffix, nullptr);
    const struct host host = {
        minute.host ? minute.host : "xen1",
        "4.17",
        {"AuthenticAMD", minute.family ? minute.family : 0x19, 0x11, 1, 0xbff},
        minute.cpu_count ? minute.cpu_count : 2,
        cpu_nodes,
        EXAMPLE_START_NS * (minute.number % 7 + 1), /* As after a reboot. */
        start_unix * SECOND_NS,
        1,
        &memory,
    };
    const struct event events[] = {
        {"ibs_op", EVENT_IBS_OP, 1000, minute.ibs_options},
        {"timer", EVENT_TIMER, minute.period ? minute.period : SECOND_NS, nullptr},
    };
    const uint32_t timer = minute.ibs_options != nullptr;
    g_autoptr(RecordingWriter) writer =
        writer_create(path, &host, &events[!timer], 1 + timer, nullptr);
    const struct tally tally = {.event_index = timer, .cpu = 1, .taken = 62};
    const struct progress progress = {host.start_ns + 60 * SECOND_NS, 2, 120000000, 0, 1, &tally};
    const uint64_t registers[IBS_OP_REGISTERS] = {
        [IBS_OP_DATA2] = 2, [IBS_OP_DATA3] = MISSED_LOAD, [IBS_OP_DC_PHYSICAL] = 64};
    uint32_t ids[2];

    define(writer, &minute, ids);
    for (uint64_t second = 0; second < 60; second++) {
        const uint32_t id = ids[second >= 45];
        const uint64_t time_ns = host.start_ns + second * SECOND_NS;

        writer_add_sample(
            writer, &(struct sample){time_ns, events[1].period, timer, 1, id, id, ids[0], nullptr});
        writer_add_domain_time(writer, &(struct domain_time){id, time_ns + SECOND_NS, SECOND_NS,
                                                             SECOND_NS / 4 * 3, SECOND_NS / 4});
    }
    if (timer)
        writer_add_sample(writer, &(struct sample){host.start_ns, 1000, 0, NUMBER_UNKNOWN,
                                                   ID_UNKNOWN, ids[0], ID_UNKNOWN, registers});
    writer_add_loss(writer, &(struct loss){host.start_ns, timer, 1, 2});
    assert_true((minute.is_growing ? writer_flush : writer_finish)(writer, &progress, nullptr));
}

static void write_day(uint32_t count)
{
    assert_int_equal(g_mkdir_with_parents("day", 0700), 0);
    for (uint32_t i = 0; i < count; i++)
        write_minute("day/x", (struct minute){.number = i, .is_growing = i + 1 == count});
}

static void assert_rows(const char *arguments, const char *rows)
{
    g_autofree char *command = g_strdup_printf("domprof report --format csv %s >rows 2>log && ! "
                                               "grep ^domprof log && sed 's/,[^,]*$//' rows",
                                               arguments);

    assert_string_equal(program_output(command), rows);
}

static void files_add_up_however_they_are_named(void **)
{
    static const char rows[] = "domain,sym,samples\nweb,parse,135\ndb,copy,45\n";

    write_day(3);
    assert_rows("-s domain,sym day/*", rows);
    assert_rows("-s domain,sym -i day/*", rows);
    assert_rows("-s domain,sym -i day -i day/../day day/*0.000Z day/x.20260301T115900.000Z", rows);
    program_output(
        "cd day; echo notes >README; echo PERFILE2hhhhhhhhhhhhhhhh >perf.data; mkfifo "
        "pipe; mkdir more; touch empty; head -c 20 x.*0200.000Z >new; cp x.*0200.000Z .z");
    assert_rows("-s domain,sym -i day", rows);
    assert_contains(program_output("domprof report day -s sym --children"),
                    "100.00%   75.00%      180  parse\n");

    const char *summary = program_output("domprof report day");

    assert_contains(summary, "180.00 s from 2026-03-01 12:00:00 UTC; 3 files hold 180.00 s\n");
    assert_contains(summary, "186 taken, 180 delivered, 6 lost");
    assert_contains(summary, "sampler 0.100% of CPU time");
    assert_string_equal(program_output("domprof script day --time 119,121"),
                        " 119.000000000 timer [001] db/0 [unknown] [unknown] user 0x1 copy+0x0 "
                        "([unknown])\n\tuser 0x0 parse+0x0 ([unknown])\n"
                        " 120.000000000 timer [001] web/0 [unknown] [unknown] user 0x0 parse+0x0 "
                        "([unknown])\n\tuser 0x0 parse+0x0 ([unknown])\n");
}

static void a_bad_file_is_named_and_the_rest_read(void **)
{
    write_day(4);
    program_output("truncate -s -1 day/x.*0000.000Z");

    const struct outcome *outcome = program_run("domprof report -s mode day");

    assert_int_equal(outcome->status, 0);
    assert_contains(outcome->err, "warning: day/x.20260301T120000.000Z is cut short");
    program_output(
        "printf X | dd of=day/x.20260301T120100.000Z conv=notrunc status=none; "
        "printf X | dd of=day/x.20260301T120200.000Z bs=1 seek=40 conv=notrunc status=none");
    outcome = program_run("domprof report -s mode day missing");
    assert_int_equal(outcome->status, 1);
    assert_contains(outcome->out, "120  user");
    assert_contains(outcome->err, "x.20260301T120100.000Z");
    assert_contains(outcome->err, "x.20260301T120200.000Z: offset 0x10: a chunk is damaged");
    assert_contains(outcome->err, "cannot open missing");
}

static void hosts_keep_their_own_hardware(void **)
{
    write_minute("x1", (struct minute){.ibs_options = "", .period = 3 * SECOND_NS});
    write_minute("x2", (struct minute){"xen2", 1, false, 8, 5, 0x10, 0, "", 0});
    write_minute("x3", (struct minute){"xen2", 2, false, 8, 5, 0x10, 0, "ldlat=128", 0});
    write_minute("x4", (struct minute){.host = "xen2", .number = 3, .cpu_count = 8});
    assert_rows("x?.* -e timer -s cpu --domain db", "host,cpu,samples\nxen1,1,15\nxen2,1,45\n");
    assert_rows("x?.* -e timer -s domain --host xen2", "domain,samples\nweb,135\ndb,45\n");
    assert_rows("x?.* -s cpu,node,mem", "host,cpu,node,mem,samples\n"
                                        "xen1,[unknown],0,peer-cache,1\n"
                                        "xen2,[unknown],5,peer-cache,1\n");
    assert_rows("x?.* -s host -e ibs_op/ldlat=128/", "host,samples\nxen2,1\n");

    const char *text = program_output("domprof report x?.* -e timer");

    assert_contains(text, "# Hosts:    xen1, xen2\n");
    assert_contains(text, "timer at several rates; -e also takes ibs_op, ibs_op/ldlat=128/\n");
    assert_contains(text, " 37.50%       45  xen1  web ");
    assert_contains(text, "  web on xen2\n");
    assert_string_equal(program_output("domprof script x[12].* -e ibs_op --format json | "
                                       "grep -oE 'host\":\"xen.|OpMemWidth'"),
                        "host\":\"xen1\nOpMemWidth\nhost\":\"xen2\n");
    program_refuses("domprof c2c x?.*", 1, "choose one with --host");
    program_output("domprof c2c x?.* --host xen1");
    program_refuses("domprof report x?.* --host xen3", 1, "it has xen1, xen2");
    assert_rows("-s host", "host,samples\nxen1,100\n");
}

static void assert_passing(const char *arguments, unsigned count)
{
    g_autofree char *all = g_strconcat("-s mode ", arguments, nullptr);
    g_autofree char *rows = g_strdup_printf("mode,samples\nuser,%u\n", count);

    assert_rows(all, rows);
}

static void spans_follow_the_wall_clock(void **)
{
    write_day(5);
    g_setenv("TZ", "CET-1", TRUE);
    assert_passing("day --time 2026-03-01T12:01:30Z,2026-03-01T13:03+01:00", 90);
    assert_passing("day --time '2026-03-01 13:04,'", 60);
    assert_passing("day --time ',2026-03-01 12:00:10 UTC'", 10);
    assert_passing("day --time 2026-03-01,2026-03-02", 300);
    assert_passing("day --time 20260301T120100.000Z,", 240);
    assert_passing("day --time 13:01,13:02:05", 65);
    assert_passing("day --time 12:04:30Z,", 30);
    assert_passing("day --time ,14:00", 300);
    assert_passing("day --time 23:00,13:00:07", 7);
    assert_passing("day --time 130,13:03", 50);
    assert_passing("day --time 130,140", 10);
    assert_passing("day/*0200.000Z --time 13:02:10,13:02:30", 20);
    program_refuses("domprof report day --time 14:00,", 1,
                    "it runs from 2026-03-01T13:00:00+01:00 to 2026-03-01T13:05:00+01:00");
    program_refuses("domprof report day/*0200.000Z --time 9:00,9:30", 1, "has nothing in --time");
    program_refuses("domprof report day --time 25:00,", 2, "FROM,TO");
    program_refuses("domprof report day --time -1m,-2m", 2, "later than");

    /* Damage after the head of a file outside the span goes unseen. */
    program_output("for f in day/*0[04]00.000Z; do echo damage >>$f; done");
    assert_passing("day --time 13:01,13:04", 180);
    write_minute("day/x",
                 (struct minute){.number = (g_get_real_time() / 1000000 - NOON_UNIX) / 60 - 5});
    program_output("rm day/*T120400.000Z");
    assert_passing("day --time -10m", 60);
    g_unsetenv("TZ");
}

static void waiting_respects_time_and_domain(void **)
{
    write_day(2);
    assert_contains(program_output("domprof report day"), "#          22.500 s  25.00%  web\n"
                                                          "#           7.500 s  25.00%  db\n");
    assert_contains(program_output("domprof report day --domain db --time 40,50.5 --format json"),
                    "\"waiting\":[\n{\"domain\":\"db\",\"running_ns\":4125000000,"
                    "\"waiting_ns\":1375000000,\"percent\":25.000000}\n],");
    assert_null(strstr(program_output("domprof report"), "Waiting"));
}

static void more_files_than_descriptors_are_read(void **)
{
    write_day(200);
    assert_contains(program_output("ulimit -n 16; domprof report day --time 30,"),
                    "#        2242.500 s  25.00%  web\n");
    assert_string_equal(program_output("ulimit -n 16; domprof script day --format json | wc -l"),
                        "12000\n");
}

/* The maps of these files' ids do not all fit, so the first files are parsed a second time. */
static void equal_definitions_are_held_once(void **)
{
    const char *const paths[] = {"big", nullptr};
    struct wall_span always = {.from.kind = WALL_OPEN};
    const struct merge_request request = {paths, true, 0, UINT64_MAX, &always};
    struct batch batch = {};
    uint32_t samples = 0;

    assert_int_equal(g_mkdir_with_parents("big", 0700), 0);
    for (uint32_t i = 0; i < 11; i++)
        write_minute("big/x", (struct minute){.number = i, .spare_frames = 1000000});

    g_autoptr(Recording) recording = merge_open(&request, nullptr);

    assert_int_equal(recording->locations->len, 1 + 2);
    assert_int_equal(recording->frames->len, 1 + 3);
    assert_int_equal(unlink("big/x.20260301T120100.000Z"), 0);
    for (uint32_t i = 0; i < recording->chunks->len; i++) {
        if (!recording_read(recording, recording_chunk(recording, i), COLUMNS_ALL, &batch))
            continue;
        samples += batch.head.count;
        assert_int_equal(recording_location(recording, batch.columns[COLUMN_LOCATION][59])->ip, 1);
    }
    batch_clear(&batch);
    assert_int_equal(samples, 600);
    assert_null(recording->damage);
    assert_contains(recording->cut, "x.20260301T120100.000Z was removed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(files_add_up_however_they_are_named),
        scratch_test(a_bad_file_is_named_and_the_rest_read),
        scratch_test(hosts_keep_their_own_hardware),
        scratch_test(spans_follow_the_wall_clock),
        scratch_test(waiting_respects_time_and_domain),
        scratch_test(more_files_than_descriptors_are_read),
        scratch_test(equal_definitions_are_held_once),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
