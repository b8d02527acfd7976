/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/guests.h"

#include <malloc.h>
#include <string.h>

#include "agent/selection.h"
#include "decode/cli/command.h"

#define SWEEP_PERIOD_US       (G_USEC_PER_SEC / 4)
#define FIRST_LESSON_DELAY_US (G_USEC_PER_SEC / 5)
#define LAST_LESSON_DELAY_US  ((int64_t)60 * G_USEC_PER_SEC)

#define NS_PER_S   UINT64_C(1000000000)
#define ID_LIFE_NS (120 * NS_PER_S)

/* A domain's last samples reach the agent after the domain has left the list. */
#define SWEEPS_UNTIL_GONE 4

struct guests {
    const struct xen *xen;
    struct control *control;
    char *const *selection;
    struct writer *writer;
    struct code *code;
    struct learner *learner;
    struct budgets *budgets;

    GPtrArray *all;
    struct guest *newest[DOMID_IDLE + 1]; /* By domain id. */
    uint64_t sweep;
    int64_t next_sweep_us;
    uint64_t times_noted_ns;
};

static void free_guest(void *pointer)
{
    struct guest *guest = pointer;

    budget_release(guest->code.budget);
    guest_code_clear(&guest->code);
    guest_contexts_clear(&guest->contexts);
    g_free(guest->name);
    g_free(guest->problem);
    g_free(guest);
}

static struct domain describe(const struct guest *guest)
{
    struct domain domain = {.name = guest->name, .domid = guest->window.domain.domid};

    memcpy(domain.uuid, guest->window.domain.uuid, sizeof(domain.uuid));
    return domain;
}

/* The toolstack names a domain after making it, and renames one that has migrated in. */
static void update_name(struct guests *guests, struct guest *guest)
{
    const struct domprof_domain *domain = &guest->window.domain;
    char *name;

    if (guest->name && !g_str_has_suffix(guest->name, "--incoming"))
        return;
    name = domain->domid == DOMID_IDLE ? g_strdup(IDLE_DOMAIN_NAME)
                                       : xen_domain_name(guests->xen, domain->domid, domain->uuid);

    const bool is_renamed = name && g_strcmp0(name, guest->name) != 0;

    if (name) {
        g_free(guest->name);
        guest->name = name;
    }
    guest->selected |= selection_includes(guests->selection, name, domain->domid, domain->uuid);

    if (is_renamed && guest->id != ID_UNKNOWN) {
        const struct domain renamed = describe(guest);

        writer_amend_domain(guests->writer, guest->id, &renamed);
    }
}

static bool is_guest(const struct guest *guest, uint32_t domid, const uint8_t uuid[16])
{
    return guest && guest->window.domain.domid == domid &&
           memcmp(guest->window.domain.uuid, uuid, sizeof(guest->window.domain.uuid)) == 0;
}

static struct guest *find_guest(struct guests *guests, uint32_t domid, const uint8_t uuid[16])
{
    struct guest **newest = &guests->newest[MIN(domid, DOMID_IDLE)];
    struct domprof_domain domain = {.domid = domid};
    struct guest *guest;

    if (is_guest(*newest, domid, uuid))
        return *newest;
    for (unsigned int i = 0; *newest && i < guests->all->len; i++)
        if (is_guest(guests->all->pdata[i], domid, uuid))
            return guests->all->pdata[i];

    memcpy(domain.uuid, uuid, sizeof(domain.uuid));
    guest = g_new0(struct guest, 1);
    window_init(&guest->window, guests->control, &domain, 1);
    guest->window.budget = guest->code.budget = budgets_hold(guests->budgets, &domain);
    guest->last_seen_sweep = guests->sweep;
    update_name(guests, guest);
    g_ptr_array_add(guests->all, guest);
    return *newest = guest;
}

/* A NULL recipe drops the one that the sampler has. */
static bool set_recipe(struct guests *guests, const struct guest *guest,
                       const struct domprof_recipe *recipe)
{
    struct domprof_request request = {.op = DOMPROF_OP_SET_RECIPE,
                                      .u.set_recipe.domain = guest->window.domain};

    if (recipe)
        request.u.set_recipe.recipe = *recipe;
    return control_call(guests->control, &request, nullptr, 0) == 0;
}

static void begin_lesson(struct guests *guests, struct guest *guest)
{
    guest->learning = true;
    guest->lesson = (struct lesson){
        .window = &guest->window, .owner = guest, .earlier_us = guest->code.budget->lessons_us};
    learner_submit(guests->learner, &guest->lesson);
}

