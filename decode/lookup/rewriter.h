/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Changes samples as they are read, where changing a location will not do: one
 * domain's own names for locations that all share, and frames for inlined functions.
 */
#pragma once

#include "decode/recording/recording.h"

/* Serves the recording until it is freed. */
struct rewriter *rewriter_new(struct recording *recording);

/* In the contexts that are marked, location n becomes location_ids[n]. Takes that array. */
void rewriter_replace(struct rewriter *rewriter, const bool *contexts, GArray *location_ids);
/* From now on, each location's inliners follow it on the stack. */
void rewriter_inline(struct rewriter *rewriter);

/* Accepts NULL. */
void rewriter_free(struct rewriter *rewriter);
