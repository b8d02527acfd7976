/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The agent's real bookkeeping, over made-up guests. This file stands in for Xen and
 * for the clock, which moves only when a guest is read or a test says so.
 */
#include <errno.h>
#include <glib/gstdio.h>
#include <malloc.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "agent/callers.h"
#include "agent/guests.h"
#include "agent/sampler.h"
#include "agent/shared-symbols.h"
#include "agent/user/allowance.h"
#include "decode/recording/recording.h"
#include "tests/support/example-recording.h"
#include "tests/support/fake-process.h"

#include <cmocka.h>

#define REQUEST_US  INT64_C(20)
#define PASS_US     INT64_C(100000)
#define MAX_DOMAINS 64
#define HONEST      1
#define BAD         2
#define ANON_VA     UINT64_C(0x7f1000000000)
#define STACK_VA    UINT64_C(0x7ffc00000000)
#define BPF_VA      UINT64_C(0xffffffffc8000000)

static _Atomic int64_t now_us = G_TIME_SPAN_HOUR;
static GMutex gate; /* A test holds this to keep the learner waiting. */

static struct {
    struct fake_domain {
        struct fake_linux *linux_guest; /* NULL if there is no such domain. */
        uint8_t uuid[16];
        uint32_t vcpu_count;
        _Atomic unsigned int requests;
        int64_t first_request_us;
    } domains[MAX_DOMAINS];
    int64_t delay_us; /* Added to each request. */
    char *path, *messages_path;
    int real_stderr;
    struct writer *writer;
    struct guests *guests;
    struct code *code;
    struct contexts *contexts;
    struct callers *callers;
    struct ring_stacks stacks;
    struct sampler sampler;
    struct sampler_ring ring;
    struct domprof_ring_header ring_header; /* Its head is the fill in percent. */
} the;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t, struct timespec *time)
{
    const int64_t us = now_us;

    *time = (struct timespec){us / G_TIME_SPAN_SECOND, us % G_TIME_SPAN_SECOND * 1000};
    return 0;
}

void g_usleep(gulong microseconds)
{
    now_us += (int64_t)microseconds;
}

GArray *xen_list_domains(const struct xen *)
{
    GArray *list = g_array_new(false, false, sizeof(xc_domaininfo_t));

    for (uint32_t domid = 0; domid < MAX_DOMAINS; domid++) {
        xc_domaininfo_t info = {.domain = domid, .max_vcpu_id = the.domains[domid].vcpu_count - 1};

        memcpy(info.handle, the.domains[domid].uuid, sizeof(info.handle));
        if (the.domains[domid].linux_guest)
            g_array_append_val(list, info);
    }
    return list;
}

char *xen_domain_name(const struct xen *, uint32_t, const uint8_t uuid[16])
{
    return g_strdup((const char *)uuid);
}

int control_call(struct control *, struct domprof_request *request, void *data, size_t data_size)
{
    struct domprof_read *read = &request->u.read;
    struct fake_domain *domain = &the.domains[read->domain.domid]; /* All begin with it. */

    g_mutex_lock(&gate);
    g_mutex_unlock(&gate);
    if (!domain->linux_guest)
        return ESRCH;

    const struct guest_memory *memory = &domain->linux_guest->memory;

    now_us += REQUEST_US + the.delay_us;
    if (domain->requests++ == 0)
        domain->first_request_us = now_us;
    /* Only the last vCPU is online. */
    if (request->op == DOMPROF_OP_VCPU_STATE &&
        request->u.vcpu_state.vcpu == domain->vcpu_count - 1)
        memory->vcpu_state(memory, 1, &request->u.vcpu_state.state);
    if (request->op == DOMPROF_OP_READ) {
        read->bytes_read = memory->read(memory, read->root_frame, read->guest_va, data, data_size);
        memory->translate(memory, read->root_frame, read->guest_va, &read->last_frame);
    }
    return 0;
}

