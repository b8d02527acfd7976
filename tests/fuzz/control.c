/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The whole sampler on the made-up host of xen/host.h. An input is the processor's vendor, and then
 * steps of dom0, of the guests and of Xen, in any order.
 */
#include "decode/ring/reader.h"
#include "hypervisor/session.h"
#include "tests/fuzz/xen/host.h"
#include "tests/support/fuzzing.h"

#define MOST_STEPS 400

enum step {
    STEP_REQUEST,
    STEP_CHOOSE_CPU,
    STEP_SCHEDULE,
    STEP_MOVE_GUEST,
    STEP_WRITE_GUEST,
    STEP_KILL_GUEST,
    STEP_PASS_TIME,
    STEP_TIMER,
    STEP_NMI,
    STEP_STRAY_NMI,
    STEP_SOFTIRQS,
    STEP_DRAIN,
    STEP_WRITE_TAIL,
    STEP_WRITE_HEADER,
    STEP_UNMAP,
    STEP_GRACE_PERIOD,
    STEP_SECOND_CPU,
    STEP_REVERT,
    STEP_APPLY,
    STEP_FAIL,
    STEP_COUNT,
};

/* The agent's view of one CPU's ring. */
static struct mapping {
    struct ring_reader reader;
    unsigned int page_count; /* 0 if it is not mapped. */
    bool scribbled;
    uint64_t delivered;
} mappings[NR_CPUS];

static struct domprof_open config;
static struct host_place place;
static struct domprof_status at_stop; /* Without a session unless that has been stopped. */

static void unmap(struct mapping *mapping)
{
    memory_release_ring(mapping->reader.header, mapping->page_count);
    *mapping = (struct mapping){};
}

static void map(struct mapping *mapping, const mfn_t *mfns)
{
    unmap(mapping);
    mapping->page_count = 1 + config.ring_pages;
    ring_reader_init(&mapping->reader, memory_hold_ring(mfns, mapping->page_count),
                     config.ring_pages, config.event_count);
}

static void request(struct fuzz_input *input)
{
    /* Sizes run from too small for a request to past the limit, and the last are limited. */
    const size_t step = fuzz_take_number(input, 2);
    const unsigned int size = step >= 0xf000 ? DOMPROF_LIMITED_BYTES : step * 5;
    struct fuzz_input content = fuzz_take_part(input, fuzz_take_number(input, 2));
    g_autofree struct domprof_request *sent = g_malloc0(size);
    struct domprof_request asked;

    fuzz_take(&content, &asked, sizeof(asked));
    if (size >= sizeof(asked))
        *sent = asked;

    const int rc = host_request(sent, size);

    /* A fault in the reply comes after the act. */
    if (asked.op == DOMPROF_OP_OPEN && (rc == 0 || rc == -EFAULT) && size >= sizeof(asked))
        config = rc == 0 ? asked.u.open : (struct domprof_open){};
    if (rc != 0 || size < sizeof(asked))
        return;

    const struct domprof_domain *domain;

    g_assert(size != DOMPROF_LIMITED_BYTES || domprof_only_looks(&asked, &domain));
    if (asked.op == DOMPROF_OP_ADD_CPU && config.ring_pages)
        map(&mappings[asked.u.add_cpu.cpu], (const mfn_t *)(sent + 1));
    if (asked.op == DOMPROF_OP_STOP)
        session_get_status(&at_stop);
    if (asked.op == DOMPROF_OP_READ)
        g_assert(sent->u.read.bytes_read <= size - sizeof(asked));
}

/* Unless dom0 has scribbled, the ring reads whole, and in the end accounts for every sample. */
static void drain(struct mapping *mapping)
{
    static struct ring_stacks stacks;
    struct ring_reader *reader = &mapping->reader;
    const struct domprof_counts *counts = reader->header->counts;
    uint64_t kept = 0;
    enum ring_item item;

    reader->stacks = &stacks;
    ring_reader_begin(reader);
    while ((item = ring_reader_next(reader)) == RING_SAMPLE || item == RING_LOSS)
        mapping->delivered += item == RING_SAMPLE;
    if (mapping->scribbled)
        return;

    g_assert(item == RING_END);
    for (unsigned int event = 0; event < reader->event_count; event++)
        kept += counts[event].taken - counts[event].lost;
    g_assert(ring_reader_state(reader) != DOMPROF_RING_STOPPED || kept == mapping->delivered);
}

static void use_ring(enum step step, struct fuzz_input *input)
{
    struct mapping *mapping = &mappings[smp_processor_id()];
    struct domprof_ring_header *header = mapping->reader.header;

    if (!mapping->page_count)
        return;

    memory_open_ring(header, mapping->page_count);
    if (step == STEP_DRAIN)
        drain(mapping);
    else if (step == STEP_WRITE_TAIL)
        header->tail = header->head + (int16_t)fuzz_take_number(input, 2);
    else
        fuzz_take(input, header, sizeof(*header));
    mapping->scribbled |= step != STEP_DRAIN;
    memory_close_ring(header, mapping->page_count);
}

