/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A guest's regular file, and those of its pages that the guest has cached. */
#pragma once

#include "agent/linux/reader.h"

#define INODE_GROUP_PAGES XA_NODE_SLOT_COUNT

struct guest_inode {
    uint64_t va;
    uint64_t mapping_va; /* Its struct address_space, which its pages point to. */
    uint64_t first_alias_va;
    uint64_t cached_pages;
    /* Differs for another file in the same memory, and for other contents. */
    struct {
        uint64_t super_block_va;
        uint64_t number;
        uint64_t generation;
        uint64_t size;
        uint64_t mtime_seconds;
        uint64_t mtime_nanoseconds;
    } identity;
};

/* Both fail unless there is a regular file with a page cache of its own. */
bool inode_read(struct kernel_reader *reader, uint64_t inode_va, struct guest_inode *inode);
bool inode_read_by_mapping(struct kernel_reader *reader, uint64_t mapping_va,
                           struct guest_inode *inode);

bool inode_is_same(const struct guest_inode *a, const struct guest_inode *b);

bool inode_holds_page(struct kernel_reader *reader, const struct guest_inode *inode,
                      const struct domprof_code_page *page);

/*
 * Copies pages of one group of 64, each to its place in `group_bytes`, which must be
 * zeroed. `wanted` and the result have a bit for each page. What is missing stays zero.
 */
uint64_t inode_copy_pages(struct kernel_reader *reader, const struct guest_inode *inode,
                          uint64_t group, uint64_t wanted, uint8_t *group_bytes);
