/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks the servers in DEBUGINFOD_URLS for a file. Without that variable it loads and asks nothing.
 */
#pragma once

#include "decode/base/error.h"

enum debuginfod_part {
    DEBUGINFOD_DEBUG_FILE,
    DEBUGINFOD_PROGRAM,
    DEBUGINFOD_PARTS,
};

/* NULL if the variable is not set, or with an error if the library is missing. */
struct debuginfod *debuginfod_open(GError **error);
/* The path of the copy in the library's cache, for g_free(); or NULL. */
char *debuginfod_fetch(struct debuginfod *debuginfod, enum debuginfod_part part,
                       const char *build_id);
/* Accepts NULL. */
void debuginfod_close(struct debuginfod *debuginfod);
