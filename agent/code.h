/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives each sampled address a location in the recording, named as far as is certain. */
#pragma once

#include "agent/budget.h"
#include "agent/user/programs.h"
#include "agent/xen-symbols.h"
#include "decode/base/u64map.h"
#include "decode/recording/writer.h"

/* What all domains share: Xen's code, and the names of images and symbols. */
struct code;

/* One guest's code. With only its budget set, it has no kernel yet. */
struct guest_code {
    struct budget *budget; /* Borrowed. */
    struct u64map nameless_locations[MODE_KERNEL + 1];
    struct u64map frames; /* For callers.c: by location and caller. */

    struct linux_kernel *kernel;
    uint64_t entry_va;
    struct u64map core_locations;
    struct u64map module_locations;
    uint64_t modules_round; /* When the module list was last read. */

    struct programs *programs;
    struct u64map user_locations;
    uint64_t programs_round;

    /* Locations in a kernel that is not learned yet, to be named when it is. */
    uint64_t early_entry_va;
    struct u64map early_locations;
};

/* An address of one sample. */
struct place {
    struct guest_code *guest;
    uint64_t entry_va; /* Of the kernel that the vCPU was running, or 0. */
    enum mode mode;
    uint64_t ip;
    bool has_user_code;
    struct user_code user_code;
};

/* All are borrowed; `symfs` may be NULL. */
struct code *code_new(struct writer *writer, struct xen_symbols *xen_symbols, const char *symfs,
                      bool with_stacks);

/* Accepts NULL. */
void code_free(struct code *code);

/* Call before each pass over the rings: modules and programs may have changed since the last. */
void code_begin_round(struct code *code);

/*
 * Each is ready for this round; or NULL if the place's kernel is not the one that is known,
 * or the guest has no time left.
 */
struct linux_kernel *code_kernel(struct code *code, const struct place *place);
struct programs *code_programs(struct code *code, const struct place *place);

/* Starts the cache miss of code_locate(). */
void code_prefetch(struct code *code, const struct place *place);

/* A new address gets no name if the guest is out of time, and only its mode if it is out of room.
 */
uint32_t code_locate(struct code *code, const struct place *place);

/* A location that stands for the frames that could not be found. */
uint32_t code_locate_cut(struct code *code, enum mode mode);

/* A stack of that alone. */
uint32_t code_cut_frame(struct code *code, enum mode mode);

/* Equal for two places in one function, and 0 where none is known. Slow. */
uint64_t code_function(struct code *code, const struct place *place);

/* Takes the kernel over. `code` may be NULL while no address has been located. */
void guest_code_set_kernel(struct guest_code *guest, struct code *code,
                           struct linux_kernel *kernel);

/* For a new file. What is known of the guest stays. */
void guest_code_forget_ids(struct guest_code *guest);

/* Forgets those that no sample has had since the last call. */
void guest_code_drop_stale_ids(struct guest_code *guest);

void guest_code_clear(struct guest_code *guest);
