/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/unwind/unwind.h"

#include <string.h>

/* Offsets in the frame that an interrupt pushes. */
#define INTERRUPT_CS    8
#define INTERRUPT_SP    24
#define INTERRUPT_BYTES 40
/* Offsets in struct pt_regs and struct cpu_user_regs. */
#define SAVED_BP        32
#define SAVED_INTERRUPT 128

#define XEN_STACK_BYTES 0x8000U /* It is aligned to its size. */
#define XEN_CS          0xe008
#define USER_RING       3

/* Only a change of stacks may lower sp, and real chains have few of them. */
#define MAX_DESCENTS 4

/* A step either reaches the caller, or ends the walk. */
enum step {
    STEP_WHOLE = UNWIND_WHOLE,
    STEP_ENTERED = UNWIND_ENTERED,
    STEP_CUT = UNWIND_CUT,
    STEP_ON,
};

struct walk {
    const struct unwind_job *job;
    struct unwind_registers registers;
    bool has_bp;
    bool is_return_address;
    unsigned descents;
};

struct unwind_rule unwind_call_rule(enum unwind_base base, int32_t offset)
{
    return (struct unwind_rule){
        .kind = UNWIND_RULE_CALL,
        .cfa = {offset, base},
        .ip = {-(int32_t)sizeof(uint64_t), UNWIND_BASE_CFA},
        .bp = {0, UNWIND_BASE_SAME},
    };
}

struct unwind_rule unwind_frame_pointer_rule(bool is_32_bit)
{
    const int32_t word_bytes = is_32_bit ? sizeof(uint32_t) : sizeof(uint64_t);

    return (struct unwind_rule){
        .kind = UNWIND_RULE_FRAME_POINTER,
        .is_32_bit = is_32_bit,
        .cfa = {2 * word_bytes, UNWIND_BASE_BP},
        .ip = {word_bytes, UNWIND_BASE_BP},
        .bp = {0, UNWIND_BASE_BP},
    };
}

struct unwind_rule unwind_interrupt_rule(enum unwind_kind kind, enum unwind_base base,
                                         int32_t offset)
{
    return (struct unwind_rule){
        .kind = kind,
        .cfa_is_loaded = true,
        .cfa = {offset + INTERRUPT_SP, base},
        .ip = {offset, base},
        .bp = {0, UNWIND_BASE_SAME},
    };
}

struct unwind_rule unwind_saved_registers_rule(enum unwind_kind kind, enum unwind_base base,
                                               int32_t offset)
{
    struct unwind_rule rule = unwind_interrupt_rule(kind, base, offset + SAVED_INTERRUPT);

    rule.bp = (struct unwind_place){offset + SAVED_BP, base};
    return rule;
}

static size_t word_size(const struct unwind_rule *rule)
{
    return rule->is_32_bit ? sizeof(uint32_t) : sizeof(uint64_t);
}

static const struct stack_bytes *find_stack(const struct unwind_job *job, uint64_t va, size_t size)
{
    for (uint32_t i = 0; i < job->stack_count; i++) {
        const struct stack_bytes *stack = &job->stacks[i];

        if (stack->size >= size && va - stack->va <= stack->size - size)
            return stack;
    }
    return nullptr;
}

static bool load(const struct walk *walk, const struct unwind_rule *rule, uint64_t va,
                 uint64_t *value)
{
    const struct stack_bytes *stack = find_stack(walk->job, va, word_size(rule));

    if (!stack)
        return false;
    *value = 0;
    if (rule->is_32_bit)
        memcpy(value, stack->bytes + (va - stack->va), sizeof(uint32_t));
    else
        memcpy(value, stack->bytes + (va - stack->va), sizeof(uint64_t));
    return true;
}

static uint64_t xen_guest_frame(const struct walk *walk, const struct unwind_rule *rule)
{
    return (walk->registers.sp | (XEN_STACK_BYTES - 1)) + 1 - rule->xen_info_bytes;
}

