/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/budget.h"

#include <glib.h>
#include <string.h>
#include <time.h>

#include "agent/sampler.h"

/* No single step works this long. If it seems to, the agent was stopped or dom0 had no CPU. */
#define LONGEST_STEP_US (BUDGET_SAVED_TIME_US / 2)

/* By then an unused budget is as good as new. */
#define KEEP_RELEASED_US (300 * G_TIME_SPAN_SECOND)

struct budgets {
    GPtrArray *all;
    unsigned int held_count;
    int64_t refilled_us;
    const struct sampler *sampler;
    uint64_t fill_percent;
    int64_t measured_us;
};

/*
 * This clock moves only at the kernel's tick, but costs a few nanoseconds and never
 * a system call. Short steps are charged a whole tick now and then, which averages out.
 */
static int64_t coarse_now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * G_TIME_SPAN_SECOND + now.tv_nsec / 1000;
}

struct budgets *budgets_new(void)
{
    struct budgets *budgets = g_new0(struct budgets, 1);

    budgets->all = g_ptr_array_new_with_free_func(g_free);
    budgets->refilled_us = coarse_now_us();
    return budgets;
}

void budgets_free(struct budgets *budgets)
{
    if (!budgets)
        return;
    g_ptr_array_unref(budgets->all);
    g_free(budgets);
}

void budgets_watch_rings(struct budgets *budgets, const struct sampler *sampler)
{
    budgets->sampler = sampler;
}

void budgets_begin_file(struct budgets *budgets)
{
    for (unsigned int i = 0; i < budgets->all->len; i++)
        ((struct budget *)budgets->all->pdata[i])->total_bytes = 0;
}

static int compare_time_left(const void *left, const void *right)
{
    const struct budget *a = *(struct budget *const *)left;
    const struct budget *b = *(struct budget *const *)right;

    return (a->time_us < b->time_us) - (a->time_us > b->time_us);
}

/* In equal parts. Those that need least come first, and what they leave goes to the rest. */
static void share_time(GPtrArray *all, int64_t time_us)
{
    g_ptr_array_sort(all, compare_time_left);
    for (unsigned int i = 0; i < all->len; i++) {
        struct budget *budget = all->pdata[i];
        const int64_t part_us =
            MIN(time_us / (all->len - i), BUDGET_SAVED_TIME_US - budget->time_us);

        budget->time_us += part_us;
        time_us -= part_us;
    }
}

void budgets_refill(struct budgets *budgets)
{
    const int64_t now_us = coarse_now_us();
    const int64_t elapsed_us = now_us - budgets->refilled_us;
    const int64_t vcpu_bytes =
        MIN(elapsed_us, KEEP_RELEASED_US) * BUDGET_BYTES_PER_VCPU_SECOND / G_TIME_SPAN_SECOND;

    budgets->refilled_us = now_us;
    for (unsigned int i = budgets->all->len; i-- > 0;) {
        struct budget *budget = budgets->all->pdata[i];

        budget->pass_us = 0;
        budget->room_bytes =
            MIN(budget->room_bytes + vcpu_bytes * budget->vcpu_count, BUDGET_SAVED_BYTES);
        if (budget->holders == 0 && now_us - budget->released_us > KEEP_RELEASED_US)
            g_ptr_array_remove_index_fast(budgets->all, i);
    }
    share_time(budgets->all, elapsed_us * BUDGET_TIME_PERCENT / 100);
}

/* dom0 and Xen's own domains may all have a UUID of zeros, but they keep their ids. */
static struct domprof_domain identify(const struct domprof_domain *domain)
{
    struct domprof_domain owner = *domain;

    if (owner.domid > 0 && owner.domid < DOMID_FIRST_RESERVED)
        owner.domid = 1;
    return owner;
}

static gboolean is_owned_by(const void *budget, const void *owner)
{
    return memcmp(&((const struct budget *)budget)->owner, owner, sizeof(struct domprof_domain)) ==
           0;
}

struct budget *budgets_hold(struct budgets *budgets, const struct domprof_domain *domain)
{
    const struct budget fresh = {.vcpu_count = 1,
                                 .budgets = budgets,
                                 .owner = identify(domain),
                                 .time_us = BUDGET_SAVED_TIME_US,
                                 .room_bytes = BUDGET_SAVED_BYTES};
    struct budget *budget;
    unsigned int index;

