/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A frame is found by a hash of its whole path, which takes one look-up for a known stack, however
 * deep. The hashes have random seeds, and two of 20 million are equal once in 100,000 imports.
 */
#include "decode/perf/stacks.h"

#include "decode/base/pages.h"

#define PREFETCHED_CALLERS 8U
#define FRAMES_AT_A_TIME   4096U
#define RECENT_STRETCHES   1024U
#define RECENT_SHIFT       20 /* One serves 1 MiB of addresses. */

/* Searching a space mispredicts a branch at each level. */
struct recent_stretch {
    const struct space *space;
    uint64_t changes;
    struct stretch stretch;
};

struct stacks {
    struct machine *machine;
    struct writer *writer;
    struct placement *nowhere[MODE_COUNT];
    uint64_t seed;
    struct u64map locations; /* By location_key(). */
    /*
     * The new frames of a stack get ids in a row, and most never gain another callee. So the map
     * has only the first of a row and those that a stack ends at, and the others are found by
     * stepping on.
     */
    struct u64map frames; /* By path key. */
    GArray *path_keys;    /* By id. Those of the ids to come are 0. */
    struct recent_stretch recent[RECENT_STRETCHES];
};

struct stacks *stacks_new(struct machine *machine, struct writer *writer)
{
    struct stacks *stacks = g_new0(struct stacks, 1);

    stacks->machine = machine;
    stacks->writer = writer;
    for (enum mode mode = 0; mode < MODE_COUNT; mode++)
        stacks->nowhere[mode] = images_nowhere(machine->images, mode);
    stacks->seed = u64map_new_seed();
    stacks->path_keys =
        g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint64_t)), FRAMES_AT_A_TIME);
    return stacks;
}