static void move_guest(struct fuzz_input *input)
{
    const unsigned int flags = fuzz_take_number(input, 1);

    place.in_xen = flags & 1;
    place.in_user = flags & 2;
    place.ip = fuzz_take_number(input, 8);
    place.sp = fuzz_take_number(input, 8);
    place.cr3 = fuzz_take_number(input, 8);
    place.gs_base = fuzz_take_number(input, 8);
    place.gs_shadow = fuzz_take_number(input, 8);
}

static void write_guest(struct fuzz_input *input)
{
    const unsigned int domid = fuzz_take_number(input, 1) % DOM_COUNT;
    const unsigned int offset = fuzz_take_number(input, 2);

    memory_write_guest(domid, offset, fuzz_take_number(input, 8));
}

static void take_step(struct fuzz_input *input)
{
    const enum step step = fuzz_take_number(input, 1) % STEP_COUNT;

    switch (step) {
    case STEP_REQUEST:
        request(input);
        break;
    case STEP_CHOOSE_CPU:
        host_choose_cpu(fuzz_take_number(input, 1) % NR_CPUS);
        break;
    case STEP_SCHEDULE:
        host_schedule(fuzz_take_number(input, 1) % (DOM_COUNT + 1));
        break;
    case STEP_MOVE_GUEST:
        move_guest(input);
        break;
    case STEP_WRITE_GUEST:
        write_guest(input);
        break;
    case STEP_KILL_GUEST:
        domains_find(fuzz_take_number(input, 1) % DOM_COUNT)->is_dying = true;
        break;
    case STEP_PASS_TIME:
        host_pass_time(UINT64_C(1) << fuzz_take_number(input, 1) % 32);
        break;
    case STEP_TIMER:
        host_timer_interrupt(&place);
        break;
    case STEP_NMI:
        for (unsigned int count = fuzz_take_number(input, 1) % 80; count > 0; count--) {
            registers_fire(place.ip);
            host_nmi(&place);
        }
        break;
    case STEP_STRAY_NMI:
        host_nmi(&place);
        break;
    case STEP_SOFTIRQS:
        host_softirqs();
        break;
    case STEP_UNMAP:
        unmap(&mappings[smp_processor_id()]);
        break;
    case STEP_GRACE_PERIOD:
        host_end_grace_period();
        break;
    case STEP_SECOND_CPU:
        host_set_second_cpu(fuzz_take_number(input, 1) % 2);
        break;
    case STEP_REVERT:
        host_revert_patch();
        break;
    case STEP_APPLY:
        host_apply_patch();
        break;
    case STEP_FAIL:
        memory_fail_call(fuzz_take_number(input, 1) % 16);
        break;
    default:
        use_ring(step, input);
    }
}

static void assert_stop_is_final(void)
{
    struct domprof_status now;

    session_get_status(&now);
    at_stop.has_session &= now.has_session;
    g_assert(!at_stop.has_session || now.taken == at_stop.taken);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};

    place = (struct host_place){};
    at_stop.has_session = false;
    config = (struct domprof_open){};
    host_boot(fuzz_take_number(&input, 1) % 2);
    for (unsigned int i = 0; i < MOST_STEPS && input.size > 0; i++) {
        take_step(&input);
        assert_stop_is_final();
    }

    for (unsigned int cpu = 0; cpu < NR_CPUS; cpu++)
        unmap(&mappings[cpu]);
    host_shut_down();
    return 0;
}

#define PUT(seed, ...)                                                                             \
    g_byte_array_append(seed, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))
