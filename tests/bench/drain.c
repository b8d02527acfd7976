/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Usage: build/tests/bench/drain [HZ SECONDS]
 *
 * Times the agent's thread on a made-up host of 512 CPUs and 1,000 Linux domains: it drains rings
 * that the sampler's own code has filled, attributes the samples and writes them to a file. This
 * file stands in for Xen, so a request to the sampler costs nothing, and time passes as fast as it
 * can. Without arguments it runs at the highest rate, and then for long at a low one.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "agent/collector.h"
#include "hypervisor/ring.h"
#include "tests/support/fake-process.h"
#include "tests/support/long-tail.h"

#define NS_PER_S   UINT64_C(1000000000)
#define XEN_VA     UINT64_C(0xffff82d040200000)
#define PROGRAM_VA UINT64_C(0x555555500000)

enum {
    CPUS = 512,
    DOMAINS = 1000,
    TASKS_PER_DOMAIN = 8,
    FILES = 4, /* That each task has mapped. */
    KERNEL_FUNCTIONS = 2000,
    XEN_FUNCTIONS = 300,
    XEN_FUNCTION_BYTES = 256,
    ADDRESSES_PER_FUNCTION = 6,
    SLICE_NS = 2000000, /* How long a task keeps a CPU, on average. */
    TASK_LIFE_S = 1,    /* Of one task in each domain. The others stay. */
    RING_PAGES = 128,
    PASSES_PER_SECOND = 10,
    PASSES_PER_FLUSH = 5,
    DRAWS = 1 << 20,
    SPANS = 6,
};

/* Where a sample lands. They are drawn beforehand, to keep the benchmark short. */
struct draw {
    uint16_t mode;
    uint64_t ip;
    struct domprof_code_page page;
};

struct cpu {
    struct ring ring;
    struct owner owner;
    struct guest_context guest;
    uint64_t slice_end_ns;
};

static struct fake_linux *linux_guest;
static struct fake_process *process;
static struct draw draws[DRAWS];
static const struct draw *drawn;

/* No interrupt comes between the producer's steps. */
void shim_preempt(void)
{
}

int control_call(struct control *, struct domprof_request *request, void *, size_t)
{
    struct domprof_xen_symbol *symbol = &request->u.xen_symbol;

    if (request->op != DOMPROF_OP_XEN_SYMBOL)
        return ENOENT;
    symbol->image_va = XEN_VA;
    symbol->symbol_va = symbol->xen_va - symbol->xen_va % XEN_FUNCTION_BYTES;
    symbol->size = XEN_FUNCTION_BYTES;
    g_snprintf(symbol->name, sizeof(symbol->name), "function_%x", (uint32_t)symbol->symbol_va);
    return 0;
}

GArray *xen_list_domains(const struct xen *)
{
    GArray *domains = g_array_new(FALSE, FALSE, sizeof(xc_domaininfo_t));

    for (uint32_t domid = 1; domid <= DOMAINS; domid++) {
        xc_domaininfo_t info = {.domain = domid};

        memcpy(info.handle, &domid, sizeof(domid));
        g_array_append_val(domains, info);
    }
    return domains;
}

char *xen_domain_name(const struct xen *, uint32_t domid, const uint8_t[16])
{
    return g_strdup_printf("guest-%u", domid);
}

static void make_guest(GRand *random)
{
    struct fake_linux *guest = linux_guest = fake_linux_new(
        &(struct fake_linux_options){.layout = FAKE_KALLSYMS_6_12, .with_processes = true});
    struct fake_mount *top = fake_mount(guest, nullptr, nullptr);
    struct fake_inode *inodes[FILES];

    process = fake_spawn(guest, top);
    for (uint64_t file = 0; file < FILES; file++) {
        g_autofree char *name = g_strdup_printf("lib%d", (int)file);
        g_autoptr(GBytes) bytes = fake_elf_write(name, false);
        struct fake_dentry *entry = fake_entry(guest, fake_root(guest, top), name);

        inodes[file] = fake_create(guest, entry, bytes);
        fake_map(guest, process, PROGRAM_VA + (file << 20), FAKE_ELF_PAGES, top, entry, 0);
    }
    for (struct draw *draw = draws; draw < draws + DRAWS; draw++) {
        const int percentile = g_rand_int_range(random, 0, 100);
        const uint64_t within = 5ULL * long_tailed(random, ADDRESSES_PER_FUNCTION);
        const uint64_t file = long_tailed(random, FILES);
        /* Hot functions are spread over the file's pages. */
        const uint64_t offset = within + FAKE_ELF_FUNCTION(long_tailed(random, FAKE_ELF_FUNCTIONS) *
                                                           67 % FAKE_ELF_FUNCTIONS);

        if (percentile < 65)
            *draw = (struct draw){DOMPROF_MODE_USER, PROGRAM_VA + (file << 20) + offset,
                                  fake_code_page(guest, inodes[file], offset)};
        else if (percentile < 95)
            *draw = (struct draw){.mode = DOMPROF_MODE_KERNEL,
                                  .ip = guest->text_va + FAKE_FUNCTIONS + within +
                                        (uint64_t)FAKE_FUNCTION_SIZE *
                                            long_tailed(random, KERNEL_FUNCTIONS)};
        else
            *draw = (struct draw){.mode = DOMPROF_MODE_XEN,
                                  .ip = XEN_VA + within +
                                        (uint64_t)XEN_FUNCTION_BYTES *
                                            long_tailed(random, XEN_FUNCTIONS)};
    }
}