/* `cfa` is NULL while that is being worked out. */
static bool locate(const struct walk *walk, const struct unwind_rule *rule,
                   struct unwind_place place, const uint64_t *cfa, uint64_t *va)
{
    if (place.base == UNWIND_BASE_SP)
        *va = walk->registers.sp;
    else if (place.base == UNWIND_BASE_CFA && cfa)
        *va = *cfa;
    else if (place.base == UNWIND_BASE_BP && walk->has_bp)
        *va = walk->registers.bp;
    else if (place.base == UNWIND_BASE_XEN_GUEST)
        *va = xen_guest_frame(walk, rule);
    else
        return false;
    *va += (uint64_t)place.offset;
    if (rule->is_32_bit)
        *va = (uint32_t)*va;
    return true;
}

static bool find_cfa(const struct walk *walk, const struct unwind_rule *rule, uint64_t *cfa)
{
    if (!locate(walk, rule, rule->cfa, nullptr, cfa) ||
        (rule->cfa_is_loaded && !load(walk, rule, *cfa, cfa)))
        return false;
    *cfa += (uint64_t)rule->cfa_addend;
    return true;
}

static void restore_bp(const struct walk *walk, const struct unwind_rule *rule, struct walk *caller)
{
    const uint64_t sp = walk->registers.sp;
    uint64_t va;

    if (rule->bp.base == UNWIND_BASE_SAME)
        return;

    const bool located = locate(walk, rule, rule->bp, &caller->registers.sp, &va);

    /* Tables go on naming the slot in an epilogue, after bp has been popped from it. */
    if (located && !walk->is_return_address && va < sp && sp - va <= SAVED_INTERRUPT)
        return;
    caller->has_bp = located && load(walk, rule, va, &caller->registers.bp);
    if (!caller->has_bp)
        caller->registers.bp = 0;
}

static bool is_user_address(uint64_t va)
{
    return va <= INT64_MAX;
}

/* By the address, since a PV kernel runs in ring 3 as well. */
static enum step check_linux_entry(const struct walk *caller, uint64_t cs)
{
    if (!is_user_address(caller->registers.ip))
        return STEP_ON;
    return (cs & USER_RING) == USER_RING && is_user_address(caller->registers.sp) ? STEP_ENTERED
                                                                                  : STEP_CUT;
}

/* The CPU aligns sp to 16 bytes, and pushes its frame right below. */
static enum step check_xen_entry(const struct walk *caller, uint64_t cs, uint64_t frame_va)
{
    const bool nested = (uint16_t)cs == XEN_CS &&
                        (caller->registers.sp & ~UINT64_C(15)) == frame_va + INTERRUPT_BYTES;

    return nested ? STEP_ON : STEP_CUT;
}

static bool advances(const struct walk *walk, const struct unwind_rule *rule, struct walk *caller)
{
    const struct unwind_job *job = walk->job;

    if (caller->registers.sp > walk->registers.sp)
        return true;
    /* sp plus a constant cannot be on another stack. */
    if (rule->cfa.base == UNWIND_BASE_SP && !rule->cfa_is_loaded)
        return false;
    return find_stack(job, caller->registers.sp, 1) != find_stack(job, walk->registers.sp, 1) &&
           ++caller->descents <= MAX_DESCENTS;
}

static bool restore(const struct walk *walk, const struct unwind_rule *rule, struct walk *caller,
                    uint64_t *ip_va)
{
    *caller = *walk;
    if (!find_cfa(walk, rule, &caller->registers.sp) ||
        !locate(walk, rule, rule->ip, &caller->registers.sp, ip_va) ||
        !load(walk, rule, *ip_va, &caller->registers.ip))
        return false;
    restore_bp(walk, rule, caller);
    caller->is_return_address = rule->kind < UNWIND_RULE_SIGNAL;
    return true;
}

static enum step apply(const struct walk *walk, const struct unwind_rule *rule, struct walk *caller)
{
    enum step step = STEP_ON;
    uint64_t ip_va;
    uint64_t cs;

