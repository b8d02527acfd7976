/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/self-test.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/record.h"
#include "agent/workloads.h"
#include "decode/report/contention.h"
#include "decode/report/view.h"

/* What is left of a recording after the filter for the workload's own samples. */
struct evidence {
    struct recording *recording;
    const struct filter *filter;
    struct workload workload;
    GString *finding;
};

struct check {
    const char *title;
    const char *events;
    const char *seconds;
    enum workload_kind workload;
    enum view_kind view;
    bool (*judge)(const struct check *check, const struct evidence *evidence, GError **error);
    const char *metric;   /* To order by. */
    uint32_t slack_bytes; /* How far from the culprit a sample may land. */
};

static bool is_culprit(const struct check *check, const struct evidence *evidence, uint64_t va)
{
    const struct workload *workload = &evidence->workload;

    if (va + check->slack_bytes >= workload->start_va && va < workload->end_va + check->slack_bytes)
        return true;
    g_string_append_printf(evidence->finding, "; but at %#" PRIx64 ", not %#" PRIxPTR, va,
                           workload->start_va);
    return false;
}

static bool judge_first_row(const struct check *check, const struct evidence *evidence,
                            GError **error)
{
    struct view_request request = {.kind = check->view,
                                   .filter = evidence->filter,
                                   .by = check->metric,
                                   .format = OUTPUT_JSON};
    g_autoptr(View) view = nullptr;

    key_list_append(&request.keys, KEY_IP);
    view = view_build(evidence->recording, &request, error);
    if (!view)
        return false;
    if (view->table->row_count == 0)
        return failure(error, "no samples");

    const uint32_t row = view->table->order[0];

    g_string_append_printf(evidence->finding, "the first row has %.0f samples, %.1f%%",
                           view_metric(view, row, "samples"), view_metric(view, row, "percent"));
    if (check->metric)
        g_string_append_printf(evidence->finding, " of %s", check->metric);
    if (check->view != VIEW_REPORT && !isnan(view_metric(view, row, "lat_p50")))
        g_string_append_printf(evidence->finding, ", median latency %.0f cycles",
                               view_metric(view, row, "lat_p50"));
    return is_culprit(check, evidence, table_value(view->table, row, KEY_IP).number);
}

static bool judge_first_line(const struct check *check, const struct evidence *evidence,
                             GError **error)
{
    g_autoptr(Contention) contention =
        contention_build(evidence->recording, 0, evidence->filter, nullptr);
    const struct contended_line *line = (const struct contended_line *)contention->lines->data;

    if (contention->lines->len == 0)
        return failure(error, "no contended line; are dom0's first and last vCPU on one core?");

    const uint32_t row = g_array_index(contention->accesses, uint32_t, line->first_access);

    g_string_append_printf(evidence->finding, "the first line has %" PRIu64 " transfers, %s",
                           line->sums[CONTENTION_TRANSFERS],
                           line->sharing == SHARING_FALSE ? "falsely shared"
                                                          : "NOT falsely shared");
    return is_culprit(check, evidence, table_value(contention->table, row, KEY_DADDR).number) &&
           line->sharing == SHARING_FALSE;
}

/* An interrupt without IBS lands somewhere in the loop. */
#define LOOP_BYTES 16

static const struct check checks[] = {
    {"timer", "timer", "3", WORKLOAD_BRANCH, VIEW_REPORT, judge_first_row, nullptr, LOOP_BYTES},
    {"counters", "cycles,instructions", "3", WORKLOAD_BRANCH, VIEW_REPORT, judge_first_row, nullptr,
     LOOP_BYTES},
    {"pointer chase", "ibs_op", "6", WORKLOAD_CHASE, VIEW_IBS_OP, judge_first_row, "lost_cycles",
     0},
    {"random branch", "ibs_op/cnt_ctl/", "6", WORKLOAD_BRANCH, VIEW_IBS_OP, judge_first_row,
     "br_misp", 0},
    {"code thrasher", "ibs_fetch", "6", WORKLOAD_ICACHE, VIEW_IBS_FETCH, judge_first_row, "latency",
     0},
    {"false sharing", "ibs_op/cnt_ctl/", "6", WORKLOAD_SHARING, VIEW_IBS_OP, judge_first_line,
     nullptr, 0},
};