/* Its name is its UUID. */
static struct fake_linux *create(uint32_t domid, const char *name, struct fake_linux *linux_guest)
{
    the.domains[domid] = (struct fake_domain){.linux_guest = linux_guest, .vcpu_count = 2};
    g_strlcpy((char *)the.domains[domid].uuid, name, sizeof(the.domains[domid].uuid));
    return linux_guest;
}

static struct fake_linux *new_linux(void)
{
    return fake_linux_new(&(struct fake_linux_options){.with_processes = true});
}

static void finish_lessons(void)
{
    guests_wait(the.guests, G_TIME_SPAN_HOUR);
}

static void next_pass(int64_t after_us)
{
    now_us += after_us;
    guests_update(the.guests, false);
    code_begin_round(the.code);
}

static int start(void **)
{
    const int messages = g_file_open_tmp(nullptr, &the.messages_path, nullptr);

    the.real_stderr = dup(STDERR_FILENO);
    dup2(messages, STDERR_FILENO);
    close(messages);
    the.path = g_strconcat(the.messages_path, ".data", nullptr);
    the.writer = example_create(the.path);

    create(HONEST, "honest", new_linux());
    create(BAD, "bad", new_linux());
    the.guests = guests_new(nullptr, nullptr, nullptr);
    finish_lessons();
    the.code = code_new(the.writer, nullptr, nullptr, true);
    the.contexts = contexts_new(the.writer);
    the.callers = callers_new(the.writer, the.code, nullptr, nullptr);
    guests_attach(the.guests, the.writer, the.code);
    the.ring.reader = (struct ring_reader){.header = &the.ring_header, .slot_count = 100};
    the.sampler = (struct sampler){.ring_count = 1, .rings = &the.ring};
    the.ring_header.head = BUDGET_PRESSED_PERCENT;
    guests_watch_rings(the.guests, &the.sampler);
    next_pass(PASS_US);
    return 0;
}

static int stop(void **)
{
    guests_free(the.guests);
    callers_free(the.callers);
    contexts_free(the.contexts);
    code_free(the.code);
    writer_free(the.writer);
    for (int domid = 0; domid < MAX_DOMAINS; domid++)
        g_clear_pointer(&the.domains[domid].linux_guest, fake_linux_free);
    dup2(the.real_stderr, STDERR_FILENO);
    close(the.real_stderr);
    g_unlink(the.path);
    g_unlink(the.messages_path);
    g_free(the.path);
    g_free(the.messages_path);
    memset(&the, 0, sizeof(the));
    return 0;
}

static struct recording *finish(void)
{
    guests_finish(the.guests);
    example_finish(g_steal_pointer(&the.writer));

    struct recording *recording = recording_open(the.path, true, nullptr);

    assert_non_null(recording);
    assert_null(recording->damage);
    return recording;
}

static void assert_one_message(const char *start, const char *phrase)
{
    g_autofree char *text = nullptr;

    assert_true(g_file_get_contents(the.messages_path, &text, nullptr, nullptr));
    assert_true(g_str_has_prefix(text, start));
    assert_non_null(strstr(text, phrase));
    assert_string_equal(strchr(text, '\n'), "\n");
}

static struct ring_context context_of(uint32_t domid, enum mode mode, uint32_t pid)
{
    struct ring_context context = {.domid = domid,
                                   .vcpu = 1,
                                   .mode = mode,
                                   .has_task = pid != 0,
                                   .entry_va = the.domains[domid].linux_guest->entry_va,
                                   .task = {.pid = pid, .tid = pid, .comm = "task"}};

    memcpy(context.uuid, the.domains[domid].uuid, sizeof(context.uuid));
    return context;
}

/* With the stacks that the.stacks has. */
static struct sample take(const struct ring_context *context, uint64_t ip)
{
    struct guest *guest = guests_note_sample(the.guests, context);
    struct place place = {
        .guest = &guest->code, .entry_va = context->entry_va, .mode = context->mode, .ip = ip};
    struct sample sample = {.context_id = contexts_find(the.contexts, guest, context, 0)};

    if (place.mode == MODE_USER)
        callers_find_user_leaf(the.code, context, &place);
    sample.location_id = code_locate(the.code, &place);
    sample.caller_id = callers_find(the.callers, &place, context, &the.stacks);
    the.stacks.present = 0;
    return sample;
}

