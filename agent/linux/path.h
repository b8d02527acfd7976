/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A guest's file names, from its caches of directory entries and its mounts. */
#pragma once

#include "agent/linux/inode.h"

struct guest_path {
    uint64_t mount_va; /* Of the struct mount; 0 if it is not known. */
    uint64_t dentry_va;
};

/* From the two members of a struct path. */
struct guest_path path_from(const struct kernel_reader *reader, uint64_t vfsmount_va,
                            uint64_t dentry_va);

/*
 * The name by which an open file was found, counted from `root` if it lies below that
 * and else from the topmost mount. NULL if it cannot be read; g_free() it.
 */
char *path_of_file(struct kernel_reader *reader, uint64_t file_va, const struct guest_path *root);

/* The same for a file that nobody need have open, through one mount of its filesystem. */
char *path_of_inode(struct kernel_reader *reader, const struct guest_inode *inode);

/* Moves to the entry of that name, and onto whatever is mounted there. Follows no link. */
bool path_enter(struct kernel_reader *reader, struct guest_path *path, const char *name);

/* The inode that holds the data; on an overlay, that of the upper layer. */
bool path_read_inode(struct kernel_reader *reader, const struct guest_path *path,
                     struct guest_inode *inode);
