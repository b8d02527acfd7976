/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How a live process sees its surroundings, which a container changes. */
#pragma once

#include "agent/linux/path.h"

struct guest_process {
    struct guest_path root;
    uint32_t own_pid; /* In its own namespace. */
};

/* `pid` is in the guest's first namespace. Fails unless the process has that address space. */
bool process_read(struct kernel_reader *reader, uint32_t pid, uint64_t mm_va,
                  struct guest_process *process);
