/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The command line of `domprof record`. */
#pragma once

#include "agent/sampler.h"
#include "agent/series.h"

struct record_options {
    struct events events;
    uint32_t ring_pages;
    bool ring_size_is_chosen;
    uint32_t user_stack_bytes; /* 0 without -g. */
    uint32_t cost_permille;
    char *symfs;         /* Or NULL. */
    char **domains;      /* NULL for all. */
    char *cpu_list;      /* NULL for all. */
    int64_t duration_us; /* 0 for no limit. */
    char *output;
    struct series_limits series;
    int always_on;
    char **command; /* May be empty. */
    int quiet;
};

/* Checks all that can be checked without Xen. Clear the options after a failure too. */
bool record_options_parse(struct record_options *options, int argc, const char **argv,
                          GError **error);

void record_options_clear(struct record_options *options);

struct session_sizes record_options_sizes(const struct record_options *options, uint32_t cpu_count);

/* Whether -C names each of the host's CPUs, to g_free(). Left NULL without -C. */
bool record_options_cpus(const struct record_options *options, const struct xen *xen, bool **cpus,
                         GError **error);
