/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/layout.h"

/* Where these lie in a kernel that cannot move them, and so has no variable for them. */
#define FIXED_PAGE_ARRAY_VA UINT64_C(0xffffea0000000000)
#define FIXED_DIRECT_MAP_VA UINT64_C(0xffff888000000000)

#define WORDS(count) ((count) * sizeof(uint64_t))

static const char *const structure_names[STRUCT_COUNT] = {
    [STRUCT_TASK] = "task_struct",
    [STRUCT_CSS_SET] = "css_set",
    [STRUCT_CGROUP] = "cgroup",
    [STRUCT_KERNFS_NODE] = "kernfs_node",
    [STRUCT_MM] = "mm_struct",
    [STRUCT_VMA] = "vm_area_struct",
    [STRUCT_MAPLE_RANGE] = "maple_range_64",
    [STRUCT_MAPLE_ARANGE] = "maple_arange_64",
    [STRUCT_VDSO] = "vdso_image",
    [STRUCT_FILE] = "file",
    [STRUCT_BACKING_FILE] = "backing_file",
    [STRUCT_INODE] = "inode",
    [STRUCT_XA_NODE] = "xa_node",
    [STRUCT_PAGE] = "page",
    [STRUCT_DENTRY] = "dentry",
    [STRUCT_MOUNT] = "mount",
    [STRUCT_SUPER_BLOCK] = "super_block",
    [STRUCT_FS] = "fs_struct",
    [STRUCT_PID_NAMESPACE] = "pid_namespace",
    [STRUCT_PID] = "pid",
    [STRUCT_UPID] = "upid",
    [STRUCT_PT_REGS] = "pt_regs",
    [STRUCT_BPF_SYMBOL] = "bpf_ksym",
};

