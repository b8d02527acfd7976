/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives the rows of one function's instructions their text, and keeps it between refreshes. */
#pragma once

#include "decode/annotate/listing.h"
#include "decode/top/rows.h"

/* A zeroed one is empty. Clear it before it serves another function. */
struct code {
    char *identity; /* Of the build that is in `listing`, or NULL. */
    char *name;
    struct listing listing;
};

/*
 * Adds the function's other instructions too. The texts last until the next call. Returns
 * why there are none, or NULL. `warn` hears of files that could not be used.
 */
const char *code_annotate(struct code *code, struct feed *feed, struct rows *rows,
                          void (*warn)(const char *message));
void code_clear(struct code *code);
