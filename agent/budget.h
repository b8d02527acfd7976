/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What one guest may take of the things that all share: the time of the thread that
 * drains the rings, and room in the recording. docs/budgets.md explains the figures.
 * A budget belongs to a domain's UUID, so a reboot does not bring a new one.
 */
#pragma once

#include <stdint.h>

#include <domprof-control.h>

#define BUDGET_TIME_PERCENT  75 /* Of the thread, for all guests together. */
#define BUDGET_SAVED_TIME_US INT64_C(500000)

/* From this fill of a ring, a guest needs time left. */
#define BUDGET_PRESSED_PERCENT 50
#define BUDGET_PRESSED_PASS_US INT64_C(30000000)
/* From this one, it also gets only an equal part of that much in each pass. */
#define BUDGET_URGENT_PERCENT 75
#define BUDGET_URGENT_PASS_US INT64_C(250000)

#define BUDGET_BYTES_PER_VCPU_SECOND (INT64_C(256) << 10)
#define BUDGET_SAVED_BYTES           (INT64_C(32) << 20)
#define BUDGET_TOTAL_BYTES           (INT64_C(4) << 30) /* At most a sixteenth of all ids. */
#define BUDGET_DEFINITION_BYTES      16                 /* Without its strings. */

/* For each of a guest's maps of ids: a full one starts over. This many just fit in 4 MiB. */
#define BUDGET_CACHED_IDS 163840U

/* Of the sampler, in one attempt to learn a kernel. */
#define BUDGET_LESSON_REQUESTS 8192U

enum budget_kind {
    BUDGET_TIME,
    BUDGET_ROOM,
    BUDGET_MEMORY,
    BUDGET_KINDS,
};

struct budget {
    uint32_t vcpu_count; /* The owner keeps these two up to date. */
    int64_t lessons_us;  /* How long the learner has worked for it. */

    /* Private. */
    struct budgets *budgets;
    struct domprof_domain owner;
    unsigned int holders;
    int64_t released_us;
    int64_t time_us, room_bytes;  /* What is left; a debt if negative. */
    int64_t pass_us, total_bytes; /* What was used. */
    unsigned int work_depth;
    int64_t work_start_us;
    bool was_hit[BUDGET_KINDS], was_told[BUDGET_KINDS];
};

struct budgets *budgets_new(void);

/* Frees every budget too. Accepts NULL. */
void budgets_free(struct budgets *budgets);

struct sampler;

/*
 * Time is refused only while one of these rings is filling up, so never without this call.
 * The sampler is borrowed.
 */
void budgets_watch_rings(struct budgets *budgets, const struct sampler *sampler);

/* Each file has the whole BUDGET_TOTAL_BYTES for a guest. */
void budgets_begin_file(struct budgets *budgets);

/* Call between passes over the rings: hands out what the time since the last call has earned. */
void budgets_refill(struct budgets *budgets);

/* The domain's budget, until it is released. */
struct budget *budgets_hold(struct budgets *budgets, const struct domprof_domain *domain);
void budget_release(struct budget *budget);

/*
 * These go around any work whose length the guest can choose, and may nest. If the
 * first fails, there is no time left: do not do the work, and do not call the second.
 */
bool budget_begin_work(struct budget *budget);
void budget_end_work(struct budget *budget);

/* Whether there is time left, to ask now and then during long work. */
bool budget_allows_work(struct budget *budget);

/* Whether the guest may add a definition to the recording. Charge it afterwards. */
bool budget_has_room(struct budget *budget);

/* Either of its strings may be NULL. */
void budget_charge_definition(struct budget *budget, const char *first, const char *second);

/* For a limit that is kept elsewhere. */
void budget_note_hit(struct budget *budget, enum budget_kind kind);

/* What to tell the user of a limit that was hit, once for each kind; or NULL. */
const char *budget_take_news(struct budget *budget);
