/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A guest's Linux kernel, learned from its memory alone. The guest keeps
 * running, and nothing that it holds is trusted.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <domprof-control.h>

#include "decode/base/error.h"
#include "decode/symbols/symtab.h"
#include "decode/unwind/unwind.h"

/* From a read: the guest has had its time for now. This says nothing about its memory. */
#define GUEST_READ_REFUSED SIZE_MAX

/* A window on one guest. Frames are machine frames for PV, guest frames otherwise. */
struct guest_memory {
    uint32_t vcpu_count;
    bool (*vcpu_state)(const struct guest_memory *memory, uint32_t vcpu,
                       struct domprof_vcpu_state *state);
    /* Returns the bytes read, which stop at the first page that is not mapped RAM; or
     * GUEST_READ_REFUSED. */
    size_t (*read)(const struct guest_memory *memory, uint64_t root_frame, uint64_t guest_va,
                   void *buffer, size_t size);
    bool (*translate)(const struct guest_memory *memory, uint64_t root_frame, uint64_t guest_va,
                      uint64_t *frame);
};

struct linux_kernel;

/*
 * `memory` must outlive the result. Fails if the guest is not a Linux with
 * kallsyms, or has not booted far enough; it may be tried again. Any thread
 * may call this, and one at a time may use the result.
 */
struct linux_kernel *linux_kernel_learn(const struct guest_memory *memory, GError **error);

/* Accepts NULL. */
void linux_kernel_free(struct linux_kernel *kernel);

/* The entry point that the kernel was found by, which identifies it in samples. */
uint64_t linux_kernel_entry_va(const struct linux_kernel *kernel);

/* NULL, with the reason, if the kernel has symbols but does not tell the layout of a task. */
const struct domprof_recipe *linux_kernel_recipe(const struct linux_kernel *kernel, GError **error);

/* Whether the address is in the kernel image, whose names hold for good. */
bool linux_kernel_is_core(const struct linux_kernel *kernel, uint64_t guest_va);

/*
 * Reads the lists of modules and BPF programs again. Returns true if
 * linux_kernel_find_code() may now answer differently for some address.
 */
bool linux_kernel_refresh_modules(struct linux_kernel *kernel);

/*
 * Names an address sampled between the last two refreshes. Fails if no code is
 * known there, or if it may have changed hands between them. The result is
 * borrowed until the next refresh.
 */
bool linux_kernel_find_code(struct linux_kernel *kernel, uint64_t guest_va, struct code_name *name);

/* The rule for unwinding from an address. Fails if there is none, or no code is known there. */
bool linux_kernel_find_rule(struct linux_kernel *kernel, uint64_t guest_va,
                            struct unwind_rule *rule);

/* Such as "/a/b"; g_free() it. NULL if the cgroup is gone, or lies more than 32 deep. */
char *linux_kernel_cgroup_path(struct linux_kernel *kernel, const struct domprof_object *cgroup);

struct kernel_reader;

/* The reader has no budget yet, and lasts as long as the kernel. */
void linux_kernel_open_reader(const struct linux_kernel *kernel, struct kernel_reader *reader);
