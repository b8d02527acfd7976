/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The example's samples are listed in example-recording.h. Their periods add up to 110. */
#include "tests/support/program.h"

#include "tests/support/example-recording.h"

static void assert_csv(const char *arguments, const char *expected)
{
    g_autofree char *command = g_strconcat("domprof report --format csv ", arguments, nullptr);
    const struct outcome *outcome = program_run(command);

    assert_true(g_str_has_prefix(outcome->err, "# Host:"));
    assert_string_equal(outcome->out, expected);
    assert_int_equal(outcome->status, 0);
}

static void assert_passing(const char *filters, int expected)
{
    g_autofree char *command = g_strconcat("domprof report --format json ", filters, nullptr);
    struct json_object *report = parse_json(program_output(command));

    assert_int_equal(json_object_get_int(json_object_object_get(report, "samples")), expected);
    assert_string_equal(member_json(report, "delivered"), "100");
    json_object_put(report);
}

static void text_opens_with_the_account_and_the_cost(void **)
{
    assert_string_equal(
        program_output("domprof report -s mode,domain --mode xen"),
        "# Host:     xen1, Xen 4.17.7, 4 CPUs\n"
        "# Duration: 2.00 s from 2023-11-14 22:13:20 UTC\n"
        "# Event:    timer at 1000 Hz; -e also takes ibs_op, ibs_fetch\n"
        "# Samples:  110 taken, 100 delivered, 7 lost (6.36%), 3 skipped by --domain\n"
        "# Cost:     sampler 0.100% of CPU time (69565 ns a sample), agent 0.200% (139130 ns a "
        "sample)\n"
        "# Filters:  15 samples pass, and make up 100% below\n"
        "\n"
        "percent  samples  mode  domain\n"
        " 66.67%       10  xen   web\n"
        " 33.33%        5  xen   db\n");
}

static void rows_group_by_value_and_weigh_by_period(void **)
{
    assert_csv("-s domain", "domain,samples,percent\n"
                            "web,70,63.636364\n"
                            "db,15,22.727273\n"
                            "idle,8,7.272727\n" EXAMPLE_UNNAMED_DOMAIN ",5,4.545455\n"
                            "[unknown],2,1.818182\n");
    assert_csv("--sort domid,Symbol -s domid --domain web --limit 2",
               "domid,sym,samples,percent\n1,parse,40,57.142857\n7,copy,20,28.571429\n");
    assert_csv("-e ibs_op -s cpu,comm",
               "cpu,comm,samples,percent\n0,postgres,1,50.000000\n1,postgres,1,50.000000\n");
}

static void json_has_every_key_with_its_type(void **)
{
    struct json_object *report = parse_json(program_output(
        "domprof report --format json --domid 7,9 -s domain,domid,uuid,vcpu,mode,pid,"
        "tid,comm,cgroup,dso,sym,srcline,reason,ip,root 2>/dev/null"));

    assert_string_equal(
        member_json(report, "rows"),
        "[{\"domain\":\"web\",\"domid\":7,\"uuid\":\"01000000-0000-0000-0000-000000000000\","
        "\"vcpu\":1,\"mode\":\"kernel\",\"pid\":12,\"tid\":12,\"comm\":\"nginx\","
        "\"cgroup\":\"[unknown]\",\"dso\":\"[kernel]\",\"sym\":\"copy\",\"srcline\":\"[unknown]\","
        "\"reason\":\"[unknown]\",\"ip\":\"0xffffffff81000404\",\"root\":\"[unknown]\","
        "\"samples\":20,\"percent\":80.000000},"
        "{\"domain\":\"" EXAMPLE_UNNAMED_DOMAIN "\",\"domid\":9,\"uuid\":\"" EXAMPLE_UNNAMED_DOMAIN
        "\",\"vcpu\":0,\"mode\":\"user\",\"pid\":\"[unknown]\",\"tid\":\"[unknown]\","
        "\"comm\":\"[unknown]\",\"cgroup\":\"[unknown]\",\"dso\":\"[unknown]\","
        "\"sym\":\"[unknown]\",\"srcline\":\"[unknown]\",\"reason\":\"[unknown]\","
        "\"ip\":\"0xffffffffffffffff\",\"root\":\"0x1a2000\",\"samples\":5,\"percent\":20.000000}"
        "]");
    json_object_put(report);
}

