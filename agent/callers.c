/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/callers.h"

#include <string.h>

#define MAX_FRAMES        256U /* In each of the three stacks. */
#define MAX_CACHED_FRAMES ((size_t)2 * BUDGET_CACHED_IDS)

/* An IBS interrupt can come a few calls after its instruction. */
#define MAX_SKID_FRAMES 8U

#define RECENT_CALLER_BITS 10

/* What an address in a user stack has come to, while its guest's mappings stay as they are. */
struct recent_caller {
    struct place place;
    uint64_t round, version;
    struct domprof_object space;
    bool has_rule;
    struct unwind_rule rule;
    uint32_t location_id; /* ID_UNKNOWN until it is needed. */
};

struct callers {
    struct writer *writer;
    struct code *code;
    struct xen_symbols *xen_symbols;
    struct xen_frames *xen_frames;
    bool sampler_is_placed;

    /* The sample in hand. */
    const struct ring_context *context;
    struct place place; /* That of the stack's first frame. */
    struct linux_kernel *kernel;
    struct programs *programs;
    uint64_t programs_version;
    struct user_task task;
    struct unwind_frame frames[MAX_FRAMES];

    uint32_t count;
    uint32_t locations[3 * (MAX_FRAMES + 1)]; /* Leaf first. */
    struct place innermost[MAX_SKID_FRAMES];  /* Their places; no guest marks a cut. */

    struct recent_caller recent[1U << RECENT_CALLER_BITS];
};

struct callers *callers_new(struct writer *writer, struct code *code,
                            struct xen_symbols *xen_symbols, struct xen_frames *xen_frames)
{
    struct callers *callers = g_new0(struct callers, 1);

    callers->writer = writer;
    callers->code = code;
    callers->xen_symbols = xen_symbols;
    callers->xen_frames = xen_frames;
    return callers;
}

void callers_free(struct callers *callers)
{
    g_free(callers);
}

static struct user_task user_task_of(const struct ring_context *context)
{
    return (struct user_task){context->task.pid, context->task.start_ns, context->task.space};
}

void callers_find_user_leaf(struct code *code, const struct ring_context *context,
                            struct place *place)
{
    struct programs *programs = context->has_task ? code_programs(code, place) : nullptr;
    const struct user_task task = user_task_of(context);

    place->has_user_code = programs && programs_recall_leaf(programs, &task, place->ip,
                                                            &context->code, &place->user_code);
    if (programs && !place->has_user_code && budget_begin_work(place->guest->budget)) {
        place->has_user_code =
            programs_find_leaf(programs, &task, place->ip, &context->code, &place->user_code);
        budget_end_work(place->guest->budget);
    }
}

/* Where the sampler was loaded shows only when an address in it turns up. */
static bool find_xen_rule(void *pointer, uint64_t xen_va, struct unwind_rule *rule)
{
    struct callers *callers = pointer;

    if (xen_frames_find_rule(callers->xen_frames, xen_va, rule))
        return true;
    if (callers->sampler_is_placed)
        return false;

    const struct code_name name = xen_symbols_find(callers->xen_symbols, xen_va);

    callers->sampler_is_placed =
        name.symbol && xen_frames_place_sampler(callers->xen_frames, name.symbol,
                                                xen_va - name.offset + name.symbol_offset);
    return xen_frames_find_rule(callers->xen_frames, xen_va, rule);
}

/* For within a walk, since a guest can make each of its frames slow. */
static bool has_time(const struct callers *callers)
{
    return budget_allows_work(callers->place.guest->budget);
}

static bool find_kernel_rule(void *pointer, uint64_t guest_va, struct unwind_rule *rule)
{
    const struct callers *callers = pointer;

    return callers->kernel && has_time(callers) &&
           linux_kernel_find_rule(callers->kernel, guest_va, rule);
}

static void find_user_code(const struct callers *callers, struct place *place)
{
    place->has_user_code =
        callers->programs && has_time(callers) &&
        programs_find(callers->programs, &callers->task, place->ip, &place->user_code);
}

static bool find_rule_at(const struct place *place, struct unwind_rule *rule)
{
    return place->has_user_code &&
           programs_find_rule(place->guest->programs, &place->user_code, rule);
}

static struct recent_caller *recall_caller(struct callers *callers, uint64_t ip)
{
    const struct guest_code *guest = callers->place.guest;
    const struct domprof_object *space = &callers->task.space;
    struct recent_caller *recent =
        &callers->recent[(ip + space->va) * 0x9e3779b97f4a7c15U >> (64 - RECENT_CALLER_BITS)];

