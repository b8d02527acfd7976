/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tests/support/program.h"

#include "decode/recording/recording.h"
#include "tests/support/example-recording.h"

static void json_has_every_sample_in_time_order(void **)
{
    g_auto(GStrv) lines = g_strsplit(program_output("domprof script --format json"), "\n", -1);

    assert_int_equal(g_strv_length(lines), EXAMPLE_SAMPLES + 1);
    for (uint32_t i = 0; i < EXAMPLE_SAMPLES; i++) {
        struct json_object *line = parse_json(lines[i]);

        assert_int_equal(json_object_get_int64(json_object_object_get(line, "time_ns")),
                         i * EXAMPLE_STEP_NS);
        assert_string_equal(json_object_get_string(json_object_object_get(line, "event")),
                            example.events[example_sample(i).event_index].name);
        assert_true(json_object_array_length(json_object_object_get(line, "stack")) > 0);
        json_object_put(line);
    }
}

static void json_has_the_keys_and_the_stack(void **)
{
    assert_string_equal(
        program_output("domprof script --format json --time 0.61,0.62"),
        "{\"time_ns\":610000000,\"event\":\"timer\",\"period\":1000000,\"cpu\":1,"
        "\"domain\":\"web\",\"domid\":1,\"uuid\":\"01000000-0000-0000-0000-000000000000\","
        "\"vcpu\":0,\"pid\":10,\"tid\":11,\"comm\":\"nginx\",\"cgroup\":\"/system.slice\","
        "\"root\":\"[unknown]\",\"reason\":\"hypercall\",\"ip\":\"0xffff82d040200058\","
        "\"mode\":\"xen\",\"dso\":\"[xen]\",\"sym\":\"do_mmu\",\"srcline\":\"[unknown]\","
        "\"stack\":[{\"mode\":\"xen\",\"dso\":\"[xen]\",\"sym\":\"do_mmu\"},"
        "{\"mode\":\"kernel\",\"dso\":\"[kernel]\",\"sym\":\"sys_read\"},"
        "{\"mode\":\"user\",\"dso\":\"/usr/sbin/nginx\",\"sym\":\"main\"}]}\n");
}

static void text_has_a_line_for_each_frame(void **)
{
    assert_string_equal(
        program_output("domprof script --time 0.69,0.71"),
        "   0.690000000 timer [001] web/0 nginx 10/11 reason=hypercall xen 0xffff82d040200058 "
        "do_mmu+0x8 ([xen])\n"
        "\tkernel 0xffffffff81000310 sys_read+0x10 ([kernel])\n"
        "\tuser 0x401010 main+0x10 (nginx)\n"
        "   0.700000000 timer [002] db/0 postgres 20/20 kernel 0xffffffff81000404 copy+0x4 "
        "([kernel])\n");
    assert_contains(program_output("domprof script --domain 9"), " root=0x1a2000 user ");
}

static void event_and_filters_choose_samples(void **)
{
    assert_int_equal(count_lines(program_output("domprof script --format json -e ibs_fetch")), 2);
    assert_int_equal(count_lines(program_output("domprof script --format json --domain db")), 19);
    program_refuses("domprof script --format csv", 2, "text or json");
}

static void deep_stack_and_early_sample_are_printed(void **)
{
    struct writer *writer = example_create(RECORDING_DEFAULT_PATH);
    struct sample sample = {.time_ns = EXAMPLE_START_NS - 5};

    for (uint32_t i = 0; i < 2 * RECORDING_MAX_CALLERS; i++)
        sample.caller_id = writer_add_frame(writer, &(struct frame){.caller_id = sample.caller_id});
    writer_add_sample(writer, &sample);
    example_finish(writer);
    assert_int_equal(count_lines(program_output("domprof script")), 1 + RECORDING_MAX_CALLERS);
    assert_contains(program_output("domprof script --format json"), "{\"time_ns\":-5,");
}

/* More text than `script` keeps ready, and than a pipe holds. */
static void long_output_is_whole_or_ends_quietly(void **)
{
    struct writer *writer = example_create(RECORDING_DEFAULT_PATH);
    g_autofree char *name = g_strnfill(60000, 'x');
    const struct location location = {
        .symbol_id = writer_add_symbol(writer, &(struct symbol){.name = name}),
    };

    for (int i = 0; i < 700; i++)
        writer_add_sample(writer, &(struct sample){
                                      .time_ns = EXAMPLE_START_NS,
                                      .location_id = writer_add_location(writer, &location),
                                  });
    example_finish(writer);
    assert_string_equal(program_output("domprof script | uniq -c | cut -c 1-7"), "    700\n");
    assert_string_equal(
        program_output("(domprof script; echo $? >status) | head -c 1 >first; cat status"), "0\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(json_has_every_sample_in_time_order),
        scratch_test(json_has_the_keys_and_the_stack),
        scratch_test(text_has_a_line_for_each_frame),
        scratch_test(event_and_filters_choose_samples),
        scratch_test(deep_stack_and_early_sample_are_printed),
        scratch_test(long_output_is_whole_or_ends_quietly),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
