/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/contexts.h"

#include "agent/guests.h"
#include "agent/reason.h"
#include "agent/secret-hash.h"

#define MAX_CACHED_TASKS    (BUDGET_CACHED_IDS / 8)
#define MAX_CACHED_CONTEXTS (BUDGET_CACHED_IDS / 4)
#define MAX_CACHED_CGROUPS  512U

struct contexts {
    struct writer *writer;
};

struct contexts *contexts_new(struct writer *writer)
{
    return g_memdup2(&(struct contexts){writer}, sizeof(struct contexts));
}

void contexts_free(struct contexts *contexts)
{
    g_free(contexts);
}

void guest_contexts_drop_stale(struct guest_contexts *guest)
{
    u64map_drop_stale(&guest->tasks);
    u64map_drop_stale(&guest->ids);
}

void guest_contexts_clear(struct guest_contexts *guest)
{
    u64map_clear(&guest->tasks);
    u64map_clear(&guest->ids);
    u64map_clear(&guest->bare_ids);
    g_clear_pointer(&guest->cgroups, g_hash_table_unref);
}

/* *path is NULL if the cgroup is not known. Fails if there is no time to read it. */
static bool find_cgroup_path(struct guest *guest, const struct ring_context *context, void **path)
{
    const struct domprof_object *cgroup = &context->task.cgroup;
    const uint64_t key = secret_hash(cgroup, sizeof(*cgroup), 0);
    GHashTable **paths = &guest->contexts.cgroups;

    *path = nullptr;
    if (!cgroup->va || !guest->code.kernel || context->entry_va != guest->code.entry_va)
        return true;
    if (!*paths)
        *paths = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, g_free);
    if (g_hash_table_lookup_extended(*paths, &key, nullptr, path))
        return true;
    if (!budget_begin_work(guest->code.budget))
        return false;
    *path = linux_kernel_cgroup_path(guest->code.kernel, cgroup);
    budget_end_work(guest->code.budget);

    if (g_hash_table_size(*paths) >= MAX_CACHED_CGROUPS)
        g_hash_table_remove_all(*paths);
    g_hash_table_insert(*paths, g_memdup2(&key, sizeof(key)), *path);
    return true;
}

static uint32_t define_task(struct contexts *contexts, struct guest *guest,
                            const struct ring_context *context)
{
    g_autofree char *comm = g_strndup(context->task.comm, sizeof(context->task.comm));
    struct task task = {.pid = NUMBER_UNKNOWN,
                        .tid = NUMBER_UNKNOWN,
                        .root_address = context->root_frame * DOMPROF_PAGE_BYTES};
    void *cgroup;

    if (!budget_has_room(guest->code.budget) || !find_cgroup_path(guest, context, &cgroup))
        return ID_UNKNOWN;
    if (context->has_task)
        task = (struct task){.pid = context->task.pid,
                             .tid = context->task.tid,
                             .start_ns = context->task.start_ns,
                             .comm = comm,
                             .cgroup = cgroup};
    budget_charge_definition(guest->code.budget, task.comm, task.cgroup);
    return writer_add_task(contexts->writer, &task);
}

static uint32_t find_task(struct contexts *contexts, struct guest *guest,
                          const struct ring_context *context)
{
    const uint64_t key = context->has_task
                             ? secret_hash(&context->task, sizeof(context->task), 0)
                             : secret_hash(&context->root_frame, sizeof(context->root_frame), 0);
    uint32_t id = u64map_recall(&guest->contexts.tasks, key);

    if (id == ID_UNKNOWN && (id = define_task(contexts, guest, context)) != ID_UNKNOWN)
        *u64map_cache_slot(&guest->contexts.tasks, key, MAX_CACHED_TASKS) = id;
    return id;
}

/* These are free, as the host sets the number of vCPUs. */
static uint32_t find_bare_context(struct contexts *contexts, struct guest *guest, uint32_t vcpu)
{
    uint32_t *id = u64map_slot(&guest->contexts.bare_ids, vcpu);

    if (*id == ID_UNKNOWN)
        *id = writer_add_context(contexts->writer,
                                 &(struct context){.domain_id = guest->id, .vcpu = vcpu});
    return *id;
}

uint32_t contexts_find(struct contexts *contexts, struct guest *guest,
                       const struct ring_context *context, uint32_t reason)
{
    const uint32_t parts[] = {find_task(contexts, guest, context), context->vcpu, reason};
    const uint64_t key = secret_hash(parts, sizeof(parts), 0);
    const uint32_t id = u64map_recall(&guest->contexts.ids, key);

    if (id != ID_UNKNOWN)
        return id;
    if (!budget_has_room(guest->code.budget))
        return find_bare_context(contexts, guest, context->vcpu);

    g_autofree char *name = reason_name(reason);
    const struct context defined = {
        .domain_id = guest->id, .vcpu = context->vcpu, .task_id = parts[0], .reason = name};

    budget_charge_definition(guest->code.budget, name, nullptr);
    return *u64map_cache_slot(&guest->contexts.ids, key, MAX_CACHED_CONTEXTS) =
               writer_add_context(contexts->writer, &defined);
}
