/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Unwinds a sample's stacks, and joins them into one: Xen's, the guest kernel's
 * and the user's. Where frames are missing, one called STACK_CUT_SYMBOL stands for them.
 */
#pragma once

#include "agent/code.h"
#include "agent/xen-frames.h"
#include "decode/ring/reader.h"

struct callers;

/* All are borrowed. */
struct callers *callers_new(struct writer *writer, struct code *code,
                            struct xen_symbols *xen_symbols, struct xen_frames *xen_frames);

/* Accepts NULL. */
void callers_free(struct callers *callers);

/* The frame that called `leaf`, or ID_UNKNOWN if it is the outermost. */
uint32_t callers_find(struct callers *callers, const struct place *leaf,
                      const struct ring_context *context, const struct ring_stacks *stacks);

/* Looks up the user address that the context's code page is for. */
void callers_find_user_leaf(struct code *code, const struct ring_context *context,
                            struct place *place);
