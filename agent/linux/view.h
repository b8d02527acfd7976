/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The kernel's half of a running guest's address space. A view starts on a
 * page-table root borrowed from whichever process a vCPU runs, and borrows
 * another when that process exits, until it is pinned to the kernel's own.
 */
#pragma once

#include "agent/linux/kernel.h"

/* The kernel image and all modules lie above this. */
#define KERNEL_MAP_VA UINT64_C(0xffffffff80000000)

struct kernel_view {
    const struct guest_memory *memory;
    uint64_t entry_va;
    uint64_t entry_frame; /* A root that does not lead from entry_va to here is dead. */
    uint64_t root_frame;
    bool pinned;
    /* Reads fail once this is spent, which bounds the work that a guest can cause. */
    uint64_t budget_bytes;
};

bool kernel_view_open(struct kernel_view *view, const struct guest_memory *memory,
                      uint64_t budget_bytes, GError **error);

/* Moves for good to the root table at that address, if it maps the same kernel. */
bool kernel_view_pin(struct kernel_view *view, uint64_t root_va);

/* Returns the bytes read, which stop at the first hole. */
size_t kernel_view_read_some(struct kernel_view *view, uint64_t va, void *buffer, size_t size);

bool kernel_view_read(struct kernel_view *view, uint64_t va, void *buffer, size_t size);

/* All `size` bytes, to be freed with g_free(); or NULL. */
void *kernel_view_copy(struct kernel_view *view, uint64_t va, size_t size);

/* Whether the guest has these very bytes at that address. */
bool kernel_view_holds(struct kernel_view *view, uint64_t va, const void *bytes, size_t size);