static struct sample take_in_function(uint32_t domid, uint32_t number)
{
    const struct ring_context context = context_of(domid, MODE_KERNEL, 1 + number);

    return take(&context, the.domains[domid].linux_guest->text_va + FAKE_FUNCTIONS +
                              (uint64_t)number * FAKE_FUNCTION_SIZE);
}

static void assert_named(const struct recording *recording, struct sample sample, uint32_t number)
{
    const struct context *context = recording_context(recording, sample.context_id);
    const struct location *location = recording_location(recording, sample.location_id);
    g_autofree char *name = g_strdup_printf("function_%u", number);

    assert_int_equal(recording_task(recording, context->task_id)->pid, 1 + number);
    assert_non_null(recording_symbol(recording, location->symbol_id)->name);
    assert_string_equal(recording_symbol(recording, location->symbol_id)->name, name);
}

static void assert_bare(const struct recording *recording, struct sample sample, enum mode mode)
{
    const struct context *context = recording_context(recording, sample.context_id);

    assert_string_equal(recording_domain(recording, context->domain_id)->domain.name, "bad");
    assert_int_equal(context->vcpu, 1);
    assert_int_equal(context->task_id, ID_UNKNOWN);
    assert_int_equal(recording_location(recording, sample.location_id)->mode, mode);
    assert_int_equal(recording_location(recording, sample.location_id)->ip, 0);
}

static size_t heap_bytes(void)
{
    const struct mallinfo2 info = mallinfo2();

    return info.uordblks + info.hblkhd;
}

/* A new task at a new address each time. Returns the last sample. */
static struct sample storm(uint32_t domid, uint32_t count)
{
    static uint32_t serial;
    struct sample sample = {};

    while (count-- > 0) {
        const struct ring_context context = context_of(domid, MODE_USER, ++serial);

        sample = take(&context, ANON_VA + serial);
    }
    return sample;
}

#define STORM_SAMPLES (BUDGET_SAVED_BYTES / BUDGET_DEFINITION_BYTES / 3)

static void storm_of_tasks_spoils_only_its_own_samples(void **)
{
    const struct sample before = take_in_function(HONEST, 7);
    const size_t heap_before = heap_bytes();
    const struct sample last = storm(BAD, 2 * STORM_SAMPLES);

    assert_in_range(heap_bytes(), 0, heap_before + (16 << 20));

    const struct sample again = take_in_function(HONEST, 7);
    const struct sample fresh = take_in_function(HONEST, 8);

    next_pass(PASS_US);

    const struct sample recovered = take_in_function(BAD, 9);
    g_autoptr(Recording) recording = finish();

    assert_int_equal(again.context_id, before.context_id);
    assert_int_equal(again.location_id, before.location_id);
    assert_named(recording, fresh, 8);
    assert_named(recording, recovered, 9);
    assert_bare(recording, last, MODE_USER);
    assert_in_range(recording->tasks->len, STORM_SAMPLES / 2, STORM_SAMPLES);
    assert_one_message("domprof: bad (domain 2) ", "share of the recording");
}

static void reboot_brings_no_new_budget(void **)
{
    storm(BAD, STORM_SAMPLES);
    create(BAD + 1, "bad", g_steal_pointer(&the.domains[BAD].linux_guest));
    for (int i = 0; i < 8; i++)
        next_pass(G_TIME_SPAN_SECOND / 4);

    const struct sample last = storm(BAD + 1, STORM_SAMPLES / 10);
    g_autoptr(Recording) recording = finish();

    assert_bare(recording, last, MODE_USER);
}