    if (!restore(walk, rule, caller, &ip_va))
        return STEP_CUT;
    if (rule->kind == UNWIND_RULE_LINUX_ENTRY || rule->kind == UNWIND_RULE_XEN_ENTRY) {
        if (!load(walk, rule, ip_va + INTERRUPT_CS, &cs))
            return STEP_CUT;
        step = rule->kind == UNWIND_RULE_LINUX_ENTRY ? check_linux_entry(caller, cs)
                                                     : check_xen_entry(caller, cs, ip_va);
    }
    return step == STEP_ON && !advances(walk, rule, caller) ? STEP_CUT : step;
}

static enum step follow_frame_pointer(const struct walk *walk, const struct unwind_rule *rule,
                                      struct walk *caller)
{
    const uint64_t bp = walk->registers.bp;
    const uint64_t sp = walk->registers.sp;

    if (bp < sp && find_stack(walk->job, bp, 1) == find_stack(walk->job, sp, 1))
        return STEP_CUT;
    if (rule->kind == UNWIND_RULE_LINUX_FRAME_POINTER && bp % sizeof(uint64_t) == 1) {
        const struct unwind_rule entry =
            unwind_saved_registers_rule(UNWIND_RULE_LINUX_ENTRY, UNWIND_BASE_BP, -1);

        return apply(walk, &entry, caller);
    }
    return bp % word_size(rule) == 0 ? apply(walk, rule, caller) : STEP_CUT;
}

/*
 * A context switch resets Xen's sp to the guest's registers in the middle of a
 * function. So whatever code has its sp there is the last, whatever its table says.
 */
static enum step leave_xen(const struct walk *walk, const struct unwind_rule *rule,
                           struct walk *guest)
{
    const struct unwind_rule entry =
        unwind_saved_registers_rule(UNWIND_RULE_XEN_ENTRY, UNWIND_BASE_SP, 0);
    uint64_t ip_va;

    /* Above that, the registers are half pushed or half popped. */
    return walk->registers.sp == xen_guest_frame(walk, rule) && restore(walk, &entry, guest, &ip_va)
               ? STEP_ENTERED
               : STEP_CUT;
}

static enum step take_step(const struct walk *walk, const struct unwind_rule *rule,
                           struct walk *caller)
{
    if (rule->kind == UNWIND_RULE_OUTERMOST)
        return STEP_WHOLE;
    if (rule->xen_info_bytes && walk->registers.sp >= xen_guest_frame(walk, rule))
        return leave_xen(walk, rule, caller);

    switch (rule->kind) {
    case UNWIND_RULE_OUTERMOST_CALLER:
        return walk->is_return_address ? STEP_WHOLE : STEP_CUT;
    case UNWIND_RULE_FRAME_POINTER:
    case UNWIND_RULE_LINUX_FRAME_POINTER:
        return follow_frame_pointer(walk, rule, caller);
    case UNWIND_RULE_CALL:
    case UNWIND_RULE_SIGNAL:
    case UNWIND_RULE_LINUX_ENTRY:
    case UNWIND_RULE_XEN_ENTRY:
        return apply(walk, rule, caller);
    default:
        return STEP_CUT;
    }
}

enum unwind_end unwind(struct unwind_job *job)
{
    struct walk walk = {.job = job, .registers = job->registers, .has_bp = true};

    job->frame_count = 0;
    while (job->frame_count < job->frame_limit) {
        const uint64_t ip = walk.registers.ip;
        struct unwind_rule rule = {};
        const bool is_code = job->find_rule(job->context, ip - walk.is_return_address, &rule);
        struct walk caller;

        /* A handler returns to the start of its trampoline, which has made no call. */
        if (is_code || job->frame_count == 0)
            job->frames[job->frame_count++] = (struct unwind_frame){
                ip, walk.is_return_address && rule.kind != UNWIND_RULE_SIGNAL};

        const enum step step = is_code ? take_step(&walk, &rule, &caller) : STEP_CUT;

        if (step == STEP_ENTERED)
            job->registers = caller.registers;
        if (step != STEP_ON)
            return (enum unwind_end)step;
        walk = caller;
    }
    return UNWIND_CUT;
}