static bool examine(const struct check *check, const char *path, struct evidence *evidence,
                    GError **error)
{
    g_autoptr(Recording) recording = recording_open(path, false, error);
    g_auto(GStrv) comms = g_strsplit(evidence->workload.name, ",", -1);
    g_auto(GStrv) modes = g_strsplit("user", ",", -1);
    const struct filter_request request = {.lists = {[KEY_COMM] = comms, [KEY_MODE] = modes},
                                           .span_ns = UINT64_MAX};
    struct filter filter;
    bool ok;

    if (!recording)
        return false;
    evidence->recording = recording;
    evidence->filter = &filter;
    ok = filter_init(&filter, recording, &request, error) && check->judge(check, evidence, error);
    evidence->filter = nullptr;
    filter_clear(&filter);
    return ok;
}

enum verdict {
    PASSED,
    FAILED,
    SKIPPED
};

static enum verdict run_check(const struct check *check, const struct processor *processor,
                              const char *path, struct ending *ending, GString *finding)
{
    const char *argv[] = {"record",       "-q",         "--domain", "0",  "--duration",
                          check->seconds, "--max-cost", "25",       "-e", check->events,
                          "-o",           path,         nullptr};
    struct evidence evidence = {.finding = finding};
    struct record_options options = {};
    g_autoptr(GError) error = nullptr;
    enum verdict verdict = SKIPPED;

    if (check->workload == WORKLOAD_SHARING && g_get_num_processors() < 2) {
        g_string_append(finding, "dom0 has one vCPU");
    } else if (record_options_parse(&options, G_N_ELEMENTS(argv) - 1, argv, &error) &&
               events_check(&options.events, processor, &error)) {
        evidence.workload = workload_start(check->workload);
        const bool recorded = record_take(&options, ending, &error);

        workload_stop();
        verdict = recorded && examine(check, path, &evidence, &error) ? PASSED : FAILED;
        unlink(path);
    }
    if (error)
        g_string_append(finding, error->message);
    record_options_clear(&options);
    return verdict;
}

bool self_test(const struct processor *processor, GError **error)
{
    static const char *const words[] = {"passed", "FAILED", "skipped"};
    g_autofree char *folder = g_build_filename(g_get_tmp_dir(), "domprof-XXXXXX", nullptr);
    g_autofree char *path = nullptr;
    unsigned int counts[G_N_ELEMENTS(words)] = {};
    struct ending ending;

    if (!ending_init(&ending, (char *[]){nullptr}, error))
        return false;
    if (!g_mkdtemp(folder))
        return failure(error, "cannot make a folder in %s: %s; set TMPDIR", g_get_tmp_dir(),
                       g_strerror(errno));
    path = g_build_filename(folder, "self-test.data", nullptr);

    for (size_t i = 0; i < G_N_ELEMENTS(checks) && !ending.signalled; i++) {
        g_autoptr(GString) finding = g_string_new(nullptr);

        fflush(stdout);
        const enum verdict verdict = run_check(&checks[i], processor, path, &ending, finding);

        if (!ending.signalled)
            printf("%-8s%s: %s\n", words[verdict], checks[i].title, finding->str);
        counts[verdict]++;
    }
    rmdir(folder);

    if (ending.signalled)
        return failure(error, "the self-test was interrupted");
    printf("\nSelf-test: %u passed; %u failed; %u skipped\n", counts[PASSED], counts[FAILED],
           counts[SKIPPED]);
    return counts[FAILED] == 0 ||
           failure(error, "the self-test failed; please report it with all of this output");
}
