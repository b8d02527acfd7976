/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where this kernel keeps the members that lead to mappings, files, cgroups and BPF code. */
#pragma once

#include "agent/linux/image.h"
#include "agent/linux/types.h"

enum structure {
    STRUCT_TASK,
    STRUCT_CSS_SET,
    STRUCT_CGROUP,
    STRUCT_KERNFS_NODE,
    STRUCT_MM,
    STRUCT_VMA,
    STRUCT_MAPLE_RANGE,
    STRUCT_MAPLE_ARANGE,
    STRUCT_VDSO,
    STRUCT_FILE,
    STRUCT_BACKING_FILE,
    STRUCT_INODE,
    STRUCT_XA_NODE,
    STRUCT_PAGE,
    STRUCT_DENTRY,
    STRUCT_MOUNT,
    STRUCT_SUPER_BLOCK,
    STRUCT_FS,
    STRUCT_PID_NAMESPACE,
    STRUCT_PID,
    STRUCT_UPID,
    STRUCT_PT_REGS,
    STRUCT_BPF_SYMBOL,
    STRUCT_COUNT,
};

enum member {
    TASK_STACK,
    TASK_MM,
    TASK_FS,
    TASK_CGROUPS,
    TASK_PID_LINK,
    CSS_SET_CGROUP,
    CGROUP_NODE,
    KERNFS_REFERENCES,
    KERNFS_PARENT,
    KERNFS_NAME,
    KERNFS_ID,
    MM_RB_ROOT,
    MM_MAPLE_ROOT,
    MM_ROOT_TABLE,
    MM_START_STACK,
    MM_USERS,
    MM_ID,
    MM_VDSO,
    MM_VDSO_IMAGE,
    VMA_START,
    VMA_END,
    VMA_MM,
    VMA_FLAGS,
    VMA_PAGE_OFFSET,
    VMA_FILE,
    VMA_RB_NODE,
    VMA_RB_LEFT,
    VMA_RB_RIGHT,
    MAPLE_RANGE_PARENT,
    MAPLE_RANGE_PIVOTS,
    MAPLE_RANGE_SLOTS,
    MAPLE_ARANGE_PARENT,
    MAPLE_ARANGE_PIVOTS,
    MAPLE_ARANGE_SLOTS,
    VDSO_DATA,
    VDSO_SIZE,
    FILE_MOUNT,
    FILE_DENTRY,
    FILE_MAPPING,
    BACKING_FILE_MOUNT,
    BACKING_FILE_DENTRY,
    INODE_MODE,
    INODE_SUPER_BLOCK,
    INODE_MAPPING,
    INODE_NUMBER,
    INODE_GENERATION,
    INODE_SIZE,
    INODE_MTIME_SECONDS,
    INODE_MTIME_NANOSECONDS,
    INODE_FIRST_ALIAS,
    INODE_DATA_HOST,
    INODE_DATA_PAGES,
    INODE_DATA_PAGE_COUNT,
    XA_NODE_SHIFT,
    XA_NODE_SLOTS,
    PAGE_FLAGS,
    PAGE_HEAD,
    PAGE_MAPPING,
    PAGE_INDEX,
    DENTRY_HASH_NEXT,
    DENTRY_PARENT,
    DENTRY_NAME_LENGTH,
    DENTRY_NAME,
    DENTRY_INODE,
    DENTRY_SUPER_BLOCK,
    DENTRY_ALIAS_NEXT,
    MOUNT_PARENT,
    MOUNT_POINT,
    MOUNT_ROOT, /* The first member of its struct vfsmount, which is what paths point to. */
    MOUNT_SUPER_BLOCK,
    MOUNT_CHILDREN,
    MOUNT_SIBLING,
    MOUNT_INSTANCE,
    SUPER_BLOCK_MAGIC,
    SUPER_BLOCK_MOUNTS,
    FS_ROOT_MOUNT,
    FS_ROOT_DENTRY,
    PID_NAMESPACE_PIDS,
    PID_LEVEL,
    PID_FIRST_TASK,
    PID_NUMBERS,
    BPF_START,
    BPF_END,
    BPF_NAME,
    BPF_NEXT,
    MEMBER_COUNT,
};

#define MAPLE_RANGE_SLOT_COUNT  16
#define MAPLE_ARANGE_SLOT_COUNT 10
#define XA_NODE_SLOT_COUNT      64

/* Whatever the kernel lacks has the size, or the address, 0. */
struct kernel_layout {
    struct {
        uint32_t size;
        uint32_t used_bytes; /* Up to the end of the last member that is listed above. */
    } structures[STRUCT_COUNT];
    struct {
        uint32_t offset;
        uint32_t size;
    } members[MEMBER_COUNT];

    uint64_t page_array_va;
    uint64_t direct_map_va;
    uint64_t page_uptodate_flag;
    uint64_t first_pid_namespace_va;
    uint64_t dentry_table_va;
    uint32_t dentry_hash_shift;
};

void kernel_layout_learn(struct kernel_layout *layout, struct kernel_view *view,
                         const struct kernel_image *image, const struct btf *types);

static inline bool kernel_layout_has(const struct kernel_layout *layout, enum member member)
{
    return layout->members[member].size != 0;
}
