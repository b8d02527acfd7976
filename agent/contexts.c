/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/contexts.h"

#include <xxhash.h>

#include "agent/reason.h"

/* A full cache starts over, which costs only some definitions written twice. */
#define MAX_CACHED_TASKS    (1U << 16)
#define MAX_CACHED_CONTEXTS (1U << 17)
#define MAX_CACHED_CGROUPS  (1U << 12)

struct contexts {
    struct writer *writer;
    uint64_t seed;       /* Random, so no guest can make two tasks collide. */
    struct u64map tasks; /* By a hash of the task and its guest. */
    struct u64map ids;   /* By task, vCPU and reason. */
    GHashTable *cgroups; /* A hash of the guest and the cgroup, to its path or NULL. */
};

struct contexts *contexts_new(struct writer *writer)
{
    struct contexts *contexts = g_new0(struct contexts, 1);

    contexts->writer = writer;
    contexts->seed = (uint64_t)g_random_int() << 32 | g_random_int();
    contexts->cgroups = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    return contexts;
}

void contexts_free(struct contexts *contexts)
{
    if (!contexts)
        return;
    u64map_clear(&contexts->tasks);
    u64map_clear(&contexts->ids);
    g_hash_table_unref(contexts->cgroups);
    g_free(contexts);
}

static uint64_t hash(const struct contexts *contexts, const struct guest *guest, const void *bytes,
                     size_t size)
{
    return XXH3_64bits_withSeed(bytes, size, contexts->seed + guest->id);
}

static const char *cgroup_path(struct contexts *contexts, struct guest *guest,
                               const struct ring_context *context)
{
    const struct domprof_object *cgroup = &context->task.cgroup;
    const uint64_t key = hash(contexts, guest, cgroup, sizeof(*cgroup));
    void *path;

    if (!cgroup->va || context->entry_va != guest->code.entry_va)
        return NULL;
    if (!g_hash_table_lookup_extended(contexts->cgroups, &key, NULL, &path)) {
        if (g_hash_table_size(contexts->cgroups) >= MAX_CACHED_CGROUPS)
            g_hash_table_remove_all(contexts->cgroups);
        path = linux_kernel_cgroup_path(guest->code.kernel, cgroup);
        g_hash_table_insert(contexts->cgroups, g_memdup2(&key, sizeof(key)), path);
    }
    return path;
}

static uint32_t define_task(struct contexts *contexts, struct guest *guest,
                            const struct ring_context *context)
{
    g_autofree char *comm = g_strndup(context->task.comm, sizeof(context->task.comm));
    const struct task rootless = {.pid = NUMBER_UNKNOWN,
                                  .tid = NUMBER_UNKNOWN,
                                  .root_address = context->root_frame * DOMPROF_PAGE_BYTES};

    if (!context->has_task)
        return writer_add_task(contexts->writer, &rootless);
    return writer_add_task(contexts->writer,
                           &(struct task){.pid = context->task.pid,
                                          .tid = context->task.tid,
                                          .start_ns = context->task.start_ns,
                                          .comm = comm,
                                          .cgroup = cgroup_path(contexts, guest, context)});
}

static uint32_t find_task(struct contexts *contexts, struct guest *guest,
                          const struct ring_context *context)
{
    const uint64_t key =
        context->has_task
            ? hash(contexts, guest, &context->task, sizeof(context->task))
            : hash(contexts, guest, &context->root_frame, sizeof(context->root_frame));
    uint32_t *id = u64map_cache_slot(&contexts->tasks, key, MAX_CACHED_TASKS);

    if (*id == ID_UNKNOWN)
        *id = define_task(contexts, guest, context);
    return *id;
}

uint32_t contexts_find(struct contexts *contexts, struct guest *guest,
                       const struct ring_context *context, uint32_t reason)
{
    const uint32_t key[] = {find_task(contexts, guest, context), context->vcpu, reason};
    uint32_t *id = u64map_cache_slot(&contexts->ids, hash(contexts, guest, key, sizeof(key)),
                                     MAX_CACHED_CONTEXTS);

    if (*id == ID_UNKNOWN) {
        g_autofree char *name = reason_name(reason);

        *id = writer_add_context(contexts->writer, &(struct context){.domain_id = guest->id,
                                                                     .vcpu = context->vcpu,
                                                                     .task_id = key[0],
                                                                     .reason = name});
    }
    return *id;
}
