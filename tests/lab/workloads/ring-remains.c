/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * ring-remains ORDER...: in dom0, ends a session in each ORDER, such as "close,die,unload", and
 * prints a line of JSON on the samples in the rings' machine frames before and after.
 *
 * A child stands for the agent: it maps and empties the rings, until `unmap` or `die`.
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/livepatch.h"
#include "agent/sampler.h"

#define CPUS        2
#define RING_PAGES  2
#define FRAMES      (1 + RING_PAGES)
#define PAGE_SLOTS  ((size_t)DOMPROF_PAGE_BYTES / DOMPROF_SLOT_BYTES)
#define POLL_US     5000
#define HOUR_NS     (3600ULL * 1000 * 1000 * 1000)
#define PATIENCE_US ((int64_t)3 * G_USEC_PER_SEC)

struct trial {
    struct sampler *sampler;
    xen_pfn_t frames[CPUS][FRAMES];
    uint64_t start_ns;
    pid_t holder;
};

struct findings {
    unsigned int samples;
    unsigned int pages_with_samples;
};

static volatile sig_atomic_t must_unmap;

static void on_unmap_signal(int)
{
    must_unmap = true;
}

/* The holder stops itself after each thing that it was waited on for. */
static void await_holder(const struct trial *trial)
{
    int status;

    if (waitpid(trial->holder, &status, WUNTRACED) < 0 || !WIFSTOPPED(status))
        errx(1, "the holder of the rings has failed");
}

static void hold_rings(const struct trial *trial)
{
    xenforeignmemory_handle *memory = xenforeignmemory_open(nullptr, 0);
    volatile struct domprof_ring_header *headers[CPUS];
    bool told_of_wrap = false;

    signal(SIGUSR1, on_unmap_signal);
    for (int cpu = 0; cpu < CPUS; cpu++)
        if (!(headers[cpu] = xenforeignmemory_map(memory, DOMID_XEN, PROT_READ | PROT_WRITE, FRAMES,
                                                  trial->frames[cpu], nullptr)))
            err(1, "cannot map a ring");
    raise(SIGSTOP);

    while (!must_unmap) {
        bool wrapped = true;

        for (int cpu = 0; cpu < CPUS; cpu++) {
            headers[cpu]->tail = headers[cpu]->head;
            wrapped &= headers[cpu]->tail > RING_PAGES * PAGE_SLOTS;
        }
        if (wrapped && !told_of_wrap)
            raise(SIGSTOP);
        told_of_wrap |= wrapped;
        g_usleep(POLL_US);
    }

    for (int cpu = 0; cpu < CPUS; cpu++)
        xenforeignmemory_unmap(memory, (void *)headers[cpu], FRAMES);
    raise(SIGSTOP);
}

static bool begin(struct trial *trial, const struct xen *xen, GError **error)
{
    static char names[] = "timer,ibs_op";
    const struct session_sizes sizes = {.ring_pages = RING_PAGES, .cost_permille = 250};
    g_autofree bool *no_cpus = g_new0(bool, xen->cpu_count);
    struct events events = {};

    if (!events_parse(&events, (char *[]){names, nullptr}, nullptr, nullptr, error) ||
        !(trial->sampler = sampler_load(xen, error)) ||
        !sampler_open_session(trial->sampler, &events, sizes, no_cpus, error))
        return false;
    for (uint32_t cpu = 0; cpu < CPUS; cpu++) {
        struct domprof_request add = {.op = DOMPROF_OP_ADD_CPU, .u.add_cpu.cpu = cpu};

        if (control_call(trial->sampler->control, &add, trial->frames[cpu],
                         sizeof(trial->frames[cpu])) != 0)
            return failure(error, "the sampler refuses CPU %u", cpu);
    }

    trial->holder = fork();
    if (trial->holder < 0)
        return failure(error, "cannot fork");
    if (trial->holder == 0) {
        hold_rings(trial);
        _exit(0);
    }
    await_holder(trial);
    trial->start_ns = sampler_now_ns(trial->sampler);
    if (!sampler_start(trial->sampler, error))
        return false;
    kill(trial->holder, SIGCONT);
    await_holder(trial);
    kill(trial->holder, SIGCONT);
    return true;
}

