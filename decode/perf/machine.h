/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The profiled machine's threads and address spaces, replayed in time order. */
#pragma once

#include "decode/perf/images.h"
#include "decode/perf/space.h"

struct thread {
    struct task task;
    struct space *space;     /* Its process's. */
    uint32_t context_ids[2]; /* Once defined; the second for the guest that it runs. */
};

struct machine {
    struct images *images;
    struct space kernel;
    uint64_t changes; /* Grows whenever an address may have got another meaning. */

    /* Private. */
    GPtrArray *threads, *spaces;
    struct thread *last_thread;
    struct u64map thread_by_tid, space_by_pid; /* The index, plus one. */
    GHashTable *comms;
};

/* Takes `images`. */
struct machine *machine_new(struct images *images);
/* Accepts NULL. */
void machine_free(struct machine *machine);

/* Applies an MMAP, MMAP2, COMM, FORK or KSYMBOL record. */
void machine_apply(struct machine *machine, const struct perf_record *record);

/* One that no record has told of is made, without a name. */
struct thread *machine_thread(struct machine *machine, uint32_t pid, uint32_t tid);
