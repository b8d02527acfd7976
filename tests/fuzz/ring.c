/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A ring, and all of the agent that turns its records into a recording. An input is a struct
 * start and then the slots. Domain 1 is a made-up Linux guest, and this file stands in for Xen.
 */
#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "agent/collector.h"
#include "tests/support/busy-guest.h"
#include "tests/support/example-recording.h"

#define RING_PAGES 2
#define SLOT_COUNT (RING_PAGES * DOMPROF_PAGE_BYTES / DOMPROF_SLOT_BYTES)
#define XEN_VA     UINT64_C(0xffff82d040200000)
#define STACK_VA   UINT64_C(0x7000)

struct start {
    uint16_t position;    /* Of the first slot, so that records wrap. */
    uint16_t extra_slots; /* That the head claims. */
    uint8_t state;
    uint8_t without_stacks;
    uint16_t taken;
};

static struct busy_guest busy;
/* A new writer costs more than all the rest, so most inputs share one that keeps nothing. */
static struct writer *shared_writer;

int control_call(struct control *, struct domprof_request *request, void *, size_t)
{
    struct domprof_xen_symbol *symbol = &request->u.xen_symbol;

    if (request->op != DOMPROF_OP_XEN_SYMBOL || symbol->xen_va - XEN_VA > UINT16_MAX)
        return ENOENT;
    symbol->image_va = XEN_VA;
    symbol->symbol_va = symbol->xen_va & ~0xffULL;
    symbol->size = 0x100;
    g_strlcpy(symbol->name, "file.c#function", sizeof(symbol->name));
    return 0;
}

GArray *xen_list_domains(const struct xen *)
{
    return nullptr;
}

char *xen_domain_name(const struct xen *, uint32_t domid, const uint8_t[16])
{
    return domid % 2 ? g_strdup("guest") : nullptr;
}

bool xen_frames_find_rule(void *, uint64_t xen_va, struct unwind_rule *rule)
{
    *rule = unwind_call_rule(UNWIND_BASE_SP, sizeof(uint64_t));
    return xen_va - XEN_VA < 0x1000;
}

bool xen_frames_place_sampler(struct xen_frames *, const char *, uint64_t xen_va)
{
    return xen_va & 0x100;
}

