/* SPDX-License-Identifier: GPL-2.0-only */
#include <xen/string.h>

#include "task.h"
#include "walk.h"

#define READ_FIELD(walk, guest_va, field)                                      \
    walk_read(walk, guest_va, &(field), sizeof(field))

/* User code can set its GS base to another CPU's area: two matches are none. */
static bool find_percpu(struct walk *walk, const struct domprof_recipe *recipe,
                        const struct gs_bases *bases, uint64_t *percpu_va)
{
    bool found = false;

    for ( unsigned int i = 0; i < bases->count; i++ )
    {
        const uint64_t self_va = bases->va[i] + recipe->percpu_self;
        uint64_t self;

        if ( (int64_t)self_va >= 0 || !READ_FIELD(walk, self_va, self) ||
             self != bases->va[i] )
            continue;

        if ( found && self != *percpu_va )
            return false;
        found = true;
        *percpu_va = self;
    }

    return found;
}

bool task_read(struct domain *d, const struct domprof_recipe *recipe,
               const struct gs_bases *bases, struct domprof_task *task)
{
    struct walk walk = {.domain = d, .root_frame = recipe->root_frame};
    uint64_t percpu_va = 0, task_va = 0;
    const bool found =
        find_percpu(&walk, recipe, bases, &percpu_va) &&
        READ_FIELD(&walk, percpu_va + recipe->percpu_current, task_va) &&
        READ_FIELD(&walk, task_va + recipe->task_tid, task->tid) &&
        READ_FIELD(&walk, task_va + recipe->task_pid, task->pid) &&
        READ_FIELD(&walk, task_va + recipe->task_start, task->start_ns) &&
        READ_FIELD(&walk, task_va + recipe->task_comm, task->comm);

    walk_end(&walk);

    if ( found )
    {
        /* Old bytes after the terminator are not part of the name. */
        const size_t length = strnlen(task->comm, sizeof(task->comm));

        memset(task->comm + length, 0, sizeof(task->comm) - length);
    }

    return found;
}