/* A member that has had several names or sizes has a row for each. The first that fits counts. */
static const struct spelling {
    enum member member;
    enum structure structure;
    const char *path;
    uint32_t size;
} spellings[] = {
    {TASK_STACK, STRUCT_TASK, "stack", 8},
    {TASK_MM, STRUCT_TASK, "mm", 8},
    {TASK_FS, STRUCT_TASK, "fs", 8},
    {TASK_CGROUPS, STRUCT_TASK, "cgroups", 8},
    {TASK_PID_LINK, STRUCT_TASK, "pid_links.next", 8},
    {CSS_SET_CGROUP, STRUCT_CSS_SET, "dfl_cgrp", 8},
    {CGROUP_NODE, STRUCT_CGROUP, "kn", 8},
    {KERNFS_REFERENCES, STRUCT_KERNFS_NODE, "count", 4},
    {KERNFS_PARENT, STRUCT_KERNFS_NODE, "parent", 8},
    {KERNFS_PARENT, STRUCT_KERNFS_NODE, "__parent", 8},
    {KERNFS_NAME, STRUCT_KERNFS_NODE, "name", 8},
    {KERNFS_ID, STRUCT_KERNFS_NODE, "id", 8},
    {MM_RB_ROOT, STRUCT_MM, "mm_rb.rb_node", 8},
    {MM_MAPLE_ROOT, STRUCT_MM, "mm_mt.ma_root", 8},
    {MM_ROOT_TABLE, STRUCT_MM, "pgd", 8},
    {MM_START_STACK, STRUCT_MM, "start_stack", 8},
    {MM_USERS, STRUCT_MM, "mm_users", 4},
    {MM_ID, STRUCT_MM, "context.ctx_id", 8},
    {MM_VDSO, STRUCT_MM, "context.vdso", 8},
    {MM_VDSO_IMAGE, STRUCT_MM, "context.vdso_image", 8},
    {VMA_START, STRUCT_VMA, "vm_start", 8},
    {VMA_END, STRUCT_VMA, "vm_end", 8},
    {VMA_MM, STRUCT_VMA, "vm_mm", 8},
    {VMA_FLAGS, STRUCT_VMA, "vm_flags", 8},
    {VMA_PAGE_OFFSET, STRUCT_VMA, "vm_pgoff", 8},
    {VMA_FILE, STRUCT_VMA, "vm_file", 8},
    {VMA_RB_NODE, STRUCT_VMA, "vm_rb", WORDS(3)},
    {VMA_RB_LEFT, STRUCT_VMA, "vm_rb.rb_left", 8},
    {VMA_RB_RIGHT, STRUCT_VMA, "vm_rb.rb_right", 8},
    {MAPLE_RANGE_PARENT, STRUCT_MAPLE_RANGE, "parent", 8},
    {MAPLE_RANGE_PIVOTS, STRUCT_MAPLE_RANGE, "pivot", WORDS(MAPLE_RANGE_SLOT_COUNT - 1)},
    {MAPLE_RANGE_SLOTS, STRUCT_MAPLE_RANGE, "slot", WORDS(MAPLE_RANGE_SLOT_COUNT)},
    {MAPLE_ARANGE_PARENT, STRUCT_MAPLE_ARANGE, "parent", 8},
    {MAPLE_ARANGE_PIVOTS, STRUCT_MAPLE_ARANGE, "pivot", WORDS(MAPLE_ARANGE_SLOT_COUNT - 1)},
    {MAPLE_ARANGE_SLOTS, STRUCT_MAPLE_ARANGE, "slot", WORDS(MAPLE_ARANGE_SLOT_COUNT)},
    {VDSO_DATA, STRUCT_VDSO, "data", 8},
    {VDSO_SIZE, STRUCT_VDSO, "size", 8},
    {FILE_MOUNT, STRUCT_FILE, "f_path.mnt", 8},
    {FILE_DENTRY, STRUCT_FILE, "f_path.dentry", 8},
    {FILE_MAPPING, STRUCT_FILE, "f_mapping", 8},
    {BACKING_FILE_MOUNT, STRUCT_BACKING_FILE, "user_path.mnt", 8},
    {BACKING_FILE_DENTRY, STRUCT_BACKING_FILE, "user_path.dentry", 8},
    {INODE_MODE, STRUCT_INODE, "i_mode", 2},
    {INODE_SUPER_BLOCK, STRUCT_INODE, "i_sb", 8},
    {INODE_MAPPING, STRUCT_INODE, "i_mapping", 8},
    {INODE_NUMBER, STRUCT_INODE, "i_ino", 8},
    {INODE_GENERATION, STRUCT_INODE, "i_generation", 4},
    {INODE_SIZE, STRUCT_INODE, "i_size", 8},
    {INODE_MTIME_SECONDS, STRUCT_INODE, "i_mtime_sec", 8},
    {INODE_MTIME_SECONDS, STRUCT_INODE, "__i_mtime.tv_sec", 8},
    {INODE_MTIME_SECONDS, STRUCT_INODE, "i_mtime.tv_sec", 8},
    {INODE_MTIME_NANOSECONDS, STRUCT_INODE, "i_mtime_nsec", 4},
    {INODE_MTIME_NANOSECONDS, STRUCT_INODE, "__i_mtime.tv_nsec", 8},
    {INODE_MTIME_NANOSECONDS, STRUCT_INODE, "i_mtime.tv_nsec", 8},
    {INODE_FIRST_ALIAS, STRUCT_INODE, "i_dentry.first", 8},
    {INODE_DATA_HOST, STRUCT_INODE, "i_data.host", 8},
    {INODE_DATA_PAGES, STRUCT_INODE, "i_data.i_pages.xa_head", 8},
    {INODE_DATA_PAGE_COUNT, STRUCT_INODE, "i_data.nrpages", 8},
    {XA_NODE_SHIFT, STRUCT_XA_NODE, "shift", 1},
    {XA_NODE_SLOTS, STRUCT_XA_NODE, "slots", WORDS(XA_NODE_SLOT_COUNT)},
    {PAGE_FLAGS, STRUCT_PAGE, "flags", 8},
    {PAGE_HEAD, STRUCT_PAGE, "compound_head", 8},
    {PAGE_HEAD, STRUCT_PAGE, "compound_info", 8},
    {PAGE_MAPPING, STRUCT_PAGE, "mapping", 8},
    {PAGE_INDEX, STRUCT_PAGE, "index", 8},
    {PAGE_INDEX, STRUCT_PAGE, "__folio_index", 8},
    {DENTRY_HASH_NEXT, STRUCT_DENTRY, "d_hash.next", 8},
    {DENTRY_PARENT, STRUCT_DENTRY, "d_parent", 8},
    {DENTRY_NAME_LENGTH, STRUCT_DENTRY, "d_name.len", 4},
    {DENTRY_NAME, STRUCT_DENTRY, "d_name.name", 8},
    {DENTRY_INODE, STRUCT_DENTRY, "d_inode", 8},
    {DENTRY_SUPER_BLOCK, STRUCT_DENTRY, "d_sb", 8},
    {DENTRY_ALIAS_NEXT, STRUCT_DENTRY, "d_u.d_alias.next", 8},
    {DENTRY_ALIAS_NEXT, STRUCT_DENTRY, "d_alias.next", 8},
    {MOUNT_PARENT, STRUCT_MOUNT, "mnt_parent", 8},
    {MOUNT_POINT, STRUCT_MOUNT, "mnt_mountpoint", 8},
    {MOUNT_ROOT, STRUCT_MOUNT, "mnt.mnt_root", 8},
    {MOUNT_SUPER_BLOCK, STRUCT_MOUNT, "mnt.mnt_sb", 8},
    {MOUNT_CHILDREN, STRUCT_MOUNT, "mnt_mounts.next", 8},
    {MOUNT_SIBLING, STRUCT_MOUNT, "mnt_child.next", 8},
    {MOUNT_INSTANCE, STRUCT_MOUNT, "mnt_instance.next", 8},
    {SUPER_BLOCK_MAGIC, STRUCT_SUPER_BLOCK, "s_magic", 8},
    {SUPER_BLOCK_MOUNTS, STRUCT_SUPER_BLOCK, "s_mounts.next", 8},
    {SUPER_BLOCK_MOUNTS, STRUCT_SUPER_BLOCK, "s_mounts", 8},
    {FS_ROOT_MOUNT, STRUCT_FS, "root.mnt", 8},
    {FS_ROOT_DENTRY, STRUCT_FS, "root.dentry", 8},
    {PID_NAMESPACE_PIDS, STRUCT_PID_NAMESPACE, "idr.idr_rt.xa_head", 8},
    {PID_LEVEL, STRUCT_PID, "level", 4},
    {PID_FIRST_TASK, STRUCT_PID, "tasks.first", 8},
    {PID_NUMBERS, STRUCT_PID, "numbers.nr", 4},
    {BPF_START, STRUCT_BPF_SYMBOL, "start", 8},
    {BPF_END, STRUCT_BPF_SYMBOL, "end", 8},
    {BPF_NAME, STRUCT_BPF_SYMBOL, "name", 512},
    {BPF_NAME, STRUCT_BPF_SYMBOL, "name", 128},
    {BPF_NEXT, STRUCT_BPF_SYMBOL, "lnode.next", 8},
};

