/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Numbers the guests, processes and threads of all domains together, each from 1 as they are met.
 */
#pragma once

#include "decode/report/key.h"

struct export_thread {
    uint32_t context_id; /* The first that was met. */
    uint32_t guest;      /* A domain under one domid. */
    uint32_t process;
    bool is_vcpu; /* Its task is not known, or is one of the many with the tid 0. */
};

typedef struct threads Threads; /* For g_autoptr(). */

struct threads *threads_new(const struct recording *recording);
/* A task that changes its name becomes another thread. */
uint32_t threads_number(struct threads *threads, uint32_t context_id);
struct export_thread threads_at(const struct threads *threads, uint32_t number);
/* What `report` prints for the context's key. g_free() it. */
char *threads_name(const struct recording *recording, uint32_t context_id, enum key_index key);
/* The domain, after its host if there are many. g_free() it. */
char *threads_guest_name(const struct recording *recording, uint32_t context_id);
/* Accepts NULL. */
void threads_free(struct threads *threads);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Threads, threads_free)
