/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/perf/stacks.h"

#include "decode/recording/recording.h"

#define RECENT_STACKS    64
#define FRAMES_AT_A_TIME 4096

struct step {
    uint64_t ip;
    uint32_t frame_id;
    uint8_t cpu_mode;
    bool is_return;
};

/* A thread's next stack mostly starts like its last, and that part needs no look-ups. */
struct recent_stack {
    const struct space *space;
    uint64_t changes;
    size_t depth;
    struct step steps[RECORDING_MAX_CALLERS]; /* Outermost first. */
};

struct callee {
    uint32_t location_id, frame_id;
};

struct stacks {
    struct machine *machine;
    struct writer *writer;
    /* Most frames have one callee, which then costs no place in the map and no miss in the cache.
     */
    GArray *first_callees;                      /* By the caller's id. */
    struct u64map frames;                       /* The others, by location and caller. */
    struct step callers[RECORDING_MAX_CALLERS]; /* Of the sample at hand, innermost first. */
    struct recent_stack recent[RECENT_STACKS];
};

struct stacks *stacks_new(struct machine *machine, struct writer *writer)
{
    struct stacks *stacks = g_new0(struct stacks, 1);

    stacks->machine = machine;
    stacks->writer = writer;
    stacks->first_callees = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct callee)), 1);
    return stacks;
}

void stacks_free(struct stacks *stacks)
{
    if (!stacks)
        return;
    g_array_unref(stacks->first_callees);
    u64map_clear(&stacks->frames);
    g_free(stacks);
}

static bool is_marker(uint64_t entry)
{
    return entry >= (uint64_t)PERF_CONTEXT_MAX;
}

static unsigned cpu_mode_after(uint64_t marker)
{
    switch (marker) {
    case PERF_CONTEXT_HV:
        return PERF_RECORD_MISC_HYPERVISOR;
    case PERF_CONTEXT_KERNEL:
        return PERF_RECORD_MISC_KERNEL;
    case PERF_CONTEXT_USER:
        return PERF_RECORD_MISC_USER;
    case PERF_CONTEXT_GUEST_KERNEL:
        return PERF_RECORD_MISC_GUEST_KERNEL;
    case PERF_CONTEXT_GUEST_USER:
        return PERF_RECORD_MISC_GUEST_USER;
    default:
        return PERF_RECORD_MISC_CPUMODE_UNKNOWN;
    }
}

uint64_t stacks_first_address(struct wire_cursor chain)
{
    uint64_t entry;

    do
        entry = field_u64(&chain);
    while (is_marker(entry));
    return entry;
}

static struct placement *placement_of(struct machine *machine, const struct space *user,
                                      const struct step *step)
{
    struct placement *placement = NULL;
    enum mode mode = MODE_USER;

    switch (step->cpu_mode) {
    case PERF_RECORD_MISC_USER:
        placement = space_find(user, step->ip);
        break;
    case PERF_RECORD_MISC_KERNEL:
        placement = space_find(&machine->kernel, step->ip);
        mode = MODE_KERNEL;
        break;
    case PERF_RECORD_MISC_GUEST_KERNEL:
        mode = MODE_KERNEL;
        break;
    case PERF_RECORD_MISC_HYPERVISOR:
        mode = MODE_XEN;
        break;
    default:
        break;
    }
    return placement ? placement : images_nowhere(machine->images, mode);
}

static uint32_t location_of(struct stacks *stacks, const struct space *user,
                            const struct step *step)
{
    struct placement *placement = placement_of(stacks->machine, user, step);
    uint32_t *id = u64map_slot(&placement->locations[step->is_return], step->ip);

    if (!*id)
        *id = images_add_location(stacks->machine->images, stacks->writer, placement, step->ip,
                                  step->is_return);
    return *id;
}

static uint32_t add_frame(struct stacks *stacks, struct frame frame)
{
    const uint32_t id = writer_add_frame(stacks->writer, &frame);

    if (id >= stacks->first_callees->len)
        g_array_set_size(stacks->first_callees, id + FRAMES_AT_A_TIME);
    return id;
}

static uint32_t frame_of(struct stacks *stacks, struct frame frame)
{
    struct callee first = g_array_index(stacks->first_callees, struct callee, frame.caller_id);

    if (!first.frame_id) {
        first = (struct callee){frame.location_id, add_frame(stacks, frame)};
        g_array_index(stacks->first_callees, struct callee, frame.caller_id) = first;
    }
    if (first.location_id == frame.location_id)
        return first.frame_id;

    uint32_t *id = u64map_slot(&stacks->frames, u64map_pair(frame.location_id, frame.caller_id));

    if (!*id)
        *id = add_frame(stacks, frame);
    return *id;
}

/*
 * A chain starts where the interrupt landed. The sample's own address takes the
 * place of that, and of any kernel frames that skid has put on top of user code.
 */
static size_t list_callers(struct step *callers, unsigned leaf_mode, struct wire_cursor chain)
{
    struct step step = {.cpu_mode = leaf_mode};
    size_t count = 0;

    while (wire_has_more(&chain) && count < RECORDING_MAX_CALLERS) {
        step.ip = field_u64(&chain);
        if (is_marker(step.ip)) {
            step.cpu_mode = cpu_mode_after(step.ip);
            step.is_return = false;
            continue;
        }

        const bool is_leaf = !step.is_return && step.cpu_mode == leaf_mode && count == 0;
        const bool is_skid =
            leaf_mode == PERF_RECORD_MISC_USER && step.cpu_mode == PERF_RECORD_MISC_KERNEL;

        if (!is_leaf && !is_skid && step.cpu_mode != PERF_RECORD_MISC_CPUMODE_UNKNOWN)
            callers[count++] = step;
        step.is_return = true;
    }
    return count;
}

static bool is_same_step(const struct step *a, const struct step *b)
{
    return a->ip == b->ip && a->cpu_mode == b->cpu_mode && a->is_return == b->is_return;
}

void stacks_resolve(struct stacks *stacks, const struct thread *thread, unsigned cpu_mode,
                    uint64_t ip, struct wire_cursor chain, struct sample *sample)
{
    struct recent_stack *recent = &stacks->recent[thread->task.tid % RECENT_STACKS];
    const size_t depth = list_callers(stacks->callers, cpu_mode, chain);
    size_t level = 0;

    if (recent->space == thread->space && recent->changes == stacks->machine->changes) {
        while (level < MIN(depth, recent->depth) &&
               is_same_step(&recent->steps[level], &stacks->callers[depth - 1 - level]))
            level++;
    }
    sample->caller_id = level ? recent->steps[level - 1].frame_id : ID_UNKNOWN;
    if (level < depth) {
        recent->space = thread->space;
        recent->changes = stacks->machine->changes;
        recent->depth = depth;
    }
    for (; level < depth; level++) {
        struct step *step = &recent->steps[level];

        *step = stacks->callers[depth - 1 - level];
        sample->caller_id = step->frame_id = frame_of(
            stacks, (struct frame){location_of(stacks, thread->space, step), sample->caller_id});
    }
    sample->location_id =
        location_of(stacks, thread->space, &(struct step){.ip = ip, .cpu_mode = cpu_mode});
}