static void learn_structures(struct kernel_layout *layout, const struct btf *types)
{
    uint32_t ids[STRUCT_COUNT];

    for (int i = 0; i < STRUCT_COUNT; i++) {
        ids[i] = kernel_types_struct(types, structure_names[i]);
        layout->structures[i].size = kernel_types_size(types, ids[i]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        const struct spelling *spelling = &spellings[i];
        uint32_t *used_bytes = &layout->structures[spelling->structure].used_bytes;
        uint32_t offset;

        if (kernel_layout_has(layout, spelling->member) ||
            !kernel_types_offset(types, ids[spelling->structure], spelling->path, spelling->size,
                                 &offset))
            continue;
        layout->members[spelling->member].offset = offset;
        layout->members[spelling->member].size = spelling->size;
        *used_bytes = MAX(*used_bytes, offset + spelling->size);
    }
}

static uint64_t read_variable(struct kernel_view *view, const struct kernel_image *image,
                              enum landmark variable, size_t size, uint64_t if_absent)
{
    uint64_t value = 0;

    if (!image->has[variable])
        return if_absent;
    return kernel_view_read(view, image->va[variable], &value, size) ? value : 0;
}

void kernel_layout_learn(struct kernel_layout *layout, struct kernel_view *view,
                         const struct kernel_image *image, const struct btf *types)
{
    uint32_t bit;

    *layout = (struct kernel_layout){
        .page_array_va = read_variable(view, image, LANDMARK_PAGE_ARRAY, 8, FIXED_PAGE_ARRAY_VA),
        .direct_map_va = read_variable(view, image, LANDMARK_DIRECT_MAP, 8, FIXED_DIRECT_MAP_VA),
        .first_pid_namespace_va = image->va[LANDMARK_PID_NAMESPACE],
        .dentry_table_va = read_variable(view, image, LANDMARK_DENTRY_TABLE, 8, 0),
        .dentry_hash_shift = read_variable(view, image, LANDMARK_DENTRY_SHIFT, 4, 0),
    };
    learn_structures(layout, types);
    if (kernel_types_enumerator(types, "pageflags", "PG_uptodate", &bit) && bit < 64)
        layout->page_uptodate_flag = UINT64_C(1) << bit;
}
