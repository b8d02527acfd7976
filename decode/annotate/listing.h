/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One function's instructions, with the rows of the samples that fell on them. */
#pragma once

#include "decode/annotate/sources.h"
#include "decode/lookup/lookup.h"

struct hit {
    uint64_t offset; /* In the image. */
    uint32_t row;
};

struct function {
    uint32_t image_id;
    struct symbol symbol;
    GArray *hits; /* struct hit, by offset. */
    uint64_t samples, weight;
};

/* Texts that are not known are NULL. */
struct instruction {
    uint64_t offset;  /* From the function's start. */
    uint64_t address; /* As linked; without a file, the offset in the image. */
    uint32_t row;     /* 0 if it has no samples. */
    const char *text, *srcline, *source, *inlined;
};

struct listing {
    GArray *instructions;
    char *path; /* Of the code. If it is NULL, only the sampled offsets are listed. */

    /* Private. */
    GStringChunk *texts;
};

void listing_init(struct listing *listing, struct lookup *lookup, struct sources *sources,
                  const struct function *function);
void listing_clear(struct listing *listing);
