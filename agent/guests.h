/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The domains of a recording as they come and go: their names, and when to learn
 * their kernels. A guest is one life of a domain; a reboot makes another. The
 * agent holds nothing of a domain in Xen, so none can linger as a zombie.
 */
#pragma once

#include "agent/code.h"
#include "agent/contexts.h"
#include "agent/learner.h"

struct guest {
    struct window window; /* Has the id and the UUID. */
    char *name;
    uint32_t id; /* In the file that is being written, once that needs it. */
    bool selected;
    bool was_sampled;
    struct guest_code code; /* Has its budget. */
    struct guest_contexts contexts;

    struct lesson lesson;
    bool learning;
    bool has_recipe;
    bool wants_lesson;
    int64_t next_lesson_us;
    int64_t lesson_delay_us;
    char *problem; /* Why its tasks have no names. */

    struct domprof_domain_times times; /* As far as the recording has them. */
    uint64_t last_seen_sweep;
};

struct guests;

/* The selection is borrowed. Starts to learn the selected guests that run now. */
struct guests *guests_new(const struct xen *xen, struct control *control, char *const *selection);

/* Accepts NULL. */
void guests_free(struct guests *guests);

/* Waits that long at most for the lessons under way. */
void guests_wait(struct guests *guests, int64_t timeout_us);

/* Call before the first sample of each file. Both are borrowed. */
void guests_attach(struct guests *guests, struct writer *writer, struct code *code);

/* As budgets_watch_rings(). */
void guests_watch_rings(struct guests *guests, const struct sampler *sampler);

/* The guest of a sample, valid until the next guests_update(). */
struct guest *guests_note_sample(struct guests *guests, const struct ring_context *context);

/*
 * Call between passes over the rings: follows the domain list, takes in finished lessons,
 * refills the budgets, and tells of each that was hit.
 */
void guests_update(struct guests *guests, bool is_behind);

/*
 * Records how long each domain has run and waited since the last call; the first only looks.
 * Forgets ids that have long been unused.
 */
void guests_note_times(struct guests *guests, uint64_t xen_now_ns);

/* Takes in the last lessons, and tells of each sampled guest that could not be read. */
void guests_finish(struct guests *guests);