    if (recent->place.ip == ip && recent->place.guest == guest &&
        recent->place.entry_va == callers->place.entry_va &&
        recent->round == guest->programs_round && recent->version == callers->programs_version &&
        recent->space.va == space->va && recent->space.id == space->id && recent->has_rule)
        return recent;

    *recent = (struct recent_caller){.place = callers->place,
                                     .round = guest->programs_round,
                                     .version = callers->programs_version,
                                     .space = *space};
    recent->place.ip = ip;
    find_user_code(callers, &recent->place);
    recent->has_rule = find_rule_at(&recent->place, &recent->rule);
    return recent;
}

static bool find_user_rule(void *pointer, uint64_t ip, struct unwind_rule *rule)
{
    struct callers *callers = pointer;

    if (ip == callers->place.ip)
        return find_rule_at(&callers->place, rule);

    const struct recent_caller *recent = recall_caller(callers, ip);

    *rule = recent->rule;
    return recent->has_rule;
}

static void append(struct callers *callers, const struct place *place, uint32_t location_id)
{
    if (callers->count < MAX_SKID_FRAMES)
        callers->innermost[callers->count] = *place;
    callers->locations[callers->count++] = location_id;
}

static void append_address(struct callers *callers, uint64_t ip)
{
    if (callers->place.mode == MODE_USER && ip != callers->place.ip) {
        struct recent_caller *recent = recall_caller(callers, ip);

        if (recent->location_id == ID_UNKNOWN)
            recent->location_id = code_locate(callers->code, &recent->place);
        append(callers, &recent->place, recent->location_id);
        return;
    }

    struct place place = callers->place;

    place.ip = ip;
    append(callers, &place, code_locate(callers->code, &place));
}

static void append_cut(struct callers *callers, enum mode mode)
{
    const uint32_t cut = code_locate_cut(callers->code, mode);

    if (callers->count == 0 || callers->locations[callers->count - 1] != cut)
        append(callers, &(struct place){}, cut);
}

static const struct ring_stack *stack_of(const struct ring_stacks *stacks, unsigned int kind)
{
    return stacks->present & 1U << kind ? &stacks->stacks[kind] : nullptr;
}

static struct stack_bytes bytes_of(const struct ring_stack *stack)
{
    return (struct stack_bytes){stack->record.va, stack->size_bytes, (const uint8_t *)stack->words};
}

static struct unwind_registers registers_of(const struct ring_stack *stack)
{
    return (struct unwind_registers){stack->record.ip, stack->record.sp, stack->record.bp};
}

/* Appends the frames of a stack, which may go on in a second one. Updates the registers. */
static enum unwind_end walk(struct callers *callers, struct unwind_registers *registers,
                            const struct ring_stack *stack, const struct ring_stack *second,
                            unwind_find_rule *find_rule)
{
    const struct stack_bytes bytes[] = {bytes_of(stack), bytes_of(second ? second : stack)};
    struct unwind_job job = {
        .registers = *registers,
        .stacks = bytes,
        .stack_count = second ? 2 : 1,
        .find_rule = find_rule,
        .context = callers,
        .frames = callers->frames,
        .frame_limit = MAX_FRAMES,
    };
    const enum unwind_end end = unwind(&job);

    /* A caller is named by its call, which ends just before the return address. */
    for (uint32_t i = 0; i < job.frame_count; i++)
        append_address(callers, job.frames[i].ip - job.frames[i].is_return_address);
    if (end == UNWIND_CUT)
        append_cut(callers, callers->place.mode);
    *registers = job.registers;
    return end;
}

static void walk_user(struct callers *callers, const struct place *leaf,
                      const struct ring_stack *stack, struct unwind_registers registers)
{
    struct place *place = &callers->place;

    place->mode = MODE_USER;
    place->ip = registers.ip;
    callers->task = user_task_of(callers->context);
    callers->programs = code_programs(callers->code, place);

    /* The code page is for the sample's own address if that is a user's. */
    if (leaf->mode != MODE_USER && place->ip == stack->record.ip)
        callers_find_user_leaf(callers->code, callers->context, place);
    else if (leaf->mode == MODE_USER && leaf->ip == place->ip)
        *place = *leaf;
    else
        find_user_code(callers, place);
    callers->programs_version = callers->programs ? programs_version(callers->programs) : 0;
    walk(callers, &registers, stack, nullptr, find_user_rule);
}

/*
 * Returns whether the user's stack belongs after these frames. In entry code the
 * saved registers that the sampler took are old, so those of the walk replace them.
 */
static bool walk_kernel(struct callers *callers, const struct ring_stacks *stacks,
                        struct unwind_registers *user_registers)
{
    const struct ring_stack *stack = &stacks->stacks[DOMPROF_STACK_KERNEL];
    const struct ring_stack *task_stack = stack_of(stacks, DOMPROF_STACK_TASK);
    const bool has_user = stack_of(stacks, DOMPROF_STACK_USER);
    struct unwind_registers registers = registers_of(stack);
    enum unwind_end end;

