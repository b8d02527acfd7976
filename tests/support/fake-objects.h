/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Made-up kernel structures for processes and files. Pointers are a guest's addresses. */
#pragma once

#include <stdint.h>

#include "tests/support/fake-btf.h"

#define FAKE_PAGE_UPTODATE_BIT 3
#define FAKE_REGS_SIZE         168

struct fake_path {
    uint64_t mnt;
    uint64_t dentry;
};

struct fake_kernfs_node {
    uint64_t id;
    uint32_t count;
    uint64_t parent;
    uint64_t name;
};

struct fake_mm {
    uint64_t tree;
    uint64_t pgd;
    uint32_t mm_users;
    uint64_t ctx_id;
    uint64_t vdso;
    uint64_t vdso_image;
    uint64_t start_stack;
};

struct fake_vma {
    uint64_t vm_start, vm_end, vm_mm, vm_flags, vm_pgoff, vm_file;
    uint64_t rb_parent, rb_right, rb_left;
};

struct fake_maple_range {
    uint64_t parent, pivot[15], slot[16];
};

struct fake_maple_arange {
    uint64_t parent, pivot[9], slot[10];
};

struct fake_vdso {
    uint64_t data, size;
};

struct fake_file {
    struct fake_path f_path;
    uint64_t f_mapping;
    struct fake_path user_path; /* Of a backing file. */
};

struct fake_inode {
    uint16_t i_mode;
    uint32_t i_generation;
    uint64_t i_sb, i_mapping, i_ino, i_size, i_mtime_sec, first_alias;
    uint64_t host, xa_head, nrpages;
};

struct fake_xa_node {
    uint8_t shift;
    uint64_t slots[64];
};

struct fake_page {
    uint64_t flags, compound_head, mapping, index;
};

struct fake_dentry {
    uint64_t d_parent, d_inode, d_sb;
    struct fake_link d_hash, d_alias;
    uint32_t len;
    uint64_t name;
};

struct fake_mount {
    uint64_t mnt_parent, mnt_mountpoint, mnt_root, mnt_sb;
    struct fake_link mnt_mounts, mnt_child;
};

struct fake_super_block {
    uint64_t s_magic, s_mounts;
};

struct fake_pid {
    uint32_t level;
    uint64_t first_task;
    struct {
        uint64_t nr;
    } numbers[2];
};

struct fake_bpf_symbol {
    uint64_t start, end;
    char name[128];
    struct fake_link lnode;
};
