/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes a profile's stacks in the pprof format, each definition just before its first use. */
#pragma once

#include "decode/export/stack-sums.h"

struct pprof_style {
    const enum key_index *labels; /* Keys of the profile, and then KEY_COUNT. */
    bool has_task_frames;         /* The key comm is each stack's outermost frame. */
    /*
     * 0 for no limit. Once either is reached, stacks lose all frames but one, "[other]", and
     * all labels. The size may pass its limit by PPROF_MAX_EXCESS_BYTES.
     */
    size_t max_stacks, max_bytes;
};

#define PPROF_MAX_EXCESS_BYTES (128U << 10)

void pprof_write(const struct stack_sums *profile, const struct pprof_style *style,
                 const struct stack_sum *stacks, size_t count, struct output *output);

/* What the weight of the event's samples is called. g_free() it. */
char *pprof_type_name(const struct event *event);
