/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the files that have an image's build-id. Names and ids from a recording are untrusted. */
#pragma once

#include "decode/lookup/binary.h"

struct finder {
    const char *symfs; /* Or NULL. */
    void (*warn)(const char *message);

    /* Private. */
    bool tried_debuginfod;
    struct debuginfod *debuginfod;
};

/* Adds files to `binary` until it has the parts in `needs`, or no place is left. `name` may be
 * NULL. */
void finder_search(struct finder *finder, const char *build_id, const char *name, unsigned needs,
                   struct binary *binary);

/*
 * Where an untrusted path leads under `root` ("" for none), for g_free(). NULL if
 * it is not absolute, names nothing, or ends among the running kernel's own files.
 */
char *finder_resolve(const char *root, const char *untrusted);

void finder_clear(struct finder *finder);