    callers->place.mode = MODE_KERNEL;
    callers->kernel = code_kernel(callers->code, &callers->place);
    end = walk(callers, &registers, stack, task_stack, find_kernel_rule);

    if (end == UNWIND_ENTERED) {
        if (!has_user)
            append_cut(callers, MODE_USER);
        *user_registers = registers;
        return true;
    }
    if (has_user)
        append_cut(callers, MODE_KERNEL);

    /* On the task's own stack and below them, the saved registers are sure to be new. */
    return !task_stack;
}

static void walk_all(struct callers *callers, const struct place *leaf,
                     const struct ring_stacks *stacks)
{
    const struct ring_stack *xen = stack_of(stacks, DOMPROF_STACK_XEN);
    const struct ring_stack *kernel = stack_of(stacks, DOMPROF_STACK_KERNEL);
    const struct ring_stack *user = stack_of(stacks, DOMPROF_STACK_USER);
    struct unwind_registers user_registers = registers_of(&stacks->stacks[DOMPROF_STACK_USER]);

    callers->place.mode = leaf->mode == MODE_IDLE ? MODE_IDLE : MODE_XEN;
    if (xen) {
        struct unwind_registers registers = registers_of(xen);

        walk(callers, &registers, xen, nullptr, find_xen_rule);
    } else if (leaf->mode == callers->place.mode) {
        append(callers, leaf, code_locate(callers->code, leaf));
        append_cut(callers, leaf->mode);
    }

    if (!kernel && !user && leaf->mode != MODE_IDLE)
        append_cut(callers, leaf->mode == MODE_XEN ? MODE_KERNEL : leaf->mode);
    if ((!kernel || walk_kernel(callers, stacks, &user_registers)) && user)
        walk_user(callers, leaf, user, user_registers);
}

/* The place in the stack of the function that the sample is in; or the stack's length. */
static uint32_t find_leaf(struct callers *callers, const struct place *leaf)
{
    const struct place *innermost = callers->innermost;
    uint64_t function;

    if (innermost[0].guest && innermost[0].ip == leaf->ip && innermost[0].mode == leaf->mode)
        return 0;

    function = has_time(callers) ? code_function(callers->code, leaf) : 0;
    for (uint32_t i = 0; function && i < MIN(callers->count, MAX_SKID_FRAMES); i++)
        if (innermost[i].guest && innermost[i].mode == leaf->mode &&
            code_function(callers->code, &innermost[i]) == function)
            return i;
    return callers->count;
}

/* ID_UNKNOWN if it is new, and the guest has no room for it. */
static uint32_t frame_id(struct callers *callers, uint32_t location_id, uint32_t caller_id)
{
    struct guest_code *guest = callers->place.guest;
    const uint64_t key = u64map_pair(location_id, caller_id);
    const uint32_t id = u64map_recall(&guest->frames, key);

    if (id != ID_UNKNOWN || !budget_has_room(guest->budget))
        return id;
    budget_charge_definition(guest->budget, nullptr, nullptr);
    return *u64map_cache_slot(&guest->frames, key, MAX_CACHED_FRAMES) =
               writer_add_frame(callers->writer, &(struct frame){location_id, caller_id});
}

/* Of the frames that were walked. */
static uint32_t define_callers(struct callers *callers, const struct place *leaf)
{
    const uint32_t leaf_index = callers->count ? find_leaf(callers, leaf) : 0;
    uint32_t caller_id = ID_UNKNOWN;

    if (leaf_index == callers->count)
        return code_cut_frame(callers->code, leaf->mode);
    for (uint32_t i = callers->count - 1; i > leaf_index; i--) {
        caller_id = frame_id(callers, callers->locations[i], caller_id);
        if (caller_id == ID_UNKNOWN)
            return code_cut_frame(callers->code, leaf->mode);
    }
    return caller_id;
}

uint32_t callers_find(struct callers *callers, const struct place *leaf,
                      const struct ring_context *context, const struct ring_stacks *stacks)
{
    uint32_t caller_id;

    if (!budget_begin_work(leaf->guest->budget))
        return code_cut_frame(callers->code, leaf->mode);
    callers->context = context;
    callers->place = (struct place){.guest = leaf->guest, .entry_va = leaf->entry_va};
    callers->count = 0;
    walk_all(callers, leaf, stacks);
    caller_id = define_callers(callers, leaf);
    budget_end_work(leaf->guest->budget);
    return caller_id;
}