static bool is_sample(const struct trial *trial, const uint64_t *slots)
{
    struct domprof_record header;

    memcpy(&header, slots, sizeof(header));
    return (header.type == DOMPROF_RECORD_SAMPLE || header.type == DOMPROF_RECORD_IBS_OP) &&
           slots[1] - trial->start_ns < HOUR_NS;
}

/* From outside Xen, since dom0 cannot map a free page. */
static struct findings search_frames(const struct trial *trial)
{
    g_autoptr(GString) command = g_string_new("lab-peek");
    struct findings findings = {};
    uint64_t page[PAGE_SLOTS];
    FILE *memory;

    for (int cpu = 0; cpu < CPUS; cpu++)
        for (int i = 0; i < FRAMES; i++)
            g_string_append_printf(command, " %lu %u", trial->frames[cpu][i] * DOMPROF_PAGE_BYTES,
                                   DOMPROF_PAGE_BYTES);
    /* NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor): it has only our numbers. */
    memory = popen(command->str, "r");

    for (int i = 0; i < CPUS * FRAMES; i++) {
        const unsigned int before = findings.samples;

        if (!memory || fread(page, sizeof(page), 1, memory) != 1)
            errx(1, "lab-peek has failed");
        for (size_t slot = 0; slot + 1 < PAGE_SLOTS; slot++)
            findings.samples += is_sample(trial, &page[slot]);
        findings.pages_with_samples += findings.samples > before;
    }
    pclose(memory);
    return findings;
}

static void end_holder(struct trial *trial)
{
    if (trial->holder > 0) {
        kill(trial->holder, SIGKILL);
        waitpid(trial->holder, nullptr, 0);
    }
    trial->holder = 0;
}

static bool take_step(struct trial *trial, const char *step, GError **error)
{
    if (strcmp(step, "unload") == 0)
        return livepatch_unload(trial->sampler->xen, error);

    if (strcmp(step, "close") == 0) {
        control_command(trial->sampler->control, DOMPROF_OP_CLOSE);
    } else if (strcmp(step, "die") == 0) {
        end_holder(trial);
    } else if (strcmp(step, "unmap") == 0) {
        kill(trial->holder, SIGUSR1);
        await_holder(trial);
    } else {
        return failure(error, "there is no step '%s'", step);
    }
    return true;
}

static bool try_order(struct trial *trial, const char *order, GError **error)
{
    g_auto(GStrv) steps = g_strsplit(order, ",", 0);
    const struct findings live = search_frames(trial);
    struct findings left;
    int64_t deadline_us;

    for (char **step = steps; *step; step++)
        if (!take_step(trial, *step, error))
            return false;

    /* The pages stay the sampler's for an RCU grace period. */
    deadline_us = g_get_monotonic_time() + PATIENCE_US;
    do
        left = search_frames(trial);
    while (left.samples > 0 && g_get_monotonic_time() < deadline_us);

    printf("{\"order\": \"%s\", \"pages\": %d, \"live_pages\": %u, \"live\": %u, \"left\": %u}\n",
           order, CPUS * RING_PAGES, live.pages_with_samples, live.samples, left.samples);
    fflush(stdout);
    return true;
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(Xen) xen = xen_open(&error);

    for (int i = 1; !error && i < argc; i++) {
        struct trial trial = {};

        if (begin(&trial, xen, &error))
            try_order(&trial, argv[i], &error);
        end_holder(&trial);
        sampler_free(trial.sampler);
    }
    if (error)
        warnx("%s", error->message);
    return error != nullptr;
}