void stacks_free(struct stacks *stacks)
{
    if (!stacks)
        return;
    u64map_clear(&stacks->locations);
    u64map_clear(&stacks->frames);
    g_array_unref(stacks->path_keys);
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

/* Where the addresses of one mode are. */
struct region {
    const struct space *space; /* Or NULL. */
    struct placement *nowhere;
};

static struct region region_of(const struct stacks *stacks, const struct thread *thread,
                               unsigned cpu_mode)
{
    const enum mode mode =
        cpu_mode == PERF_RECORD_MISC_HYPERVISOR ? MODE_XEN
        : cpu_mode == PERF_RECORD_MISC_KERNEL || cpu_mode == PERF_RECORD_MISC_GUEST_KERNEL
            ? MODE_KERNEL
            : MODE_USER;

    return (struct region){cpu_mode == PERF_RECORD_MISC_USER     ? thread->space
                           : cpu_mode == PERF_RECORD_MISC_KERNEL ? &stacks->machine->kernel
                                                                 : nullptr,
                           stacks->nowhere[mode]};
}

/* Its placement is never NULL. */
static struct stretch stretch_of(struct stacks *stacks, struct region region, uint64_t ip)
{
    struct recent_stretch *recent =
        &stacks->recent[((ip >> RECENT_SHIFT) + (uintptr_t)region.space / sizeof(void *)) %
                        RECENT_STRETCHES];

    if (!region.space)
        return (struct stretch){0, UINT64_MAX, region.nowhere};
    if (recent->space != region.space || recent->changes != stacks->machine->changes ||
        ip - recent->stretch.first > recent->stretch.last - recent->stretch.first) {
        *recent = (struct recent_stretch){region.space, stacks->machine->changes,
                                          space_stretch(region.space, ip)};
        if (!recent->stretch.placement)
            recent->stretch.placement = region.nowhere;
    }
    return recent->stretch;
}

static uint64_t location_key(const struct step *step)
{
    return step->placement->seeds[step->is_return] + step->ip;
}

/* Takes return addresses up to the next marker. Each path key is left as the location's key. */
static size_t list_returns(struct stacks *stacks, struct region region, struct wire_cursor *chain,
                           struct step *restrict steps, size_t room)
{
    const size_t most = MIN(room, fields_size(chain) / sizeof(uint64_t));
    const uint8_t *const entries = chain->next;
    uint64_t first = 0;
    uint64_t size = 0;
    struct placement *placement = nullptr;
    uint64_t seed = 0;
    size_t count = 0;

    for (uint64_t ip; count < most; count++) {
        memcpy(&ip, entries + count * sizeof(ip), sizeof(ip));
        if (ip - first >= size) {
            if (is_marker(ip))
                break;

            const struct stretch stretch = stretch_of(stacks, region, ip);

            first = stretch.first;
            size = MIN(stretch.last, (uint64_t)PERF_CONTEXT_MAX - 1) - first + 1;
            placement = stretch.placement;
            seed = placement->seeds[true];
        }
        steps[count] = (struct step){ip, placement, seed + ip, true};
    }
    chain->next += count * sizeof(uint64_t);
    return count;
}

/*
 * A chain starts where the interrupt landed. The sample's own address takes the
 * place of that, and of any kernel frames that skid has put on top of user code.
 */
static size_t list_callers(struct stacks *stacks, const struct thread *thread, unsigned leaf_mode,
                           struct wire_cursor chain, struct step *callers)
{
    unsigned cpu_mode = leaf_mode;
    size_t count = 0;

    while (wire_has_more(&chain) && count < RECORDING_MAX_CALLERS) {
        const uint64_t ip = field_u64(&chain);

        if (is_marker(ip)) {
            cpu_mode = cpu_mode_after(ip);
            continue;
        }
        if (cpu_mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN ||
            (leaf_mode == PERF_RECORD_MISC_USER && cpu_mode == PERF_RECORD_MISC_KERNEL))
            continue;

        const struct region region = region_of(stacks, thread, cpu_mode);

        /* The first address after a marker was interrupted, and is no return address. */
        if (cpu_mode != leaf_mode || count > 0) {
            callers[count] =
                (struct step){.ip = ip, .placement = stretch_of(stacks, region, ip).placement};
            callers[count].path_key = location_key(&callers[count]);
            count++;
        }
        count +=
            list_returns(stacks, region, &chain, callers + count, RECORDING_MAX_CALLERS - count);
    }
    return count;
}

void stacks_place(struct stacks *stacks, const struct thread *thread, unsigned cpu_mode,
                  uint64_t ip, struct wire_cursor chain, struct placed_stack *stack)
{
    const uint64_t seed = stacks->seed;
    uint64_t key = seed;

    stack->leaf = (struct step){
        .ip = ip,
        .placement = stretch_of(stacks, region_of(stacks, thread, cpu_mode), ip).placement};
    u64map_prefetch(&stacks->locations, location_key(&stack->leaf));

    stack->depth = list_callers(stacks, thread, cpu_mode, chain, stack->callers);
    for (size_t i = stack->depth; i-- > 0;)
        key = stack->callers[i].path_key = u64map_mix(key, stack->callers[i].path_key) ^ seed;
    u64map_prefetch(&stacks->frames, key);
}

static uint32_t location_of(struct stacks *stacks, const struct step *step)
{
    uint32_t *id = u64map_slot(&stacks->locations, location_key(step));

    if (!*id)
        *id = images_add_location(stacks->machine->images, stacks->writer, step->placement,
                                  step->ip, step->is_return);
    return *id;
}

static uint32_t add_frame(struct stacks *stacks, const struct step *step, uint32_t caller_id)
{
    const uint32_t id =
        step->placement == stacks->nowhere[MODE_USER]
            ? writer_add_stray(stacks->writer, step->ip, caller_id)
            : writer_add_frame(stacks->writer,
                               &(struct frame){location_of(stacks, step), caller_id});

    if (id + 1 == stacks->path_keys->len)
        (void)pages_extend_array(stacks->path_keys, FRAMES_AT_A_TIME);
    g_array_index(stacks->path_keys, uint64_t, id) = step->path_key;
    return id;
}

/* For a stack that is not in the map. */
static uint32_t find_frame(struct stacks *stacks, const struct placed_stack *stack)
{
    const struct step *callers = stack->callers;
    uint32_t id = ID_UNKNOWN;
    size_t left = 1; /* The callers before this one have no id yet. */

    for (size_t i = 1; i < MIN(PREFETCHED_CALLERS, stack->depth); i++)
        u64map_prefetch(&stacks->frames, callers[i].path_key);
    for (; left < stack->depth && !(id = u64map_get(&stacks->frames, callers[left].path_key));
         left++) {
        if (left + PREFETCHED_CALLERS <= stack->depth)
            u64map_prefetch(&stacks->frames, callers[left + PREFETCHED_CALLERS - 1].path_key);
    }
    while (id && left > 0 &&
           g_array_index(stacks->path_keys, uint64_t, id + 1) == callers[left - 1].path_key) {
        id++;
        left--;
    }
    for (size_t i = 0; i < left; i++)
        u64map_prefetch(&stacks->locations, location_key(&callers[i]));
    if (left > 0) {
        id = add_frame(stacks, &callers[--left], id);
        *u64map_slot(&stacks->frames, callers[left].path_key) = id;
    }
    while (left > 0)
        id = add_frame(stacks, &callers[--left], id);
    return *u64map_slot(&stacks->frames, callers[0].path_key) = id;
}

void stacks_resolve(struct stacks *stacks, const struct placed_stack *stack, struct sample *sample)
{
    const uint32_t id =
        stack->depth ? u64map_get(&stacks->frames, stack->callers[0].path_key) : ID_UNKNOWN;

    sample->caller_id = id || !stack->depth ? id : find_frame(stacks, stack);
    sample->location_id = location_of(stacks, &stack->leaf);
}
