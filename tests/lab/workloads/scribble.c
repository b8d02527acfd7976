/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * scribble ROUNDS SEED: in dom0, gives the sampler random bytes in all that dom0 can write, and
 * prints JSON on how far they got. In each round a session samples with stacks while its rings and
 * recipes are spoiled; then come requests that are valid, nearly valid or noise.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/sampler.h"
#include "agent/window.h"

#define RING_PAGES         8
#define RING_BYTES         ((size_t)RING_PAGES * DOMPROF_PAGE_BYTES)
#define USER_STACK_BYTES   4096
#define COST_PERMILLE      250
#define SAMPLES_PER_ROUND  400
#define PASSES_PER_ROUND   100
#define REQUESTS_PER_ROUND 1000
#define PATIENCE_US        ((int64_t)60 * G_USEC_PER_SEC)
#define OPS                (DOMPROF_OP_ADMIT + 1) /* With 0, for all that do not exist. */

static GRand *dice;
static uint32_t noise[2 * RING_BYTES / sizeof(uint32_t)]; /* Dice are too slow for whole rings. */
static struct sampler *sampler;
static struct events events;
static GArray *recipes; /* The true struct domprof_set_recipe of each domain. */

static struct {
    uint64_t pages, samples, ring_writes, recipes, requests;
    unsigned int accepted[OPS];
} tally;

static uint32_t below(size_t limit)
{
    return g_rand_int_range(dice, 0, (int32_t)limit);
}

static void fill(void *memory, size_t size)
{
    memcpy(memory, &noise[below(G_N_ELEMENTS(noise) / 2)], size);
}

/* Changes up to three words, mostly to values near the old one or at an edge. */
static void mutate(void *memory, size_t size)
{
    uint32_t *words = memory;

    for (uint32_t count = below(4); count > 0; count--) {
        uint32_t *word = &words[below(size / sizeof(*words))];
        const uint32_t choices[] = {0,
                                    UINT32_MAX,
                                    1U << below(32),
                                    *word ^ 1U << below(32),
                                    *word + below(33) - 16,
                                    g_rand_int(dice)};

        *word = choices[below(G_N_ELEMENTS(choices))];
    }
}

/* A recipe that is nearly true takes the sampler much further than noise does. */
static bool learn_recipes(GError **error)
{
    g_autoptr(GArray) domains = xen_list_domains(sampler->xen);

    recipes = g_array_new(false, false, sizeof(struct domprof_set_recipe));
    for (unsigned int i = 0; i < domains->len; i++) {
        const xc_domaininfo_t *info = &g_array_index(domains, xc_domaininfo_t, i);
        struct domprof_set_recipe set = {.domain.domid = info->domain};
        const struct domprof_recipe *recipe;
        struct linux_kernel *kernel;
        struct window window;

        memcpy(set.domain.uuid, info->handle, sizeof(set.domain.uuid));
        window_init(&window, sampler->control, &set.domain, info->max_vcpu_id + 1);
        if (!(kernel = linux_kernel_learn(&window.memory, error)) ||
            !(recipe = linux_kernel_recipe(kernel, error)))
            return false;
        set.recipe = *recipe;
        g_array_append_val(recipes, set);
        linux_kernel_free(kernel);
    }
    return true;
}

static struct domprof_set_recipe any_true_recipe(void)
{
    return g_array_index(recipes, struct domprof_set_recipe, below(recipes->len));
}

static void spoil_a_recipe(void)
{
    struct domprof_request request = {.op = DOMPROF_OP_SET_RECIPE,
                                      .u.set_recipe = any_true_recipe()};
    struct domprof_recipe *recipe = &request.u.set_recipe.recipe;
    const size_t first_offset = offsetof(struct domprof_recipe, task_pid);

    if (below(8) == 0)
        fill((char *)recipe + first_offset, sizeof(*recipe) - first_offset);
    mutate(recipe, sizeof(*recipe));
    tally.recipes += control_call(sampler->control, &request, nullptr, 0) == 0;
}

/* A random tail reads as a full ring, so most are near the head, where the sampler writes on. */
static void spoil_a_ring(const struct ring_reader *ring, uint64_t *head)
{
    volatile struct domprof_ring_header *header = ring->header;
    const uint64_t seen_head = header->head;
    const uint64_t spread = 2 * (uint64_t)ring->slot_count;

    /* The sampler's next write brings the true head back. */
    if (seen_head > *head && seen_head - *head <= spread) {
        *head = seen_head;
        tally.ring_writes++;
    }
    fill(ring->header, DOMPROF_PAGE_BYTES);
    if (below(4) > 0)
        header->tail = *head + 8 - (below(2) ? 8 : below(spread));
    fill((char *)ring->header + DOMPROF_PAGE_BYTES, RING_BYTES);
    tally.pages += 1 + RING_PAGES;
}

