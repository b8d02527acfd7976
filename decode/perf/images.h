/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * From mappings to locations. A placement is an image at one load address: all
 * processes that have it there share its locations, and no later mapping can
 * make them stale. An image's symbols are read when it is first hit.
 */
#pragma once

#include "decode/perf/naming.h"
#include "decode/perf/record.h"
#include "decode/recording/writer.h"

struct placement {
    struct mapped_image *image; /* NULL for addresses that nothing maps. */
    enum mode mode;
    uint64_t base;     /* The address of the image's offset 0. */
    uint64_t seeds[2]; /* Random, for keys of its addresses; the second for return addresses. */
};

struct images;

/* Borrows its arguments. */
struct images *images_new(const struct perf_header *header, struct naming *naming);
void images_free(struct images *images);

/* Placements live as long as `images`. */
struct placement *images_place_mmap(struct images *images, const struct perf_record *record);
struct placement *images_place_ksymbol(struct images *images, const struct perf_ksymbol *ksymbol);
struct placement *images_nowhere(struct images *images, enum mode mode);

/* Defines a new location. A return address is named after the call that comes before it. */
uint32_t images_add_location(struct images *images, struct writer *writer,
                             const struct placement *placement, uint64_t ip, bool is_return);