static void endless_stacks_are_cut(void **)
{
    struct fake_linux *bad = the.domains[BAD].linux_guest;
    struct fake_process *process = fake_spawn(bad, fake_mount(bad, nullptr, nullptr));
    struct ring_context context = context_of(BAD, MODE_USER, process->pid);
    struct ring_stack *stack = &the.stacks.stacks[DOMPROF_STACK_USER];
    const uint64_t depth = 250;
    const uint64_t count = BUDGET_SAVED_BYTES / BUDGET_DEFINITION_BYTES / depth;
    struct sample sample = {};

    fake_map(bad, process, ANON_VA, 1 << 20, nullptr, nullptr, 0);
    context.task.space = process->space;
    stack->record = (struct domprof_stack_record){
        .ip = ANON_VA, .sp = STACK_VA, .bp = STACK_VA, .va = STACK_VA};
    stack->size_bytes = depth * 2 * sizeof(uint64_t);
    for (uint64_t turn = 0; turn < count; turn++) {
        for (uint64_t i = 0; i < depth; i++) {
            stack->words[2 * i] = STACK_VA + (i + 1) * 2 * sizeof(uint64_t);
            stack->words[2 * i + 1] = ANON_VA + 2 + turn * depth + i;
        }
        the.stacks.present = 1U << DOMPROF_STACK_USER;
        sample = take(&context, ANON_VA);
    }

    g_autoptr(Recording) recording = finish();
    const struct frame *frame = recording_frame(recording, sample.caller_id);
    const struct location *location = recording_location(recording, frame->location_id);

    assert_in_range(recording->frames->len, count * depth / 3, count * depth * 2 / 3);
    assert_string_equal(recording_symbol(recording, location->symbol_id)->name, STACK_CUT_SYMBOL);
    assert_int_equal(frame->caller_id, ID_UNKNOWN);
    assert_one_message("domprof: bad (domain 2) ", "share of the recording");
}

/* Each look at it takes 1,025 reads. */
static void make_bpf_list_cyclic(struct fake_linux *guest)
{
    struct fake_link *head = fake_linux_at(guest, guest->text_va + FAKE_BPF_LIST);
    struct fake_bpf_symbol *symbol = fake_alloc(guest, sizeof(*symbol));

    head->next = symbol->lnode.next = fake_va(guest, &symbol->lnode);
}

static void cyclic_list_gets_only_its_share_of_time(void **)
{
    const struct ring_context context = context_of(BAD, MODE_KERNEL, 1);
    const int64_t start_us = now_us;
    const unsigned int requests_before = the.domains[BAD].requests;
    struct sample honest[5000];

    make_bpf_list_cyclic(the.domains[BAD].linux_guest);
    for (uint32_t pass = 0; pass < G_N_ELEMENTS(honest); pass++) {
        take(&context, BPF_VA);
        honest[pass] = take_in_function(HONEST, pass);
        next_pass(1000);
    }

    const int64_t share_us = (now_us - start_us) * BUDGET_TIME_PERCENT / 100;
    g_autoptr(Recording) recording = finish();

    assert_in_range((the.domains[BAD].requests - requests_before) * REQUEST_US, share_us,
                    share_us + BUDGET_SAVED_TIME_US + PASS_US);
    for (uint32_t pass = 0; pass < G_N_ELEMENTS(honest); pass++)
        assert_named(recording, honest[pass], pass);
    assert_one_message("domprof: bad (domain 2) ", "share of the agent's time");
}

static void slow_walk_is_broken_off(void **)
{
    const struct ring_context context = context_of(BAD, MODE_KERNEL, 1);

    make_bpf_list_cyclic(the.domains[BAD].linux_guest);
    take(&context, BPF_VA);
    next_pass(PASS_US);
    the.delay_us = 10000;

    const int64_t start_us = now_us;

    take(&context, BPF_VA);
    assert_in_range(now_us - start_us, BUDGET_SAVED_TIME_US,
                    BUDGET_SAVED_TIME_US + 2 * the.delay_us);

    const struct sample honest = take_in_function(HONEST, 3);
    g_autoptr(Recording) recording = finish();

    assert_named(recording, honest, 3);
}

