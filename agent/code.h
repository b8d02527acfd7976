/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives each sampled address a location in the recording, named as far as is certain. */
#pragma once

#include "agent/control.h"
#include "agent/linux/kernel.h"
#include "decode/base/u64map.h"
#include "decode/recording/writer.h"

/* What all domains share: Xen's code, and addresses that have no name. */
struct code;

/* One guest's kernel code. Zeroed, it has no kernel yet. */
struct guest_code {
    struct linux_kernel *kernel;
    uint64_t entry_va;
    struct u64map core_locations;
    struct u64map module_locations;
    uint64_t modules_round; /* When the module list was last read. */

    /* Locations in a kernel that is not learned yet, to be named when it is. */
    uint64_t early_entry_va;
    struct u64map early_locations;
};

struct code *code_new(struct writer *writer, struct control *control);

/* Accepts NULL. */
void code_free(struct code *code);

/* Call before each pass over the rings: modules may have changed since the last. */
void code_begin_round(struct code *code);

uint32_t code_locate(struct code *code, struct guest_code *guest, uint64_t entry_va, enum mode mode,
                     uint64_t ip);

/* Takes the kernel over. `code` may be NULL while no address has been located. */
void guest_code_set_kernel(struct guest_code *guest, struct code *code,
                           struct linux_kernel *kernel);

void guest_code_clear(struct guest_code *guest);