    if (g_ptr_array_find_with_equal_func(budgets->all, &fresh.owner, is_owned_by, &index)) {
        budget = budgets->all->pdata[index];
    } else {
        budget = g_memdup2(&fresh, sizeof(fresh));
        g_ptr_array_add(budgets->all, budget);
    }
    budget->holders++;
    budgets->held_count++;
    return budget;
}

void budget_release(struct budget *budget)
{
    budget->holders--;
    budget->budgets->held_count--;
    budget->released_us = coarse_now_us();
}

static void charge_time(struct budget *budget)
{
    const int64_t now_us = coarse_now_us();
    const int64_t step_us =
        budget->work_depth > 0 ? MIN(now_us - budget->work_start_us, LONGEST_STEP_US) : 0;

    budget->work_start_us = now_us;
    budget->time_us = MAX(budget->time_us - step_us, -BUDGET_SAVED_TIME_US);
    budget->pass_us += step_us;
}

/* Of the fullest ring that still fills. It is measured once for each tick of the clock. */
static uint64_t fill_percent(struct budgets *budgets, int64_t now_us)
{
    if (!budgets->sampler || budgets->measured_us == now_us)
        return budgets->fill_percent;
    budgets->measured_us = now_us;
    budgets->fill_percent = 0;
    for (uint32_t i = 0; i < budgets->sampler->ring_count; i++) {
        const struct ring_reader *reader = &budgets->sampler->rings[i].reader;
        const uint64_t head = __atomic_load_n(&reader->header->head, __ATOMIC_RELAXED);
        const uint64_t percent = (head - reader->tail) * 100 / reader->slot_count;

        if (ring_reader_state(reader) == DOMPROF_RING_LIVE)
            budgets->fill_percent = MAX(budgets->fill_percent, percent);
    }
    return budgets->fill_percent;
}

/* A delay that the rings can hold harms nobody. Many guests could spend their savings at once. */
static bool has_time(const struct budget *budget)
{
    struct budgets *budgets = budget->budgets;

    if (budget->time_us <= 0)
        return budget->work_start_us - budgets->refilled_us < BUDGET_PRESSED_PASS_US &&
               fill_percent(budgets, budget->work_start_us) < BUDGET_PRESSED_PERCENT;
    return budget->pass_us * budgets->held_count < BUDGET_URGENT_PASS_US ||
           fill_percent(budgets, budget->work_start_us) < BUDGET_URGENT_PERCENT;
}

bool budget_allows_work(struct budget *budget)
{
    charge_time(budget);
    if (has_time(budget))
        return true;
    budget_note_hit(budget, BUDGET_TIME);
    return false;
}

bool budget_begin_work(struct budget *budget)
{
    if (!budget_allows_work(budget))
        return false;
    budget->work_depth++;
    return true;
}

void budget_end_work(struct budget *budget)
{
    charge_time(budget);
    budget->work_depth--;
}

bool budget_has_room(struct budget *budget)
{
    if (budget->room_bytes > 0 && budget->total_bytes < BUDGET_TOTAL_BYTES)
        return true;
    budget_note_hit(budget, BUDGET_ROOM);
    return false;
}

void budget_charge_definition(struct budget *budget, const char *first, const char *second)
{
    const size_t text_bytes = (first ? strlen(first) : 0) + (second ? strlen(second) : 0);
    const int64_t bytes = BUDGET_DEFINITION_BYTES + (int64_t)text_bytes;

    budget->room_bytes -= bytes;
    budget->total_bytes += bytes;
}

void budget_note_hit(struct budget *budget, enum budget_kind kind)
{
    budget->was_hit[kind] = true;
}

const char *budget_take_news(struct budget *budget)
{
    static const char *const news[BUDGET_KINDS] = {
        [BUDGET_TIME] = "takes more than its share of the agent's time, so some of its samples "
                        "lack names or callers; a lower -F needs less",
        [BUDGET_ROOM] = "has more new tasks, addresses and stacks than its share of the recording "
                        "holds, so some of its samples lack them; a lower -F needs less",
        [BUDGET_MEMORY] = "runs programs with more symbols than its share of the agent's memory "
                          "holds, so some of its samples lack names or callers; `domprof report "
                          "--symfs` can add the names",
    };

    for (int kind = 0; kind < BUDGET_KINDS; kind++) {
        if (budget->was_hit[kind] && !budget->was_told[kind]) {
            budget->was_told[kind] = true;
            return news[kind];
        }
    }
    return nullptr;
}
