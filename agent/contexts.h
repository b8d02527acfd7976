/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Defines who a sample belongs to: its domain, vCPU and task, and why Xen was running. */
#pragma once

#include "decode/base/u64map.h"
#include "decode/recording/writer.h"
#include "decode/ring/reader.h"

/* What has been defined for one guest. Zeroed, that is nothing. */
struct guest_contexts {
    struct u64map tasks;    /* By a hash of the task. */
    struct u64map ids;      /* By a hash of task, vCPU and reason. */
    struct u64map bare_ids; /* By vCPU: those without a task or a reason. */
    GHashTable *cgroups;    /* A hash of the cgroup, to its path or NULL. */
};

struct contexts;
struct guest;

struct contexts *contexts_new(struct writer *writer);

/* Accepts NULL. */
void contexts_free(struct contexts *contexts);

/* `reason` is a DOMPROF_REASON(), or 0 outside Xen. Past its budget, a guest has only vCPUs. */
uint32_t contexts_find(struct contexts *contexts, struct guest *guest,
                       const struct ring_context *context, uint32_t reason);

/* Forgets those that no sample has had since the last call. */
void guest_contexts_drop_stale(struct guest_contexts *guest);

void guest_contexts_clear(struct guest_contexts *guest);