static bool spoil_a_session(GError **error)
{
    const int64_t deadline_us = g_get_monotonic_time() + PATIENCE_US;
    const struct session_sizes sizes = {RING_PAGES, USER_STACK_BYTES, COST_PERMILLE};
    g_autofree uint64_t *heads = g_new0(uint64_t, sampler->xen->cpu_count);
    struct domprof_request request = {.op = DOMPROF_OP_STATUS};

    if (!sampler_open_session(sampler, &events, sizes, nullptr, error) ||
        !sampler_start(sampler, error))
        return false;
    for (int pass = 0; pass < PASSES_PER_ROUND || request.u.status.taken < SAMPLES_PER_ROUND;
         pass++) {
        for (uint32_t i = 0; i < sampler->ring_count; i++) {
            spoil_a_ring(&sampler->rings[i].reader, &heads[i]);
            spoil_a_recipe();
        }
        if (control_call(sampler->control, &request, nullptr, 0) != 0 ||
            request.u.status.sampling_cpus != sampler->ring_count ||
            g_get_monotonic_time() > deadline_us)
            return failure(error, "the sampler has stopped");
    }
    tally.samples += request.u.status.taken;
    return true;
}

/* Returns the size of the arguments. */
static size_t make_valid(struct domprof_request *request)
{
    const struct domprof_set_recipe set = any_true_recipe();

    switch (request->op) {
    case DOMPROF_OP_OPEN:
        request->u.open = (struct domprof_open){.ring_pages = 1U << below(4),
                                                .event_count = 1 + below(events.count),
                                                .user_stack_bytes = below(2) * USER_STACK_BYTES,
                                                .cost_permille = COST_PERMILLE};
        memcpy(request->u.open.events, events.configs, sizeof(events.configs));
        return offsetof(struct domprof_open, events) + events.count * sizeof(events.configs[0]);
    case DOMPROF_OP_ADD_CPU:
        request->u.add_cpu.cpu = below(sampler->xen->cpu_count);
        return sizeof(request->u.add_cpu);
    case DOMPROF_OP_SET_RECIPE:
        request->u.set_recipe = set;
        return sizeof(set);
    case DOMPROF_OP_VCPU_STATE:
        request->u.vcpu_state.domain = set.domain;
        return sizeof(request->u.vcpu_state);
    case DOMPROF_OP_READ:
        request->u.read = (struct domprof_read){.domain = set.domain,
                                                .root_frame = set.recipe.root_frame,
                                                .guest_va = set.recipe.entry_va};
        return sizeof(request->u.read);
    case DOMPROF_OP_DOMAIN_TIMES:
        request->u.domain_times.domain = set.domain;
        return sizeof(set.domain);
    case DOMPROF_OP_ADMIT:
        request->u.admit = set.domain;
        return sizeof(set.domain);
    case DOMPROF_OP_XEN_SYMBOL:
        request->u.xen_symbol.xen_va = 0xffff82d040200000 + below(0x400000);
        return sizeof(uint64_t);
    default:
        return sizeof(struct domprof_node_range);
    }
}

static void send_a_request(void)
{
    static uint8_t data[DOMPROF_MAX_DATA_BYTES];
    const uint32_t op = below(OPS);
    struct domprof_request request = {.op = op};

    if (below(8) == 0)
        fill(&request.u, sizeof(request.u));
    else
        mutate(&request.u, make_valid(&request));
    if (op == 0)
        request.op = g_rand_int(dice) << 8;
    tally.accepted[op] +=
        control_call(sampler->control, &request, data, below(1 + (sizeof(data) >> below(12)))) == 0;
    tally.requests++;
}

static bool scribble(const struct xen *xen, unsigned long rounds, GError **error)
{
    static char names[] = "timer,ibs_op,ibs_fetch,cycles";

    if (!events_parse(&events, (char *[]){names, nullptr}, nullptr, nullptr, error) ||
        !(sampler = sampler_load(xen, error)) || !learn_recipes(error))
        return false;
    for (unsigned long round = 0; round < rounds; round++) {
        for (size_t i = 0; i < G_N_ELEMENTS(noise); i++)
            noise[i] = g_rand_int(dice);
        if (!spoil_a_session(error))
            return false;
        for (int i = 0; i < REQUESTS_PER_ROUND; i++)
            send_a_request();
        sampler_close_session(sampler);
    }
    return sampler_unload(sampler, error);
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(Xen) xen = nullptr;

    if (argc != 3)
        errx(2, "usage: scribble ROUNDS SEED");
    dice = g_rand_new_with_seed(strtoul(argv[2], nullptr, 10));
    if (!(xen = xen_open(&error)) || !scribble(xen, strtoul(argv[1], nullptr, 10), &error))
        errx(1, "%s", error->message);

    printf("{\"pages\": %" PRIu64 ", \"samples\": %" PRIu64 ", \"ring_writes\": %" PRIu64
           ", \"recipes\": %" PRIu64 ", \"requests\": %" PRIu64 ", \"accepted\": [",
           tally.pages, tally.samples, tally.ring_writes, tally.recipes, tally.requests);
    for (unsigned int op = 0; op < OPS; op++)
        printf("%s%u", op ? ", " : "", tally.accepted[op]);
    puts("]}");
    return 0;
}