static void time_is_not_refused_while_the_rings_have_room(void **)
{
    const struct ring_context context = context_of(HONEST, MODE_KERNEL, 1);
    struct budget *budget = guests_note_sample(the.guests, &context)->code.budget;

    the.ring_header.head = BUDGET_PRESSED_PERCENT - 1;
    for (int64_t spent_us = PASS_US; spent_us < BUDGET_PRESSED_PASS_US; spent_us += PASS_US) {
        assert_true(budget_begin_work(budget));
        now_us += PASS_US;
        budget_end_work(budget);
    }
    assert_null(budget_take_news(budget));

    the.ring_header.head++;
    now_us += 1000;
    assert_false(budget_allows_work(budget));

    /* Nor may a pass last for ever when the rings stay as they are, as after a stop. */
    the.ring_header.head--;
    now_us += 1000;
    assert_true(budget_allows_work(budget));
    now_us += PASS_US;
    assert_false(budget_allows_work(budget));

    next_pass(0);
    assert_true(budget_allows_work(budget));
}

static void many_slow_guests_cannot_stall_a_pass(void **)
{
    struct fake_linux *bad = the.domains[BAD].linux_guest;
    struct fake_kernfs_node *node = fake_alloc(bad, sizeof(*node));
    const uint32_t first = BAD + 1;
    const uint32_t end = first + 20;

    /* A cgroup that is its own parent. */
    *node = (struct fake_kernfs_node){
        .count = 1, .parent = fake_va(bad, node), .name = fake_va(bad, fake_alloc(bad, 256))};
    for (uint32_t domid = first; domid < end; domid++) {
        g_autofree char *name = g_strdup_printf("bad%u", domid);

        create(domid, name, bad);

        const struct ring_context context = context_of(domid, MODE_KERNEL, 0);

        take(&context, 0);
    }
    next_pass(G_TIME_SPAN_SECOND);
    finish_lessons();
    next_pass(G_TIME_SPAN_SECOND);
    the.ring_header.head = BUDGET_URGENT_PERCENT;

    const int64_t start_us = now_us;

    for (uint32_t domid = first; domid < end; domid++) {
        for (uint32_t pid = 1; pid <= 1000; pid++) {
            struct ring_context context = context_of(domid, MODE_KERNEL, pid);

            node->id = pid;
            context.task.cgroup = (struct domprof_object){fake_va(bad, node), pid};
            take(&context, bad->entry_va);
        }
        the.domains[domid].linux_guest = nullptr;
    }
    assert_in_range(now_us - start_us, BUDGET_URGENT_PASS_US / 2, BUDGET_URGENT_PASS_US);

    const struct sample honest = take_in_function(HONEST, 3);
    g_autoptr(Recording) recording = finish();

    assert_named(recording, honest, 3);
}

static void stop_of_the_agent_is_not_held_against_a_guest(void **)
{
    const struct ring_context context = context_of(HONEST, MODE_KERNEL, 1);
    struct budget *budget = guests_note_sample(the.guests, &context)->code.budget;

    assert_true(budget_begin_work(budget));
    now_us += G_TIME_SPAN_HOUR;
    budget_end_work(budget);
    assert_true(budget_allows_work(budget));
}

static void ask_for_lesson(uint32_t domid)
{
    const struct ring_context context = context_of(domid, MODE_KERNEL, 0);

    the.domains[domid].requests = 0;
    take(&context, context.entry_va);
    next_pass(0);
}

/* Its page tables keep dying, and each time every vCPU is asked for others. */
static void create_elusive(uint32_t domid, const char *name)
{
    create(domid, name, new_linux())->process_lifetime_reads = 4;
    the.domains[domid].vcpu_count = 128;
    next_pass(G_TIME_SPAN_SECOND);
}

static void slow_lesson_is_cut_short(void **)
{
    create_elusive(BAD + 1, "elusive");

    const int64_t start_us = now_us;

    ask_for_lesson(BAD + 1);
    finish_lessons();
    assert_int_equal(the.domains[BAD + 1].requests, BUDGET_LESSON_REQUESTS);
    assert_int_equal(now_us - start_us, REQUEST_US * BUDGET_LESSON_REQUESTS);
    guests_finish(the.guests);
    assert_one_message("domprof: the tasks of elusive ", "not found in 8192 reads");
}

