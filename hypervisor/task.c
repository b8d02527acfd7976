/* SPDX-License-Identifier: GPL-2.0-only */
#include "task.h"

/* User code can set its GS base to another CPU's area: two matches are none. */
static bool find_percpu(struct walk *walk, const struct domprof_recipe *recipe,
                        const struct gs_bases *bases, uint64_t *percpu_va)
{
    bool found = false;

    for ( unsigned int i = 0; i < bases->count; i++ )
    {
        const uint64_t self_va = bases->va[i] + recipe->percpu_self;
        uint64_t self;

        /* From Linux 6.15 a base of 0, as most users have, leads to a template.
         */
        if ( !bases->va[i] || (int64_t)self_va >= 0 ||
             !walk_get_fixed(walk, self_va, self) || self != bases->va[i] )
            continue;

        if ( found && self != *percpu_va )
            return false;
        found = true;
        *percpu_va = self;
    }

    return found;
}

/* Follows a chain on from the pointer that its first hop gave. */
static struct domprof_object
follow(struct walk *walk, const struct domprof_chain *chain, uint64_t pointer)
{
    struct domprof_object object = {.id = pointer};

    for ( unsigned int hop = 1; hop < chain->hops && hop < DOMPROF_MAX_HOPS;
          hop++ )
    {
        object.va = object.id;
        if ( !object.va ||
             !walk_get_fixed(walk, object.va + chain->offsets[hop], object.id) )
            return (struct domprof_object){};
    }

    return object;
}

static uint64_t first_hop(struct walk *walk, const struct domprof_chain *chain,
                          uint64_t task_va)
{
    uint64_t pointer;

    return chain->hops &&
                   walk_get_fixed(walk, task_va + chain->offsets[0], pointer)
               ? pointer
               : 0;
}

static void read_objects(struct walk *walk, const struct domprof_recipe *recipe,
                         uint64_t task_va, struct cgroup_memo *memo,
                         struct domprof_task *task)
{
    const uint64_t space = first_hop(walk, &recipe->space, task_va);
    const uint64_t cgroup = first_hop(walk, &recipe->cgroup, task_va);

    task->space = follow(walk, &recipe->space, space);

    if ( memo->recipe != recipe || memo->task_start_ns != task->start_ns ||
         memo->first_pointer != cgroup )
        *memo = (struct cgroup_memo){recipe, task->start_ns, cgroup,
                                     follow(walk, &recipe->cgroup, cgroup)};
    task->cgroup = memo->cgroup;
}

/* Old bytes after the terminator are not part of the name. */
static void trim_name(struct domprof_task *task)
{
    uint64_t words[2], keep = ~0UL;

    __builtin_memcpy(words, task->comm, sizeof(words));
    for ( unsigned int i = 0; i < 2; i++ )
    {
        /* The lowest bit of this is the top bit of the first zero byte. */
        const uint64_t zeros = (words[i] - 0x0101010101010101UL) & ~words[i] &
                               0x8080808080808080UL;

        words[i] &= keep & (zeros ^ (zeros - 1));
        keep = zeros ? 0 : keep;
    }
    __builtin_memcpy(task->comm, words, sizeof(words));
}

uint64_t task_read(struct walk *walk, const struct domprof_recipe *recipe,
                   const struct gs_bases *bases, struct cgroup_memo *memo,
                   struct domprof_task *task)
{
    uint64_t percpu_va = 0, task_va;

    if ( !find_percpu(walk, recipe, bases, &percpu_va) ||
         !walk_get_fixed(walk, percpu_va + recipe->percpu_current, task_va) ||
         !walk_get_fixed(walk, task_va + recipe->task_tid, task->tid) ||
         !walk_get_fixed(walk, task_va + recipe->task_pid, task->pid) ||
         !walk_get_fixed(walk, task_va + recipe->task_start, task->start_ns) ||
         !walk_get_fixed(walk, task_va + recipe->task_comm, task->comm) )
        return 0;

    trim_name(task);

    read_objects(walk, recipe, task_va, memo, task);

    return task_va;
}

/* Now, because by the time that the agent looks the process may be gone. */
void task_find_code(struct walk *walk, const struct domprof_recipe *recipe,
                    uint64_t user_root_frame, uint64_t ip,
                    struct domprof_code_page *page)
{
    const struct domprof_page_recipe *layout = &recipe->page;
    uint64_t frame, page_va, head_va, mapping, index;
    bool mapped;

    if ( !layout->array_va || !layout->size )
        return;

    walk->root_frame = user_root_frame;
    mapped = walk_translate(walk, ip, &frame);
    walk->root_frame = recipe->root_frame;
    frame = mapped ? ram_guest_frame(walk->domain, frame) : RAM_NO_FRAME;
    if ( frame == RAM_NO_FRAME )
        return;
    page_va = layout->array_va + frame * layout->size;
    if ( !walk_get_fixed(walk, page_va + layout->head, head_va) )
        return;
    head_va = head_va & 1 ? head_va - 1 : page_va;
    if ( head_va > page_va )
        head_va &= page_va;

    if ( walk_get_fixed(walk, head_va + layout->mapping, mapping) &&
         walk_get_fixed(walk, head_va + layout->index, index) )
        *page = (struct domprof_code_page){
            .frame = frame,
            .mapping = mapping,
            .index = index + (page_va - head_va) / layout->size,
        };
}