static void end_lesson(struct guests *guests, struct lesson *lesson)
{
    struct guest *guest = lesson->owner;
    const bool is_newest = guests->newest[guest->window.domain.domid] == guest;

    guest->code.budget->lessons_us += lesson->took_us;
    if (lesson->kernel) {
        const struct domprof_recipe *recipe = linux_kernel_recipe(lesson->kernel, &lesson->error);

        guest->has_recipe = is_newest && set_recipe(guests, guest, recipe) && recipe;
        guest_code_set_kernel(&guest->code, guests->code, lesson->kernel);
    }
    g_free(guest->problem);
    guest->problem =
        lesson->error && !guest->has_recipe ? g_strdup(lesson->error->message) : nullptr;
    g_clear_error(&lesson->error);

    /* Ever slower, even after success, so that no guest can keep the agent busy. */
    guest->lesson_delay_us =
        CLAMP(guest->lesson_delay_us * 3 / 2, FIRST_LESSON_DELAY_US, LAST_LESSON_DELAY_US);
    guest->next_lesson_us = g_get_monotonic_time() + guest->lesson_delay_us;
    guest->learning = false;
    guest->wants_lesson = false;
}

static const char *name_to_tell(const struct guest *guest)
{
    return guest->name ? guest->name : "a guest";
}

static void tell_budget_news(const struct guest *guest)
{
    for (const char *news; (news = budget_take_news(guest->code.budget));) {
        g_autofree char *message = g_strdup_printf("%s (domain %u) %s", name_to_tell(guest),
                                                   guest->window.domain.domid, news);

        command_complain(message);
    }
}

static void tell_problem(struct guest *guest)
{
    g_autofree char *message = nullptr;

    tell_budget_news(guest);
    if (!guest->was_sampled || guest->window.domain.domid == DOMID_IDLE || guest->has_recipe)
        return;
    if (!guest->problem && !guest->code.kernel)
        window_check(&guest->window, &guest->lesson.error);
    message = g_strdup_printf(
        "the tasks of %s (domain %u) have no names: %s; `domprof report -s domain,root,ip` shows "
        "its samples by page-table root and address",
        name_to_tell(guest), guest->window.domain.domid,
        guest->problem        ? guest->problem
        : guest->lesson.error ? guest->lesson.error->message
                              : "no 64-bit Linux was seen running in it");
    g_clear_error(&guest->lesson.error);
    command_complain(message);
}

static void retire_gone_guests(struct guests *guests)
{
    const unsigned int count_before = guests->all->len;

    for (unsigned int i = guests->all->len; i-- > 0;) {
        struct guest *guest = guests->all->pdata[i];
        const uint32_t domid = guest->window.domain.domid;

        if (domid >= DOMID_FIRST_RESERVED || guest->learning ||
            guests->sweep - guest->last_seen_sweep < SWEEPS_UNTIL_GONE)
            continue;
        tell_problem(guest);
        if (guests->newest[domid] == guest) {
            set_recipe(guests, guest, nullptr);
            guests->newest[domid] = nullptr;
        }
        g_ptr_array_remove_index_fast(guests->all, i);
    }
    /* What a guest held lies between what others hold, where free() does not give it back. */
    if (guests->all->len < count_before)
        malloc_trim(0);
}

static void sweep(struct guests *guests, bool is_behind)
{
    g_autoptr(GArray) domains = xen_list_domains(guests->xen);

    guests->next_sweep_us = g_get_monotonic_time() + SWEEP_PERIOD_US;
    if (!domains)
        return;

    /* A backlog may hold samples of a guest that is long gone. */
    guests->sweep += !is_behind;
    for (unsigned int i = 0; i < domains->len; i++) {
        const xc_domaininfo_t *info = &g_array_index(domains, xc_domaininfo_t, i);
        struct guest *guest = find_guest(guests, info->domain, info->handle);

        guests->newest[info->domain] = guest;
        guest->last_seen_sweep = guests->sweep;
        guest->code.budget->vcpu_count = info->max_vcpu_id + 1;
        if (!guest->learning)
            guest->window.memory.vcpu_count = info->max_vcpu_id + 1;
        update_name(guests, guest);
    }
    retire_gone_guests(guests);
}

struct guests *guests_new(const struct xen *xen, struct control *control, char *const *selection)
{
    struct guests *guests = g_new0(struct guests, 1);

    guests->xen = xen;
    guests->control = control;
    guests->selection = selection;
    guests->learner = learner_new();
    guests->budgets = budgets_new();
    guests->all = g_ptr_array_new_with_free_func(free_guest);

    sweep(guests, false);
    for (unsigned int i = 0; i < guests->all->len; i++) {
        struct guest *guest = guests->all->pdata[i];

        if (guest->selected)
            begin_lesson(guests, guest);
    }
    return guests;
}

void guests_wait(struct guests *guests, int64_t timeout_us)
{
    const int64_t deadline_us = g_get_monotonic_time() + timeout_us;
    struct lesson *lesson;

    while ((lesson = learner_collect(guests->learner, deadline_us - g_get_monotonic_time())))
        end_lesson(guests, lesson);
}

