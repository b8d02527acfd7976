/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sampler in Xen, as the agent holds it: loaded, and with a session whose rings are mapped. */
#pragma once

#include "agent/control.h"
#include "agent/events.h"
#include "decode/ring/reader.h"

struct sampler_ring {
    uint32_t cpu;
    struct ring_reader reader;
};

/* As in struct domprof_open. */
struct session_sizes {
    uint32_t ring_pages;
    uint32_t user_stack_bytes;
    uint32_t cost_permille;
};

typedef struct sampler {
    const struct xen *xen;
    struct control *control;
    int lock_fd;
    char *payload_path; /* NULL if the sampler is built into Xen. */
    bool loaded;

    uint32_t ring_pages;
    uint32_t ring_count;
    struct sampler_ring *rings;
} Sampler;

/* Whether Xen was built with CONFIG_DOMPROF. */
bool sampler_is_built_in(const struct xen *xen, struct control *control);

/* Removes what a dead agent left. The caller holds the lock. */
bool sampler_clean(const struct xen *xen, struct control *control, GError **error);

/* Also clears away what a dead agent left. */
struct sampler *sampler_load(const struct xen *xen, GError **error);

/* Closes the session and takes the sampler out of Xen. */
bool sampler_unload(struct sampler *sampler, GError **error);

/* Unloads, if that is still to do. Accepts NULL. */
void sampler_free(struct sampler *sampler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sampler, sampler_free)

/* `cpus` has an element for each of the host's CPUs; NULL is all that are online. */
bool sampler_open_session(struct sampler *sampler, const struct events *events,
                          struct session_sizes sizes, const bool *cpus, GError **error);
void sampler_close_session(struct sampler *sampler);

bool sampler_start(struct sampler *sampler, GError **error);

/* Waits, briefly, until each ring holds all that it will. */
void sampler_stop(struct sampler *sampler);

/* Whether somebody else has closed the session, as `xen-livepatch replace` does. */
bool sampler_was_removed(const struct sampler *sampler);

/* The struct memory_range of each run of memory in one NUMA node. */
GArray *sampler_memory_ranges(const struct sampler *sampler);

/* Xen system time, or 0 if the sampler is gone. */
uint64_t sampler_now_ns(const struct sampler *sampler);
