/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Adds to an open recording the names that it lacks, from files on this machine.
 * Only the tables in memory change, so everything that reads them gains the names.
 */
#pragma once

#include "decode/lookup/finder.h"
#include "decode/recording/recording.h"

#define KERNEL_IMAGE "[kernel]"
#define XEN_IMAGE    "[xen]"

/* The options as typed. */
struct lookup_request {
    char *symfs, *xen_syms;
    char **vmlinux, **kallsyms; /* Each is [DOMAIN=]FILE. */
    bool wants_symbols, wants_lines;
    int wants_inlined; /* As functions and frames of their own. */
};

struct lookup {
    struct recording *recording;
    struct finder finder;

    /* For the files of this folder. */
    GHashTable *given_paths;       /* The file that the user named for an image, by its id. */
    uint32_t recorded_image_count; /* Later images are by link address. */
    struct rewriter *rewriter;
    GHashTable *symbol_ids; /* See lookup_add_symbol(). */
};

/* Borrows the recording and the request. */
struct lookup *lookup_run(struct recording *recording, const struct lookup_request *request,
                          void (*warn)(const char *message), GError **error);

/* The image's files, which may be none. `needs` is a set of enum binary_part. */
struct binary *lookup_open(struct lookup *lookup, uint32_t image_id, unsigned needs);

/* Defines a symbol for a name that is not demangled yet, or finds the one that it defined before.
 */
uint32_t lookup_add_symbol(struct lookup *lookup, const char *name, uint64_t offset);

/* Accepts NULL. */
void lookup_free(struct lookup *lookup);
