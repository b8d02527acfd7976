/* SPDX-License-Identifier: GPL-2.0-only */
/* Follows a recipe from a vCPU's GS base to its current task. */
#ifndef DOMPROF_TASK_H
#define DOMPROF_TASK_H

#include <xen/types.h>

#include <domprof-control.h>

struct domain;

/*
 * The values that may be the kernel's GS base. In an HVM guest's kernel there
 * are two, since the way in and out runs with the user's still loaded.
 */
struct gs_bases {
    unsigned int count;
    uint64_t va[2];
};

bool task_read(struct domain *d, const struct domprof_recipe *recipe,
               const struct gs_bases *bases, struct domprof_task *task);

#endif
