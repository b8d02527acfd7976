/* SPDX-License-Identifier: GPL-2.0-only */
/* Follows a recipe from a vCPU's GS base to its current task. */
#ifndef DOMPROF_TASK_H
#define DOMPROF_TASK_H

#include <xen/types.h>

#include <domprof-control.h>

#include "walk.h"

/*
 * The values that may be the kernel's GS base. In an HVM guest's kernel there
 * are two, since the way in and out runs with the user's still loaded.
 */
struct gs_bases {
    unsigned int count;
    uint64_t va[2];
};

/* A task's cgroup is several pointers away and rarely changes, so the last is
 * kept. */
struct cgroup_memo {
    const struct domprof_recipe *recipe;
    uint64_t task_start_ns;
    uint64_t first_pointer;
    struct domprof_object cgroup;
};

/* The walk starts at the recipe's root. Returns the task's address, or 0. */
uint64_t task_read(struct walk *walk, const struct domprof_recipe *recipe,
                   const struct gs_bases *bases, struct cgroup_memo *memo,
                   struct domprof_task *task);

/* Leaves `page` zero unless `ip` is mapped under that root. */
void task_find_code(struct walk *walk, const struct domprof_recipe *recipe,
                    uint64_t user_root_frame, uint64_t ip,
                    struct domprof_code_page *page);

#endif