#define PUT_REQUEST(seed, name, ...)                                                               \
    put_request(seed,                                                                              \
                &(struct domprof_request){DOMPROF_ABI_VERSION, DOMPROF_OP_##name, {__VA_ARGS__}})

/* No seed's request is longer than a recipe; the rest reads as zeros. */
static void put_request(GByteArray *seed, const struct domprof_request *request)
{
    const size_t size = offsetof(struct domprof_request, u) + sizeof(request->u.set_recipe);

    PUT(seed, STEP_REQUEST);
    fuzz_put_number(seed, 2 * PAGE_SIZE, 2);
    fuzz_put_number(seed, size, 2);
    g_byte_array_append(seed, (const uint8_t *)request, size);
}

static void put_word(GByteArray *seed, unsigned int domid, uint64_t va, uint64_t word)
{
    PUT(seed, STEP_WRITE_GUEST, domid);
    fuzz_put_number(seed, va, 2);
    fuzz_put_number(seed, word, 8);
}

/* One page is the per-CPU area, the task, its address space and every struct page. */
static void put_guest(GByteArray *seed, enum host_domain domid, unsigned int place_flags)
{
    const uint64_t task_va = GUEST_KERNEL_VA + 4 * PAGE_SIZE, stack_va = task_va + PAGE_SIZE;
    const uint64_t root_frame = memory_root_frame(domid), user_va = 7 * PAGE_SIZE;
    const bool in_user = place_flags == 2;
    const struct domprof_domain domain = {.domid = domid, .uuid = {domid}};
    const struct domprof_recipe recipe = {
        .entry_va = GUEST_ENTRY_VA,
        .root_frame = root_frame,
        .task_stack = 8,
        .stack_bytes = PAGE_SIZE,
        .user_regs = 0xf00,
        .space_root = 16,
        .space = {.hops = 2},
        .cgroup = {.hops = DOMPROF_MAX_HOPS},
        .page = {.array_va = task_va, .size = 64},
    };
    const uint64_t registers[] = {in_user ? user_va : GUEST_ENTRY_VA,
                                  (in_user ? user_va : stack_va) + 0x800, root_frame * PAGE_SIZE,
                                  task_va, task_va};

    put_word(seed, domid, task_va, task_va);
    put_word(seed, domid, task_va + recipe.task_stack, stack_va);
    put_word(seed, domid, task_va + recipe.space_root, GUEST_KERNEL_VA);
    put_word(seed, domid, stack_va + recipe.user_regs + 128, user_va);
    put_word(seed, domid, stack_va + recipe.user_regs + 136, 3);
    PUT_REQUEST(seed, SET_RECIPE, .set_recipe = {domain, recipe});
    PUT_REQUEST(seed, READ, .read = {domain, root_frame, .guest_va = task_va});
    PUT_REQUEST(seed, VCPU_STATE, .vcpu_state = {.domain = domain});
    PUT_REQUEST(seed, DOMAIN_TIMES, .domain_times = {.domain = domain});

    PUT(seed, STEP_CHOOSE_CPU, 1, STEP_SCHEDULE, domid, STEP_MOVE_GUEST, place_flags);
    for (unsigned int i = 0; i < G_N_ELEMENTS(registers); i++)
        fuzz_put_number(seed, registers[i], 8);
}

static void seed_session(bool intel, enum host_domain domid, unsigned int place_flags)
{
    g_autoptr(GByteArray) seed = g_byte_array_new();
    const struct domprof_open open = {
        .ring_pages = 8,
        .event_count = intel ? 1 : 4,
        .user_stack_bytes = PAGE_SIZE,
        .cost_permille = 20,
        .events = {{DOMPROF_SOURCE_TIMER, .period = DOMPROF_MIN_TIMER_PERIOD_NS},
                   {DOMPROF_SOURCE_COUNTER, .rate_hz = 1000},
                   {DOMPROF_SOURCE_IBS_OP, .period = DOMPROF_MIN_IBS_PERIOD},
                   {DOMPROF_SOURCE_IBS_FETCH, .rate_hz = 1000}},
    };

    PUT(seed, intel);
    PUT_REQUEST(seed, OPEN, .open = open);
    PUT_REQUEST(seed, ADD_CPU, .add_cpu = {});
    PUT_REQUEST(seed, ADD_CPU, .add_cpu = {.cpu = 1});
    PUT_REQUEST(seed, START, .pad = {});
    PUT_REQUEST(seed, XEN_SYMBOL, .xen_symbol = {.xen_va = XEN_VIRT_START});
    PUT_REQUEST(seed, NODE_RANGE, .node_range = {.cursor = 1});
    put_guest(seed, domid, place_flags);
    for (unsigned int i = 0; i < 3; i++)
        PUT(seed, STEP_PASS_TIME, 27, STEP_TIMER, STEP_NMI, i * 9, STEP_SOFTIRQS, STEP_DRAIN);
    PUT_REQUEST(seed, STATUS, .pad = {});
    PUT(seed, STEP_SECOND_CPU, !intel);
    PUT_REQUEST(seed, STOP, .pad = {});
    PUT(seed, STEP_SECOND_CPU, true, STEP_CHOOSE_CPU, 1, STEP_PASS_TIME, 27, STEP_TIMER);
    PUT(seed, STEP_SOFTIRQS, STEP_DRAIN);
    PUT_REQUEST(seed, CLOSE, .pad = {});
    fuzz_seed(seed->data, seed->len);
}

int LLVMFuzzerInitialize(int *, char ***)
{
    domains_boot();
    for (unsigned int variant = 0; variant < 6; variant++) {
        seed_session(variant % 2, DOM_PV, variant / 2);
        seed_session(variant % 2, DOM_HVM, variant / 2);
    }
    return 0;
}
