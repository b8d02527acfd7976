/* SPDX-License-Identifier: GPL-2.0-only */
#include <xen/string.h>

#include "stacks.h"

/* A function may keep saved registers this far below its stack pointer. */
#define RED_ZONE_BYTES 128U

/* The outermost frame may look at this much above itself. */
#define START_BYTES 64U

/* Linux's struct pt_regs, which ptrace has fixed for good. */
struct saved_registers {
    uint64_t before_bp[4], bp, before_ip[11], ip, cs, flags, sp, ss;
};

void stacks_add_xen(struct stacks *stacks, const struct xen_stack *xen)
{
    const unsigned int count = xen->record.header.slots;

    memcpy(&stacks->slots[stacks->used], xen,
           (size_t)count * DOMPROF_SLOT_BYTES);
    stacks->used += count;
}

/* Copies up to the first page that is not there. Returns the last word, or 0.
 */
static uint64_t add_stack(struct stacks *stacks, struct walk *walk,
                          uint32_t kind, const struct guest_frame *frame,
                          uint64_t va, uint64_t size, uint32_t most_bytes)
{
    struct domprof_stack_record *record = (void *)&stacks->slots[stacks->used];
    uint64_t *const words = (uint64_t *)(record + 1);
    const unsigned int wanted =
        (size < most_bytes ? size : most_bytes) / sizeof(*words);
    unsigned int count = 0;

    va &= ~(uint64_t)(sizeof(*words) - 1);
    while ( count < wanted )
    {
        const uint64_t next_va = va + count * sizeof(*words);
        const uint64_t *from = walk_map(walk, next_va);
        unsigned int end =
            count + (DOMPROF_PAGE_BYTES - next_va % DOMPROF_PAGE_BYTES) /
                        sizeof(*words);

        if ( !from )
            break;
        end = end < wanted ? end : wanted;
#pragma GCC unroll 8
        for ( ; count < end; count++ )
            words[count] = *from++;
    }

    *record = (struct domprof_stack_record){
        .header = {.type = DOMPROF_RECORD_STACK,
                   .slots = DOMPROF_SLOTS(*record) + count,
                   .value = kind},
        .ip = frame->ip,
        .sp = frame->sp,
        .bp = frame->bp,
        .va = va,
    };
    stacks->used += record->header.slots;

    return count ? words[count - 1] : 0;
}

/* Returns whether the user's registers may have been saved. */
static bool add_kernel_stacks(struct stacks *stacks, struct walk *walk,
                              const struct domprof_recipe *recipe,
                              uint64_t stack_va,
                              const struct guest_frame *frame)
{
    const uint64_t end_va = stack_va + recipe->stack_bytes;
    uint64_t task_sp;

    if ( frame->sp - stack_va <= recipe->stack_bytes )
    {
        add_stack(stacks, walk, DOMPROF_STACK_KERNEL, frame, frame->sp,
                  end_va - frame->sp, KERNEL_STACK_BYTES);
        return frame->sp <= stack_va + recipe->user_regs;
    }

    /* An interrupt stack ends at a guard page, with the task's stack pointer.
     */
    task_sp = add_stack(stacks, walk, DOMPROF_STACK_KERNEL, frame, frame->sp,
                        KERNEL_STACK_BYTES, KERNEL_STACK_BYTES);
    if ( task_sp - stack_va > recipe->stack_bytes )
        task_sp = stack_va;
    add_stack(stacks, walk, DOMPROF_STACK_TASK, &(struct guest_frame){},
              task_sp, end_va - task_sp, KERNEL_STACK_BYTES);

    return true;
}

/* The task's own root: in the middle of a context switch the vCPU has
 * another's. */
static bool find_user_frame(struct walk *walk,
                            const struct domprof_recipe *recipe,
                            uint64_t stack_va, const struct domprof_task *task,
                            struct guest_frame *frame, uint64_t *root_frame)
{
    struct saved_registers saved;
    uint64_t root_va;

    if ( !task->space.va ||
         !walk_get(walk, stack_va + recipe->user_regs, saved) ||
         (saved.cs & 3) != 3 || (int64_t)saved.ip <= 0 ||
         !walk_get_fixed(walk, task->space.va + recipe->space_root, root_va) )
        return false;
    *frame = (struct guest_frame){saved.ip, saved.sp, saved.bp};

    return walk_translate(walk, root_va, root_frame);
}

/* Above where a process's stack began are no frames, but its arguments and
 * environment. */
static uint64_t user_bytes_from(const struct stacks *stacks, struct walk *walk,
                                const struct domprof_recipe *recipe,
                                const struct domprof_task *task, uint64_t va,
                                uint64_t sp)
{
    uint64_t start_va;

    if ( !recipe->space_stack || !task->space.va ||
         !walk_get_fixed(walk, task->space.va + recipe->space_stack,
                         start_va) ||
         start_va < sp || start_va - va >= stacks->user_bytes - START_BYTES )
        return stacks->user_bytes;

    return start_va - va + START_BYTES;
}

void stacks_add_guest(struct stacks *stacks, struct walk *walk,
                      const struct domprof_recipe *recipe, uint64_t task_va,
                      const struct domprof_task *task,
                      const struct guest_frame *frame, struct user_place *user)
{
    struct guest_frame user_frame = *frame;
    uint64_t stack_va, below_sp, size;

    if ( !frame->ip || !recipe->stack_bytes )
        return;

    if ( (int64_t)frame->ip < 0 &&
         !(walk_get_fixed(walk, task_va + recipe->task_stack, stack_va) &&
           add_kernel_stacks(stacks, walk, recipe, stack_va, frame) &&
           find_user_frame(walk, recipe, stack_va, task, &user_frame,
                           &user->root_frame)) )
        return;

    below_sp = user_frame.sp % DOMPROF_PAGE_BYTES;
    if ( below_sp > RED_ZONE_BYTES )
        below_sp = RED_ZONE_BYTES;

    size = user_bytes_from(stacks, walk, recipe, task, user_frame.sp - below_sp,
                           user_frame.sp);

    user->ip = user_frame.ip;
    walk->root_frame = user->root_frame;
    add_stack(stacks, walk, DOMPROF_STACK_USER, &user_frame,
              user_frame.sp - below_sp, size, DOMPROF_MAX_STACK_BYTES);
    walk->root_frame = recipe->root_frame;
}