static void json_accounts_for_each_cpu(void **)
{
    struct json_object *report = parse_json(program_output("domprof report --format json"));

    assert_string_equal(member_json(report, "event"), "\"timer\"");
    assert_string_equal(member_json(report, "samples"), "100");
    assert_string_equal(member_json(report, "lost"), "7");
    assert_string_equal(member_json(report, "taken"), "110");
    assert_string_equal(member_json(report, "complete"), "true");
    assert_string_equal(member_json(json_object_object_get(report, "cost"), "sampler"),
                        "{\"ns\":8000000,\"percent\":0.100000,\"ns_per_sample\":69565.2}");
    assert_string_equal(member_json(report, "cpus"),
                        "[{\"cpu\":0,\"taken\":25,\"delivered\":25,\"lost\":0,\"skipped\":0},"
                        "{\"cpu\":1,\"taken\":32,\"delivered\":25,\"lost\":7,\"skipped\":0},"
                        "{\"cpu\":2,\"taken\":28,\"delivered\":25,\"lost\":0,\"skipped\":3},"
                        "{\"cpu\":3,\"taken\":25,\"delivered\":25,\"lost\":0,\"skipped\":0}]");
    json_object_put(report);
}

static void children_count_a_sample_once_for_each_caller(void **)
{
    assert_csv("--children -s sym --domain web", "sym,samples,percent,self_samples,self_percent\n"
                                                 "main,70,100.000000,0,0.000000\n"
                                                 "parse,40,57.142857,40,57.142857\n"
                                                 "sys_read,30,42.857143,0,0.000000\n"
                                                 "copy,20,28.571429,20,28.571429\n"
                                                 "do_mmu,10,14.285714,10,14.285714\n");
    assert_csv("--children -s comm --domain db", "comm,samples,percent,self_samples,self_percent\n"
                                                 "postgres,15,100.000000,15,100.000000\n");
    assert_contains(program_output("domprof report --children -s domain,sym --mode xen"),
                    "children     self  samples  domain  sym\n"
                    "  66.67%   66.67%       10  web     do_mmu\n"
                    "  66.67%    0.00%       10  web     sys_read\n");
}

static void filters_choose_samples(void **)
{
    assert_passing("--domain web,db --mode kernel", 30);
    assert_passing("--domain 'web, idle' --domain db", 93);
    assert_passing("--domain 7", 20);
    assert_passing("--domain ABCDEF00-0000-0000-0000-000000000009,2", 20);
    assert_passing("--domain web --pid 10", 50);
    assert_passing("--tid 11-12 --vcpu 1", 20);
    assert_passing("-C 0,2-3", 75);
    assert_passing("--comms postgres --symbols copy --stdio", 10);
    assert_passing("--comm '[unknown]'", 15);
    assert_passing("--pid '[unknown]' --mode IDLE", 8);
    assert_passing("--dso nginx", 40);
    assert_passing("--dsos '/usr/sbin/nginx,[xen]'", 63);
    assert_passing("--cgroup /system.slice --reason hypercall", 10);
    assert_passing("--ip 402020,0xFFFFFFFF81000404", 70);
    assert_passing("--root 0x1a2000", 5);
    assert_passing("--domain db --mode user", 0);
}

static void spans_of_time_do_not_overlap(void **)
{
    assert_passing("--time ,0.3", 30);
    assert_passing("--time 0.3,0.75", 45);
    assert_passing("--time 0.75,", 25);
    assert_passing("--time 0.75,100 --domain db", 10);
    assert_passing("--time ,", 100);
}

static void mistakes_list_what_there_is(void **)
{
    program_refuses("domprof report -s domain,task", 2, "'task' is not a key; the keys are cpu");
    program_refuses("domprof report -s ''", 2, "is not a key");
    program_refuses("domprof report -e cycles", 1, "it has timer, ibs_op, ibs_fetch");
    program_refuses("domprof report --domain web,mail", 1, "no domain 'mail'; it has web, db, ");
    program_refuses("domprof report --sym read", 1, "it has sys_read, main");
    program_refuses("domprof report --mode guest", 1, "user, kernel, xen, idle");
    program_refuses("domprof report --pid nginx", 1, "it has 10, 12, 20");
    program_refuses("domprof report -C 4", 1, "it has 0, 1, 2, 3");
    program_refuses("domprof report --comm ''", 1, "no comm ''");
    program_refuses("domprof report --time 3,", 1, "lasts 2.000 s");
    program_refuses("domprof report --time 1", 2, "FROM,TO");
    program_refuses("domprof report --time nan,1", 2, "FROM,TO");
    program_refuses("domprof report --time 2,1", 2, "later than");
}