static void newcomer_is_learned_before_those_that_took_long(void **)
{
    const uint32_t newcomer = BAD + 4;

    for (uint32_t domid = BAD + 1; domid < newcomer; domid++) {
        create_elusive(domid, (char[]){(char)('a' + domid), '\0'});
        ask_for_lesson(domid);
        finish_lessons();
    }
    create(newcomer, "newcomer", new_linux());
    next_pass(G_TIME_SPAN_SECOND);

    g_mutex_lock(&gate);
    for (uint32_t domid = BAD + 1; domid <= newcomer; domid++)
        ask_for_lesson(domid);
    g_mutex_unlock(&gate);
    finish_lessons();

    unsigned int ahead = 0;

    for (uint32_t domid = BAD + 1; domid < newcomer; domid++)
        ahead += the.domains[domid].first_request_us < the.domains[newcomer].first_request_us;
    assert_in_range(ahead, 0, 1);
}

static void changing_entry_is_learned_ever_less_often(void **)
{
    unsigned int lessons = 0;

    for (int64_t us = 0; us < 10 * G_TIME_SPAN_MINUTE; us += PASS_US) {
        the.domains[BAD].linux_guest->entry_va ^= 8;
        now_us += PASS_US;
        ask_for_lesson(BAD);
        finish_lessons();
        lessons += the.domains[BAD].requests > 8;
    }
    assert_in_range(lessons, 10, 25);
}

static void memory_stays_flat_while_guests_come_and_go(void **)
{
    struct fake_linux *linux_guest = new_linux();
    size_t settled_bytes = 0;

    for (uint32_t life = 0; life < 60; life++) {
        g_autofree char *name = g_strdup_printf("life%u", life);

        create(BAD + 1, name, linux_guest);
        ask_for_lesson(BAD + 1);
        finish_lessons();
        for (uint32_t number = 0; number < 2000; number++)
            take_in_function(BAD + 1, number);
        storm(BAD + 1, 2000);
        the.domains[BAD + 1].linux_guest = nullptr;
        for (int i = 0; i < 5; i++)
            next_pass(10 * G_TIME_SPAN_SECOND);
        assert_true(writer_flush(the.writer, &example.progress, nullptr));
        if (life == 10)
            settled_bytes = heap_bytes();
    }
    assert_in_range(heap_bytes(), 0, settled_bytes + (128 << 10));
    fake_linux_free(linux_guest);
}

static const char *first_function(struct linux_kernel *kernel, const struct fake_linux *guest)
{
    struct code_name name;

    assert_true(linux_kernel_find_code(kernel, guest->text_va + FAKE_FUNCTIONS + 1, &name));
    assert_int_equal(name.symbol_offset, FAKE_FUNCTIONS);
    return name.symbol;
}

static void only_equal_kernels_share_their_names(void **)
{
    struct fake_linux *first = fake_linux_new(&(struct fake_linux_options){});
    struct fake_linux *slid = fake_linux_new(&(struct fake_linux_options){.slide = 2 << 20});
    struct fake_linux *liar = fake_linux_new(&(struct fake_linux_options){});
    char *token = memmem(liar->image + FAKE_KALLSYMS, liar->kallsyms_size, FAKE_LONG_TOKEN,
                         strlen(FAKE_LONG_TOKEN));

    /* One letter of one name differs, under the same build-id. */
    token[0] = 'b';

    struct linux_kernel *of_liar = linux_kernel_learn(&liar->memory, nullptr);
    struct linux_kernel *of_first = linux_kernel_learn(&first->memory, nullptr);
    struct linux_kernel *of_slid = linux_kernel_learn(&slid->memory, nullptr);

    assert_ptr_equal(first_function(of_first, first), first_function(of_slid, slid));
    assert_ptr_not_equal(first_function(of_first, first), first_function(of_liar, liar));
    linux_kernel_free(of_first);
    linux_kernel_free(of_liar);
    assert_string_equal(first_function(of_slid, slid), "function_0");
    linux_kernel_free(of_slid);
    fake_linux_free(first);
    fake_linux_free(slid);
    fake_linux_free(liar);
}

