/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A small recording with one of everything. tests/data/version-1.data holds it
 * too and is compared with these values, so they must not change.
 *
 * The timer's samples, one every 10 ms from the start, on the CPUs in turn:
 *
 *   count  domain       task       stack, leaf first
 *     40   web (id 1)   nginx 10   parse < parse < main             user
 *     20   web (id 7)   nginx 12   copy < sys_read < main           kernel
 *     10   web (id 1)   nginx 10   do_mmu < sys_read < main         xen, for "hypercall"
 *     10   db           postgres   copy                             kernel; twice the period
 *      5   db           postgres   do_mmu                           xen
 *      5   unnamed      root only  no image                         user
 *      8   idle         none       idle_loop                        idle
 *      2   not known    not known  not known
 */
#pragma once

#include "decode/recording/writer.h"

#define EXAMPLE_START_NS       5000000000000ULL
#define EXAMPLE_STEP_NS        10000000ULL
#define EXAMPLE_TIMER_SAMPLES  100
#define EXAMPLE_SAMPLES        104 /* Two of each IBS event follow. */
#define EXAMPLE_UNNAMED_DOMAIN "abcdef00-0000-0000-0000-000000000009"

struct example {
    struct host host;
    struct event events[3];
    /* Element 0 has id 1. */
    struct domain domains[5];
    struct task tasks[4];
    struct context contexts[6];
    struct image images[3];
    struct symbol symbols[7];
    struct location locations[8];
    struct frame frames[3];
    struct loss losses[3];
    struct progress progress;
};

extern const struct example example;

/* In time order. The registers last until the next call. */
struct sample example_sample(uint32_t index);

/* Flushes halfway, and names a domain and a location only after that. */
void example_write(const char *path);

/* A writer with the example's host and events. */
struct writer *example_create(const char *path);
/* Finishes with the example's progress, and frees the writer. */
void example_finish(struct writer *writer);
