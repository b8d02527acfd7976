/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `domprof doctor`: what this host can do, and what it lacks. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/commands.h"
#include "agent/control.h"
#include "agent/events.h"
#include "agent/livepatch.h"
#include "agent/lock.h"
#include "agent/sampler.h"
#include "agent/self-test.h"
#include "decode/base/text.h"
#include "decode/cli/command.h"

G_GNUC_PRINTF(2, 3) static void say(const char *verdict, const char *format, ...)
{
    g_autofree char *text = nullptr;
    g_autofree char *printable = nullptr;
    va_list arguments;

    va_start(arguments, format);
    text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    printable = text_printable(text);
    printf("%-8s%s\n", verdict, printable);
}

/* Says `good`, or else the problem, which it clears. */
static bool judge(GError **problem, const char *good)
{
    const bool ok = *problem == nullptr;

    say(ok ? "ok" : "MISSING", "%s", ok ? good : (*problem)->message);
    g_clear_error(problem);
    return ok;
}

static bool check_payload(const struct xen *xen)
{
    GError *problem = nullptr;
    bool ok;

    livepatch_check_support(xen, &problem);
    ok = judge(&problem, "Xen can be live patched");
    g_free(livepatch_find_payload(xen, &problem));
    return judge(&problem, "a sampler is built for this very Xen") && ok;
}

static bool has_leftovers(const struct xen *xen, struct control *control)
{
    struct domprof_request request = {.op = DOMPROF_OP_STATUS};

    control_call(control, &request, nullptr, 0);
    return request.u.status.has_session || livepatch_is_present(xen);
}

static void note_other_agents(const struct xen *xen, struct control *control)
{
    pid_t holder;
    bool gives_way;

    if (lock_is_taken(&holder, &gives_way))
        say("note",
            gives_way ? "`domprof record --always-on` is running (pid %d); it steps aside for "
                        "other recordings"
                      : "another `domprof record` is running (pid %d), and a host has one sampler",
            holder);
    else if (has_leftovers(xen, control))
        say("note", "an earlier `domprof record` left its sampler in Xen; it takes no samples, and "
                    "the next `record` or `domprof doctor --clean` removes it");
}

static bool check_sampler(const struct xen *xen)
{
    GError *problem = nullptr;
    g_autoptr(Control) control = control_open(xen, &problem);

    if (!judge(&problem, "Xen has hypfs, the control channel"))
        return false;
    note_other_agents(xen, control);
    if (!sampler_is_built_in(xen, control))
        return check_payload(xen);
    say("ok", "the sampler is built into this Xen");
    return true;
}

static bool clean(const struct xen *xen, GError **error)
{
    g_autoptr(Control) control = control_open(xen, error);
    const int lock_fd = control ? lock_acquire(error) : -1;

    if (lock_fd < 0)
        return false;

    const bool had_leftovers = has_leftovers(xen, control);
    const bool ok = sampler_clean(xen, control, error);

    if (ok)
        say("ok", had_leftovers ? "removed what an earlier `domprof record` left in Xen"
                                : "nothing was left in Xen");
    close(lock_fd);
    return ok;
}

static void describe_host(const struct xen *xen)
{
    const struct processor *processor = &xen->processor;
    g_autoptr(GArray) domains = xen_list_domains(xen);
    xc_physinfo_t machine = {};

    xc_physinfo(xen->ctrl, &machine);
    say("ok", "root in dom0 of Xen %s, build %s", xen->version, xen->build_id);
    say("ok", "%u CPUs (%s, family %xh, model %xh, stepping %u, IBS %#x); domains running: %u",
        machine.nr_cpus, processor->vendor, processor->family, processor->model,
        processor->stepping, processor->ibs_caps, domains ? domains->len : 0);
    if (!processor_has_counters(processor))
        say("note", "the sampler has been tested on AMD only; its code for HVM and PVH guests on "
                    "Intel VMX has never run");
}

static void list_events(const struct processor *processor)
{
    static const char *const spellings[] = {"timer",
                                            "cycles",
                                            "instructions",
                                            "ibs_op",
                                            "ibs_fetch",
                                            "ibs_op/l3missonly/",
                                            "ibs_op/ldlat=128/",
                                            "ibs_fetch/fetchlat=128/"};
    g_autoptr(GString) usable = g_string_new(nullptr);
    g_autoptr(GHashTable) told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);

    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        g_autofree char *spelling = g_strdup(spellings[i]);
        g_autoptr(GError) lack = nullptr;
        struct events events = {};

        if (events_parse(&events, (char *[]){spelling, nullptr}, nullptr, nullptr, &lack) &&
            events_check(&events, processor, &lack))
            g_string_append_printf(usable, " %s", spelling);
        else if (!strchr(spelling, '/') && g_hash_table_add(told, g_strdup(lack->message)))
            say("note", "%s", lack->message);
    }
    say("ok", "events:%s", usable->str);
    if (processor_has_counters(processor))
        say("note", "IBS and the counters have run on an emulated processor only; `domprof doctor "
                    "--self-test` tries them here");
}

bool doctor_run(int argc, const char **argv, GError **error)
{
    int with_self_test = 0, only_clean = 0;
    const struct poptOption options[] = {
        {"self-test", 0, POPT_ARG_NONE, &with_self_test, 0,
         "also record known workloads for a minute, and check the reports", nullptr},
        {"clean", 0, POPT_ARG_NONE, &only_clean, 0,
         "remove from Xen what a dead `domprof record` left", nullptr},
        POPT_TABLEEND,
    };
    g_autoptr(Xen) xen = nullptr;

    if (!command_parse_options(argc, argv, options, nullptr, nullptr, error) ||
        !(xen = xen_open(error)))
        return false;

    if (only_clean && !clean(xen, error))
        return false;
    if (only_clean && !with_self_test)
        return true;

    describe_host(xen);
    list_events(&xen->processor);
    if (!check_sampler(xen))
        return failure(error, "this host cannot record yet; see what is missing above");
    if (with_self_test)
        return self_test(&xen->processor, error);
    puts("\nThis host can record. Try: domprof record --duration 10");
    return true;
}
