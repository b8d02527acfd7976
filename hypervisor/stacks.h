/* SPDX-License-Identifier: GPL-2.0-only */
/* Copies a sample's stacks as STACK records, for the agent to unwind. */
#ifndef DOMPROF_STACKS_H
#define DOMPROF_STACKS_H

#include "stage.h"
#include "task.h"

/* For each of the two. */
#define KERNEL_STACK_BYTES 16384U

#define STACKS_MAX_SLOTS                                                       \
    (DOMPROF_STACK_KINDS * DOMPROF_SLOTS(struct domprof_stack_record) +        \
     (XEN_STACK_BYTES + 2 * KERNEL_STACK_BYTES + DOMPROF_MAX_STACK_BYTES) /    \
         DOMPROF_SLOT_BYTES)

struct stacks {
    uint64_t *slots;
    unsigned int used;
    uint32_t user_bytes;
};

/* Where a task's user code is. */
struct user_place {
    uint64_t root_frame;
    uint64_t ip; /* 0 if not known. */
};

void stacks_add_xen(struct stacks *stacks, const struct xen_stack *xen);

/* `user` comes with the vCPU's root, and is set to the place of the user stack.
 */
void stacks_add_guest(struct stacks *stacks, struct walk *walk,
                      const struct domprof_recipe *recipe, uint64_t task_va,
                      const struct domprof_task *task,
                      const struct guest_frame *frame, struct user_place *user);

#endif