/* Two domains take turns on most CPUs. */
static void switch_task(struct cpu *cpu, uint32_t number, uint64_t now_ns, GRand *random)
{
    const uint32_t domid = 1 + (number + CPUS * g_rand_boolean(random)) % DOMAINS;
    const uint32_t task = long_tailed(random, TASKS_PER_DOMAIN);
    const uint64_t life = task == 1 ? now_ns / (TASK_LIFE_S * NS_PER_S) : 0;
    const uint32_t pid = 100 + task + life * TASKS_PER_DOMAIN;

    cpu->owner = (struct owner){.domid = domid};
    memcpy(cpu->owner.uuid, &domid, sizeof(domid));
    cpu->guest = (struct guest_context){
        .entry_va = linux_guest->entry_va,
        .has_task = true,
        .task =
            {.pid = pid, .tid = pid, .start_ns = life, .comm = "server", .space = process->space},
    };
    cpu->slice_end_ns = now_ns + g_rand_int_range(random, 0, 2 * SLICE_NS);
}

static uint64_t resolve(struct ring *ring, const struct staged *staged, struct guest_context *guest)
{
    *guest = ((const struct cpu *)ring)->guest;
    guest->has_code = drawn->mode == DOMPROF_MODE_USER;
    guest->code = drawn->page;
    return staged->tsc;
}

static void fill_rings(struct cpu *cpus, uint64_t start_ns, uint64_t period_ns, GRand *random)
{
    for (uint32_t number = 0; number < CPUS; number++) {
        struct cpu *cpu = &cpus[number];
        struct stage *stage = &cpu->ring.stages[STAGE_IRQ];
        uint32_t draw = g_rand_int(random);

        for (uint64_t now_ns = start_ns; now_ns < start_ns + NS_PER_S / PASSES_PER_SECOND;
             now_ns += period_ns) {
            struct staged *staged = stage_begin(stage, 0);

            if (now_ns >= cpu->slice_end_ns)
                switch_task(cpu, number, now_ns, random);
            drawn = &draws[draw++ % DRAWS];
            *staged = (struct staged){
                .owner = cpu->owner,
                .tsc = now_ns + g_rand_int(random) % (period_ns / 2),
                .reason = DOMPROF_REASON(DOMPROF_REASON_HYPERCALL, draw % 4),
                .record.sample = {
                    .header = {DOMPROF_RECORD_SAMPLE, 0, DOMPROF_SLOTS(staged->record.sample), 1},
                    .ip = drawn->ip}};
            staged->owner.mode = drawn->mode;
            stage_commit(stage);
            ring_produce(&cpu->ring, resolve, now_ns);
        }
        ring_publish(&cpu->ring, DOMPROF_RING_LIVE, 0);
    }
}

static void make_rings(struct cpu *cpus, struct sampler_ring *rings)
{
    for (uint32_t number = 0; number < CPUS; number++) {
        struct ring_reader *reader = &rings[number].reader;
        const size_t bytes = (size_t)(1 + RING_PAGES) * DOMPROF_PAGE_BYTES;

        rings[number].cpu = number;
        ring_reader_init(reader, memset(g_aligned_alloc(1, bytes, DOMPROF_PAGE_BYTES), 0, bytes),
                         RING_PAGES, 1);
        cpus[number].ring = (struct ring){.header = reader->header,
                                          .slots = (uint64_t *)reader->slots,
                                          .slot_count = reader->slot_count,
                                          .event_count = 1};
    }
}

