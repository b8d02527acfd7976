/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/perf/machine.h"

#include "decode/base/names.h"

static void free_space(void *space)
{
    space_clear(space);
    g_free(space);
}

struct machine *machine_new(struct images *images)
{
    struct machine *machine = g_new0(struct machine, 1);

    machine->images = images;
    machine->threads = g_ptr_array_new_with_free_func(g_free);
    machine->spaces = g_ptr_array_new_with_free_func(free_space);
    machine->comms = name_set_new();
    return machine;
}

void machine_free(struct machine *machine)
{
    if (!machine)
        return;
    images_free(machine->images);
    space_clear(&machine->kernel);
    g_ptr_array_unref(machine->threads);
    g_ptr_array_unref(machine->spaces);
    u64map_clear(&machine->thread_by_tid);
    u64map_clear(&machine->space_by_pid);
    g_hash_table_unref(machine->comms);
    g_free(machine);
}

/* Adds a zeroed element for a key that has none. */
static void *element_of(GPtrArray *elements, struct u64map *numbers, uint32_t key, size_t size)
{
    uint32_t *number = u64map_slot(numbers, key);

    if (!*number) {
        g_ptr_array_add(elements, g_malloc0(size));
        *number = elements->len;
    }
    return elements->pdata[*number - 1];
}

static struct space *space_of(struct machine *machine, uint32_t pid)
{
    return element_of(machine->spaces, &machine->space_by_pid, pid, sizeof(struct space));
}

struct thread *machine_thread(struct machine *machine, uint32_t pid, uint32_t tid)
{
    struct thread *thread = machine->last_thread;

    if (!thread || thread->task.tid != tid)
        thread = machine->last_thread =
            element_of(machine->threads, &machine->thread_by_tid, tid, sizeof(struct thread));
    if (!thread->space || thread->task.pid != pid)
        *thread = (struct thread){
            .task = {.pid = pid, .tid = tid, .comm = tid == 0 ? "swapper" : nullptr},
            .space = space_of(machine, pid),
        };
    return thread;
}

static void rename_thread(struct thread *thread, const char *comm)
{
    thread->task.comm = comm;
    memset(thread->context_ids, 0, sizeof(thread->context_ids));
}

static void apply_fork(struct machine *machine, const struct perf_record *record)
{
    const struct thread parent = *machine_thread(machine, record->parent.pid, record->parent.tid);
    struct thread *child = machine_thread(machine, record->pid, record->tid);

    rename_thread(child, parent.task.comm);
    child->task.start_ns = record->time_ns;
    /* The flag marks a process that ran before perf did, whose own mappings follow. */
    if (child->space != parent.space && !(record->misc & PERF_RECORD_MISC_FORK_EXEC))
        space_fork(child->space, parent.space);
}

static void apply_comm(struct machine *machine, const struct perf_record *record)
{
    struct thread *thread = machine_thread(machine, record->pid, record->tid);

    rename_thread(thread, name_set_keep(machine->comms, record->comm));
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
        space_clear(thread->space);
}

static void apply_mmap(struct machine *machine, const struct perf_record *record)
{
    const unsigned cpu_mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    const bool is_code = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);

    if (cpu_mode != PERF_RECORD_MISC_KERNEL && cpu_mode != PERF_RECORD_MISC_USER)
        return;
    space_map(cpu_mode == PERF_RECORD_MISC_KERNEL ? &machine->kernel
                                                  : space_of(machine, record->pid),
              record->mmap.start, record->mmap.size,
              is_code ? images_place_mmap(machine->images, record) : nullptr);
}

void machine_apply(struct machine *machine, const struct perf_record *record)
{
    const struct perf_ksymbol *ksymbol = &record->ksymbol;

    machine->changes++;
    switch (record->type) {
    case PERF_RECORD_FORK:
        apply_fork(machine, record);
        break;
    case PERF_RECORD_COMM:
        apply_comm(machine, record);
        break;
    case PERF_RECORD_KSYMBOL:
        space_map(&machine->kernel, ksymbol->start, ksymbol->size,
                  ksymbol->is_gone ? nullptr : images_place_ksymbol(machine->images, ksymbol));
        break;
    default:
        apply_mmap(machine, record);
    }
}