static struct symtab *join_one_symbol(uint64_t address, uint64_t size, const char *name,
                                      int aliases)
{
    struct symtab *symbols = symtab_new();

    for (int i = 0; i <= aliases; i++)
        symtab_add(symbols, address, size, name);
    symtab_seal(symbols);
    return shared_symbols_join(symbols);
}

static void only_equal_tables_are_shared(void **)
{
    struct symtab *first = join_one_symbol(16, 8, "main", 0);
    struct symtab *second = join_one_symbol(16, 8, "main", 0);
    /* The last has the same symbols in more memory, which its sharers would be charged for. */
    struct symtab *others[] = {join_one_symbol(17, 8, "main", 0), join_one_symbol(16, 9, "main", 0),
                               join_one_symbol(16, 8, "maim", 0),
                               join_one_symbol(16, 8, nullptr, 0),
                               join_one_symbol(16, 8, "main", 100)};
    uint64_t start;

    assert_ptr_equal(first, second);
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
        assert_false(symtab_equal(first, others[i]));
        assert_ptr_not_equal(first, others[i]);
        shared_symbols_leave(others[i]);
    }
    shared_symbols_leave(first);
    assert_string_equal(symtab_find(second, 20, &start), "main");
    shared_symbols_leave(second);
}

/* The guest runs a real program, for the sake of its frames. */
static void rules_are_forgotten_and_found_again(void **)
{
    struct fake_linux *guest = the.domains[BAD].linux_guest;
    struct fake_mount *top = fake_mount(guest, nullptr, nullptr);
    struct fake_dentry *entry = fake_entry(guest, fake_root(guest, top), "program");
    struct fake_process *process = fake_spawn(guest, top);
    const struct user_task task = {.pid = process->pid, .space = process->space};
    g_autoptr(GMappedFile) file = g_mapped_file_new("/bin/bash", false, nullptr);
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
    const uint64_t size = g_bytes_get_size(bytes);
    struct linux_kernel *kernel = linux_kernel_learn(&guest->memory, nullptr);
    struct programs *programs = programs_new(kernel, nullptr, true);
    const size_t heap_before = heap_bytes();
    struct user_code code;
    struct unwind_rule rule;
    uint64_t offset = 0;

    fake_create(guest, entry, bytes);
    fake_map(guest, process, ANON_VA, size / FAKE_PAGE_BYTES + 1, top, entry, 0);
    while (programs_find(programs, &task, ANON_VA + offset, &code) &&
           programs_find_rule(programs, &code, &rule))
        offset++;
    assert_int_equal(offset, ALLOWANCE_MAX_RULES);

    for (; offset < size; offset++) {
        if (offset % 1024 == 0)
            programs_begin_round(programs);
        assert_true(programs_find(programs, &task, ANON_VA + offset, &code));
        assert_non_null(code.cfi);
        assert_true(programs_find_rule(programs, &code, &rule));
    }
    assert_in_range(heap_bytes(), 0, heap_before + (16 << 20));
    programs_free(programs);
    linux_kernel_free(kernel);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)
    const struct CMUnitTest tests[] = {
        TEST(storm_of_tasks_spoils_only_its_own_samples),
        TEST(reboot_brings_no_new_budget),
        TEST(endless_stacks_are_cut),
        TEST(cyclic_list_gets_only_its_share_of_time),
        TEST(slow_walk_is_broken_off),
        TEST(time_is_not_refused_while_the_rings_have_room),
        TEST(many_slow_guests_cannot_stall_a_pass),
        TEST(stop_of_the_agent_is_not_held_against_a_guest),
        TEST(slow_lesson_is_cut_short),
        TEST(newcomer_is_learned_before_those_that_took_long),
        TEST(changing_entry_is_learned_ever_less_often),
        TEST(memory_stays_flat_while_guests_come_and_go),
        TEST(rules_are_forgotten_and_found_again),
        cmocka_unit_test(only_equal_kernels_share_their_names),
        cmocka_unit_test(only_equal_tables_are_shared),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
