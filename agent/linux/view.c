/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/view.h"

#include <string.h>

#define MIN_READ_COST_BYTES 4096
#define BORROW_ROUNDS       4
#define READ_ATTEMPTS       16
#define COMPARE_BLOCK_SIZE  ((size_t)256 << 10)

static bool maps_kernel(const struct kernel_view *view, uint64_t root_frame)
{
    uint64_t frame;

    return view->memory->translate(view->memory, root_frame, view->entry_va, &frame) &&
           frame == view->entry_frame;
}

/*
 * With PTI, user mode runs on the odd frame of a pair, which maps the entry
 * point but not the kernel's data. Without it, the frame below an odd root
 * holds anything, and serves only if it is a root as well.
 */
static uint64_t kernel_half(const struct kernel_view *view, uint64_t root_frame)
{
    return (root_frame & 1) && maps_kernel(view, root_frame - 1) ? root_frame - 1 : root_frame;
}

static bool borrow_root(struct kernel_view *view)
{
    const struct guest_memory *memory = view->memory;

    for (uint32_t vcpu = 0; vcpu < memory->vcpu_count; vcpu++) {
        struct domprof_vcpu_state state;

        if (memory->vcpu_state(memory, vcpu, &state) && state.root_frame != 0 &&
            maps_kernel(view, state.root_frame)) {
            view->root_frame = kernel_half(view, state.root_frame);
            return true;
        }
    }
    return false;
}

bool kernel_view_open(struct kernel_view *view, const struct guest_memory *memory,
                      uint64_t budget_bytes, GError **error)
{
    *view = (struct kernel_view){.memory = memory, .budget_bytes = budget_bytes};

    for (int round = 0; round < BORROW_ROUNDS; round++) {
        for (uint32_t vcpu = 0; vcpu < memory->vcpu_count; vcpu++) {
            struct domprof_vcpu_state state;

            if (!memory->vcpu_state(memory, vcpu, &state) || state.root_frame == 0 ||
                state.entry_va < KERNEL_MAP_VA)
                continue;
            view->entry_va = state.entry_va;
            if (memory->translate(memory, state.root_frame, state.entry_va, &view->entry_frame)) {
                view->root_frame = kernel_half(view, state.root_frame);
                return true;
            }
        }
        if (view->entry_va == 0)
            break;
    }
    return failure(error, "no vCPU has a Linux system call entry: the guest is still booting, or "
                          "is not 64-bit Linux");
}

bool kernel_view_pin(struct kernel_view *view, uint64_t root_va)
{
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        uint64_t frame;
        uint64_t own_frame;

        /* The kernel's root must find itself where the borrowed one found it. */
        if (view->memory->translate(view->memory, view->root_frame, root_va, &frame) &&
            maps_kernel(view, frame) &&
            view->memory->translate(view->memory, frame, root_va, &own_frame) &&
            own_frame == frame) {
            view->root_frame = frame;
            view->pinned = true;
            return true;
        }
        borrow_root(view);
    }
    return false;
}

static size_t read_once(struct kernel_view *view, uint64_t va, void *buffer, size_t size)
{
    const uint64_t cost_bytes = MAX(size, MIN_READ_COST_BYTES);

    if (cost_bytes > view->budget_bytes) {
        view->budget_bytes = 0;
        return 0;
    }
    view->budget_bytes -= cost_bytes;

    const size_t count = view->memory->read(view->memory, view->root_frame, va, buffer, size);

    if (count != GUEST_READ_REFUSED)
        return count;
    view->budget_bytes = 0;
    return 0;
}

size_t kernel_view_read_some(struct kernel_view *view, uint64_t va, void *buffer, size_t size)
{
    size_t done = 0;
    bool hole_seen = false;
    bool has_root = true;

    if (size > UINT64_MAX - va)
        return 0;
    for (int attempt = 0; attempt < READ_ATTEMPTS && done < size; attempt++) {
        const size_t count = read_once(view, va + done, (uint8_t *)buffer + done, size - done);

        done += count;
        if (done == size || view->pinned || view->budget_bytes == 0)
            return done;
        if (!maps_kernel(view, view->root_frame)) {
            has_root = borrow_root(view);
            hole_seen = false;
        } else if (hole_seen && count == 0) {
            return done;
        } else {
            /* Look twice: the root may have died, and its frame become a root again. */
            hole_seen = true;
        }
    }
    /* With no root left, give up on the guest, rather than try as hard for every later read. */
    if (!has_root)
        view->budget_bytes = 0;
    return done;
}

bool kernel_view_read(struct kernel_view *view, uint64_t va, void *buffer, size_t size)
{
    return kernel_view_read_some(view, va, buffer, size) == size;
}

void *kernel_view_copy(struct kernel_view *view, uint64_t va, size_t size)
{
    if (size > view->budget_bytes)
        return nullptr;

    g_autofree void *copy = g_malloc(size);

    return kernel_view_read(view, va, copy, size) ? g_steal_pointer(&copy) : nullptr;
}

bool kernel_view_holds(struct kernel_view *view, uint64_t va, const void *bytes, size_t size)
{
    uint8_t *block = g_malloc(MIN(size, COMPARE_BLOCK_SIZE));
    bool same = true;

    for (size_t done = 0; same && done < size; done += COMPARE_BLOCK_SIZE) {
        const size_t count = MIN(size - done, COMPARE_BLOCK_SIZE);

        same = kernel_view_read(view, va + done, block, count) &&
               memcmp(block, (const uint8_t *)bytes + done, count) == 0;
    }
    g_free(block);
    return same;
}