static void write_tasks(const char *const *names)
{
    struct writer *writer = example_create(RECORDING_DEFAULT_PATH);

    for (; *names; names++) {
        const struct context context = {
            .task_id = writer_add_task(writer, &(struct task){.comm = *names}),
        };

        writer_add_sample(writer,
                          &(struct sample){.time_ns = EXAMPLE_START_NS,
                                           .context_id = writer_add_context(writer, &context)});
    }
    example_finish(writer);
}

static void hostile_names_stay_text(void **)
{
    /* An escape sequence; invalid UTF-8; the one-character CSI; a zero-width space. */
    write_tasks((const char *[]){"=1+1", " @x", "a,\"b\"", "\033[2J\n", "\xff\xc3",
                                 "\xc2\x9b\xe2\x80\x8b", "</script>\\", "日本", nullptr});
    assert_csv("-s comm", "comm,samples,percent\n'=1+1,1,12.500000\n' @x,1,12.500000\n"
                          "\"a,\"\"b\"\"\",1,12.500000\n\\x1b[2J\\x0a,1,12.500000\n"
                          "\\xff\\xc3,1,12.500000\n\\xc2\\x9b\\xe2\\x80\\x8b,1,12.500000\n"
                          "</script>\\,1,12.500000\n日本,1,12.500000\n");
    assert_contains(program_output("domprof report -s comm,cpu"), "  \\x1b[2J\\x0a           0\n");
    assert_contains(program_output("domprof report -s comm,cpu"), "  日本                  0\n");
    assert_contains(program_output("domprof script"), " \\x1b[2J\\x0a ");
    assert_int_equal(count_lines(program_output("domprof script --format json")), 8);
    assert_int_equal(count_lines(program_output("domprof script --comm 'a,\"b\"'")), 1);
    program_refuses("domprof report --comm none", 1, "\\x1b[2J\\x0a");

    struct json_object *report = parse_json(program_output("domprof report -s comm --format json"));
    const char *expected[] = {"=1+1", " @x", "a,\"b\"", "\033[2J\n", "\\xff\\xc3"};

    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        struct json_object *row =
            json_object_array_get_idx(json_object_object_get(report, "rows"), i);

        assert_string_equal(json_object_get_string(json_object_object_get(row, "comm")),
                            expected[i]);
    }
    json_object_put(report);
}

static void long_name_widens_only_its_own_row(void **)
{
    g_autofree char *name = g_strnfill(300, 'x');

    write_tasks((const char *[]){"short", name, nullptr});

    g_auto(GStrv) lines = g_strsplit(program_output("domprof report"), "\n", -1);

    assert_int_equal(g_strv_length(lines), 10);
    for (char **line = lines; *line; line++)
        assert_true(strlen(*line) <= 100 || strstr(*line, name));
    assert_contains(lines[8], name);
}

static void recording_without_samples_has_no_rows(void **)
{
    write_tasks((const char *[]){nullptr});
    assert_contains(program_output("domprof report --children --mode xen"), " 0 delivered");
    assert_contains(program_output("domprof report --format json"), "\"rows\":[\n]}");
    assert_string_equal(program_output("domprof script"), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(text_opens_with_the_account_and_the_cost),
        scratch_test(rows_group_by_value_and_weigh_by_period),
        scratch_test(json_has_every_key_with_its_type),
        scratch_test(json_accounts_for_each_cpu),
        scratch_test(children_count_a_sample_once_for_each_caller),
        scratch_test(filters_choose_samples),
        scratch_test(spans_of_time_do_not_overlap),
        scratch_test(mistakes_list_what_there_is),
        scratch_test(hostile_names_stay_text),
        scratch_test(long_name_widens_only_its_own_row),
        scratch_test(recording_without_samples_has_no_rows),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
