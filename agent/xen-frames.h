/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The rules for unwinding Xen's stack, from the file that the payload's builder
 * leaves beside it. A walk ends with UNWIND_ENTERED at the top of the stack, with
 * what guest_cpu_user_regs() held there, or with UNWIND_WHOLE in the idle loop.
 */
#pragma once

#include "decode/base/error.h"
#include "decode/unwind/unwind.h"

struct xen_frames;

struct xen_frames *xen_frames_open(const char *payload_path, GError **error);

/* For a Xen with the sampler built in, which has no payload: FOLDER/BUILD_ID.frames. */
struct xen_frames *xen_frames_open_built_in(const char *folder, const char *xen_build_id,
                                            GError **error);

/* Accepts NULL. */
void xen_frames_free(struct xen_frames *frames);

/*
 * Tells where one of the sampler's functions, such as "domprof_walk_read", was
 * loaded. Until then its code is not known. Fails unless just one has that name.
 */
bool xen_frames_place_sampler(struct xen_frames *frames, const char *function, uint64_t xen_va);

/* An unwind_find_rule, for a struct xen_frames. */
bool xen_frames_find_rule(void *frames, uint64_t xen_va, struct unwind_rule *rule);
