/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Defines who a sample belongs to: its domain, vCPU and task, and why Xen was running. */
#pragma once

#include "agent/guests.h"

struct contexts;

struct contexts *contexts_new(struct writer *writer);

/* Accepts NULL. */
void contexts_free(struct contexts *contexts);

/* `reason` is a DOMPROF_REASON(), or 0 outside Xen. */
uint32_t contexts_find(struct contexts *contexts, struct guest *guest,
                       const struct ring_context *context, uint32_t reason);