/* All share one kernel's names, as equal guests do, and each learns its own programs. */
static void teach_guests(struct guests *guests)
{
    struct linux_kernel *kernel = linux_kernel_learn(&linux_guest->memory, nullptr);

    guests_wait(guests, G_USEC_PER_SEC);
    for (uint32_t domid = 1; domid <= DOMAINS; domid++) {
        struct ring_context context = {.domid = domid};

        memcpy(context.uuid, &domid, sizeof(domid));
        guest_code_set_kernel(&guests_note_sample(guests, &context)->code, nullptr, kernel);
    }
}

static double thread_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double resident_mb(void)
{
    g_autofree char *statm = nullptr;

    g_file_get_contents("/proc/self/statm", &statm, nullptr, nullptr);
    return g_ascii_strtod(strchr(statm, ' '), nullptr) * DOMPROF_PAGE_BYTES / 1e6;
}

/* As the worker's loop. */
static void drain(struct collector *collector, const struct attribution_setup *setup, uint64_t pass)
{
    struct progress progress = {.time_ns = pass * NS_PER_S / PASSES_PER_SECOND};
    GError *error = nullptr;
    double fill;

    do {
        collector_drain(collector, &fill, &error);
        guests_update(setup->guests, collector_is_behind(collector));
    } while (!error && collector_is_behind(collector));
    if (pass % PASSES_PER_SECOND == 0)
        guests_note_times(setup->guests, progress.time_ns);
    if (!error && pass % PASSES_PER_FLUSH == 0) {
        collector_progress(collector, &progress);
        writer_flush(setup->writer, &progress, &error);
    }
    g_assert_no_error(error);
}

static void run(uint64_t hz, uint64_t seconds)
{
    static struct cpu cpus[CPUS];
    static struct sampler_ring rings[CPUS];
    struct sampler sampler = {.ring_count = CPUS, .rings = rings};
    const struct event event = {"timer", EVENT_TIMER, NS_PER_S / hz, nullptr};
    const struct host host = {.name = "bench", .xen_version = "4.17", .cpu_count = CPUS};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree char *path = nullptr;
    const int fd = g_file_open_tmp("domprof-bench-XXXXXX", &path, nullptr);

    unlink(path);
    make_guest(random);
    make_rings(cpus, rings);

    const double base_mb = resident_mb();
    const struct attribution_setup setup = {
        .writer = writer_start(fd, path, &host, &event, 1, nullptr),
        .guests = guests_new(nullptr, nullptr, nullptr),
        .events = &event,
    };
    struct collector *collector = collector_new(&sampler, &setup, 1);
    const struct collector_totals *totals = collector_totals(collector);
    const uint64_t span_passes = seconds * PASSES_PER_SECOND / SPANS;

    guests_watch_rings(setup.guests, &sampler);
    teach_guests(setup.guests);
    printf("\n%d CPUs at %d Hz, %d domains\n", CPUS, (int)hz, DOMAINS);
    for (uint64_t pass = 0; pass < span_passes * SPANS;) {
        const uint64_t recorded_before = totals->recorded;
        double spent_s = 0;

        do {
            fill_rings(cpus, pass * NS_PER_S / PASSES_PER_SECOND, event.period, random);
            spent_s -= thread_seconds();
            drain(collector, &setup, ++pass);
            spent_s += thread_seconds();
        } while (pass % span_passes);
        printf(
            "  up to %4d s: %5.1f million samples a second, %3.0f MB, %.1f bytes a sample, %d "
            "lost\n",
            (int)(pass / PASSES_PER_SECOND),
            (double)(totals->recorded - recorded_before) / spent_s / 1e6, resident_mb() - base_mb,
            (double)writer_size_bytes(setup.writer) / (double)totals->recorded, (int)totals->lost);
    }
}

int main(int argc, char **argv)
{
    guint64 hz = 0;
    guint64 seconds = 0;

    if (argc == 1) {
        const char *const script = "\"$0\" 10000 12 && \"$0\" 20 900";

        return execlp("sh", "sh", "-c", script, argv[0], nullptr);
    }
    if (argc != 3 ||
        !g_ascii_string_to_unsigned(argv[1], 10, PASSES_PER_SECOND, DOMPROF_MAX_RATE_HZ, &hz,
                                    nullptr) ||
        !g_ascii_string_to_unsigned(argv[2], 10, 1, G_MAXINT, &seconds, nullptr)) {
        fprintf(stderr, "Usage: %s [HZ SECONDS]\n", argv[0]);
        return ERROR_USAGE;
    }
    run(hz, seconds);
    return 0;
}
