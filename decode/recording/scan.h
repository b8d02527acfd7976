/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Visits the batches of one event in the file's order, while another thread unpacks the next. */
#pragma once

#include "decode/recording/recording.h"

struct scan {
    uint32_t event_index;
    uint64_t first_ns, last_ns;
    uint32_t columns;         /* For the chunks that overlap that span. */
    uint32_t columns_outside; /* For the others, which are left out if this is 0. */

    /* It must not change the recording. */
    void (*visit)(void *data, const struct batch *batch);
    void *data;
};

void scan_run(struct recording *recording, const struct scan *scan);
