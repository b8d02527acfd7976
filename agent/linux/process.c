/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/process.h"

#include "agent/linux/xarray.h"

#define MAX_NAMESPACE_DEPTH 32

bool process_read(struct kernel_reader *reader, uint32_t pid, uint64_t mm_va,
                  struct guest_process *process)
{
    const struct kernel_layout *layout = reader->layout;
    const uint32_t slot = pid % XA_NODE_SLOT_COUNT;
    uint64_t pids[XA_NODE_SLOT_COUNT];
    struct kernel_object object;

    if (!xarray_read_group(
            reader, layout->first_pid_namespace_va + reader_offset(reader, PID_NAMESPACE_PIDS),
            pid - slot, pids) ||
        !reader_load(reader, STRUCT_PID, pids[slot], &object))
        return false;

    const uint64_t level = object_get(&object, PID_LEVEL);
    const uint64_t task_va =
        object_get(&object, PID_FIRST_TASK) - reader_offset(reader, TASK_PID_LINK);

    if (level > MAX_NAMESPACE_DEPTH ||
        !reader_load(reader, STRUCT_FS, reader_member(reader, task_va, TASK_FS), &object))
        return false;
    process->root =
        path_from(reader, object_get(&object, FS_ROOT_MOUNT), object_get(&object, FS_ROOT_DENTRY));
    /* It has one number for each namespace, the innermost last. */
    process->own_pid = reader_member(
        reader, pids[slot] + level * layout->structures[STRUCT_UPID].size, PID_NUMBERS);
    return reader_member(reader, task_va, TASK_MM) == mm_va;
}