#define PUT(seed, type, kind, event, value, ...)                                                   \
    put_record(seed, (struct domprof_record){DOMPROF_RECORD_##kind, event, 0, value},              \
               (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static void put_record(GByteArray *seed, struct domprof_record header, const void *body,
                       size_t size)
{
    header.slots = 1 + size / DOMPROF_SLOT_BYTES;
    g_byte_array_append(seed, (const uint8_t *)&header, sizeof(header));
    g_byte_array_append(seed, body, size);
}

static void put_stack(GByteArray *seed, uint32_t kind, uint64_t ip, uint64_t caller)
{
    PUT(seed, uint64_t, STACK, 0, kind, ip, STACK_VA, STACK_VA + 8, STACK_VA, caller + 1,
        STACK_VA + 24, caller + 2, 0, 0);
}

static void seed(uint32_t mode, const struct busy_place *user)
{
    const uint64_t kernel_ip = busy.guest->text_va + FAKE_FUNCTIONS;
    const uint64_t ip = mode == MODE_USER ? user->ip : mode == MODE_KERNEL ? kernel_ip : XEN_VA;
    const struct start start = {.position = SLOT_COUNT - 20, .state = DOMPROF_RING_STOPPED};
    g_autoptr(GByteArray) ring = g_byte_array_new();

    g_byte_array_append(ring, (const uint8_t *)&start, sizeof(start));
    PUT(ring, uint64_t, LOST, 0, 0, 5, 3);
    PUT(ring, uint64_t, DOMAIN, 0, mode == MODE_IDLE ? DOMID_IDLE : 1, 0, 0);
    PUT(ring, uint64_t, VCPU, 0, 0, busy.guest->entry_va);
    put_record(ring, (struct domprof_record){DOMPROF_RECORD_MODE, .value = mode}, "", 0);
    put_record(ring, (struct domprof_record){DOMPROF_RECORD_REASON, .value = 0x10002}, "", 0);
    PUT(ring, struct domprof_task, TASK, 0, 0,
        {busy.task.pid, busy.task.pid, 0, "tool", busy.task.space, busy.cgroup});
    PUT(ring, struct domprof_code_page, CODE, 0, 0, user->page);
    if (mode >= MODE_XEN)
        put_stack(ring, DOMPROF_STACK_XEN, XEN_VA, XEN_VA + 0x100);
    if (mode >= MODE_KERNEL)
        put_stack(ring, DOMPROF_STACK_KERNEL, kernel_ip, fake_linux_module_va(0));
    put_stack(ring, DOMPROF_STACK_USER, user->ip, user->ip + 16);
    PUT(ring, uint64_t, IBS_OP, 1, 0, 10, ip, 0x6186a, ip + 1, 1, 2, 3, 4, 5, 6);
    PUT(ring, uint64_t, SAMPLE, 0, 0, 11, ip);
    PUT(ring, uint64_t, NO_TASK, 0, 0, 0x1234);
    PUT(ring, uint64_t, IBS_FETCH, 2, 0, 12, ip, 0x100, ip, 0);
    fuzz_seed(ring->data, ring->len);
}

int LLVMFuzzerInitialize(int *, char ***)
{
    shared_writer = example_create("/dev/null");
    busy_guest_init(&busy, FAKE_KALLSYMS_6_12);
    for (size_t i = 0; i < G_N_ELEMENTS(busy.places); i++)
        seed(i < MODE_COUNT ? i : MODE_USER, &busy.places[i]);
    return 0;
}

static void fill_ring(struct ring_reader *reader, const struct start *start,
                      struct fuzz_input input)
{
    uint64_t *slots = (uint64_t *)reader->slots;
    uint64_t head = reader->tail = start->position;

    while (input.size > 0 && head - start->position < SLOT_COUNT)
        slots[head++ % SLOT_COUNT] = fuzz_take_number(&input, DOMPROF_SLOT_BYTES);
    reader->header->head = head + start->extra_slots;
    reader->header->state = start->state;
    reader->header->counts[0].taken = start->taken;
}

/* Returns how many samples it recorded. */
static uint64_t collect(struct sampler *sampler, const struct attribution_setup *setup)
{
    struct collector *collector = collector_new(sampler, setup, G_N_ELEMENTS(example.events));
    struct guest *guest = guests_note_sample(setup->guests, &(struct ring_context){.domid = 1});
    struct progress progress = {};
    double fill;

    guest_code_set_kernel(&guest->code, nullptr, busy.kernel);
    while (collector_drain(collector, &fill, nullptr) && collector_is_behind(collector))
        continue;
    collector_settle(collector, 100);
    collector_progress(collector, &progress);
    writer_flush(setup->writer, &progress, nullptr);

    const uint64_t recorded = collector_totals(collector)->recorded;

    guest->code.kernel = nullptr; /* It serves the next input too. */
    collector_free(collector);
    return recorded;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = fuzz_path("domprof.data");
    g_autofree void *mapping = g_malloc0_n(1 + RING_PAGES, DOMPROF_PAGE_BYTES);
    const bool is_read_back = XXH3_64bits(data, size) % 16 == 0;
    struct fuzz_input input = {data, size};
    struct sampler_ring ring = {};
    struct start start;

    fuzz_take(&input, &start, sizeof(start));
    ring_reader_init(&ring.reader, mapping, RING_PAGES, G_N_ELEMENTS(example.events));
    fill_ring(&ring.reader, &start, input);

    const struct attribution_setup setup = {
        .writer = is_read_back ? example_create(path) : shared_writer,
        .guests = guests_new(nullptr, nullptr, nullptr),
        .events = example.events,
        .xen_frames = start.without_stacks ? nullptr : mapping, /* Only passed to the above. */
    };
    const uint64_t recorded = collect(&(struct sampler){.ring_count = 1, .rings = &ring}, &setup);

    guests_free(setup.guests);
    if (is_read_back) {
        writer_free(setup.writer);
        g_assert_cmpuint(fuzz_count_samples(path), ==, recorded);
        unlink(path);
    }
    return 0;
}
