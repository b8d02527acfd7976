/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The agent's end of the control channel. Any thread may use it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <domprof-control.h>

#include "agent/xen.h"

typedef struct control Control;

/* Fails if Xen has no hypfs. The sampler need not be loaded yet. */
struct control *control_open(const struct xen *xen, GError **error);

/*
 * For the worker, while it is root. Later it sends limited requests itself, and all others
 * through the broker. What neither allows gets EPERM.
 */
struct control *control_open_limited(const struct xen *xen, struct channel *broker, GError **error);

/* Accepts NULL. */
void control_close(struct control *control);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Control, control_close)

/* Sends the request and updates it, and `data` too. Returns 0, an errno value or a refusal. */
int control_call(struct control *control, struct domprof_request *request, void *data,
                 size_t data_size);

/* For operations without arguments. */
int control_command(struct control *control, uint32_t op);