static void end_all_lessons(struct guests *guests)
{
    learner_cancel(guests->learner);
    guests_wait(guests, G_MAXINT64 / 4);
}

void guests_free(struct guests *guests)
{
    if (!guests)
        return;
    end_all_lessons(guests);
    learner_free(guests->learner);
    g_ptr_array_unref(guests->all);
    budgets_free(guests->budgets);
    g_free(guests);
}

void guests_attach(struct guests *guests, struct writer *writer, struct code *code)
{
    guests->writer = writer;
    guests->code = code;
    for (unsigned int i = 0; i < guests->all->len; i++) {
        struct guest *guest = guests->all->pdata[i];

        guest->id = ID_UNKNOWN;
        guest_code_forget_ids(&guest->code);
        guest_contexts_clear(&guest->contexts);
    }
    budgets_begin_file(guests->budgets);
}

static void define_domain(struct guests *guests, struct guest *guest)
{
    const struct domain domain = describe(guest);

    guest->id = writer_add_domain(guests->writer, &domain);
}

static void note_times(struct guests *guests, struct guest *guest, uint64_t xen_now_ns)
{
    struct domprof_request request = {.op = DOMPROF_OP_DOMAIN_TIMES,
                                      .u.domain_times.domain = guest->window.domain};

    if (control_call(guests->control, &request, nullptr, 0) != 0)
        return;

    struct domain_time time = {
        .time_ns = xen_now_ns,
        .span_ns = xen_now_ns - guests->times_noted_ns,
        .running_ns = request.u.domain_times.running_ns - guest->times.running_ns,
        .waiting_ns = request.u.domain_times.waiting_ns - guest->times.waiting_ns,
    };

    /* Xen adds up a vCPU's present state by this CPU's clock, so a sum can step back a little. */
    if ((int64_t)time.running_ns < 0 || (int64_t)time.waiting_ns < 0)
        return;
    guest->times = request.u.domain_times;
    if (!guests->writer || (!time.running_ns && !time.waiting_ns))
        return;
    if (guest->id == ID_UNKNOWN)
        define_domain(guests, guest);
    time.domain_id = guest->id;
    writer_add_domain_time(guests->writer, &time);
}

/* Each process brings addresses of its own, so the ids of those that have ended must go. */
static void drop_stale_ids(struct guests *guests, struct guest *guest, uint64_t xen_now_ns)
{
    /* Guests take turns, so that no pass over the rings is long. */
    const uint64_t shift_ns = guest->window.domain.domid * NS_PER_S;

    if ((xen_now_ns + shift_ns) / ID_LIFE_NS == (guests->times_noted_ns + shift_ns) / ID_LIFE_NS)
        return;
    guest_code_drop_stale_ids(&guest->code);
    guest_contexts_drop_stale(&guest->contexts);
}

void guests_note_times(struct guests *guests, uint64_t xen_now_ns)
{
    if (!guests->writer)
        sweep(guests, false);
    for (unsigned int i = 0; i < guests->all->len; i++) {
        struct guest *guest = guests->all->pdata[i];

        if (guest->selected && guest->window.domain.domid < DOMID_FIRST_RESERVED)
            note_times(guests, guest, xen_now_ns);
        drop_stale_ids(guests, guest, xen_now_ns);
    }
    guests->times_noted_ns = xen_now_ns;
}

void guests_watch_rings(struct guests *guests, const struct sampler *sampler)
{
    budgets_watch_rings(guests->budgets, sampler);
}

struct guest *guests_note_sample(struct guests *guests, const struct ring_context *context)
{
    struct guest *guest = find_guest(guests, context->domid, context->uuid);

    if (!guest->selected)
        return guest;

    guest->was_sampled = context->domid != DOMID_INVALID;
    if (guest->id == ID_UNKNOWN && guest->was_sampled)
        define_domain(guests, guest);

    /* A new kernel, or a recipe that has stopped working. A later task clears the doubt. */
    if (context->has_task)
        guest->wants_lesson = false;
    else if (context->entry_va != 0)
        guest->wants_lesson = context->entry_va != guest->code.entry_va || guest->has_recipe;
    return guest;
}

void guests_update(struct guests *guests, bool is_behind)
{
    const int64_t now_us = g_get_monotonic_time();

    guests_wait(guests, 0);
    budgets_refill(guests->budgets);
    if (now_us >= guests->next_sweep_us)
        sweep(guests, is_behind);

    for (unsigned int i = 0; i < guests->all->len; i++) {
        struct guest *guest = guests->all->pdata[i];

        tell_budget_news(guest);
        if (guest->wants_lesson && !guest->learning && now_us >= guest->next_lesson_us)
            begin_lesson(guests, guest);
    }
}

void guests_finish(struct guests *guests)
{
    end_all_lessons(guests);
    for (unsigned int i = 0; i < guests->all->len; i++)
        tell_problem(guests->all->pdata[i]);
}
