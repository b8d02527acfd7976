/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The one hypercall that is left to the worker: a limited request to the sampler.
 * Its arguments lie in a read-only page, which is the lowest of the process. So
 * seccomp can tell that hypercall from all others by its address alone, and can
 * keep the page as it is by refusing changes to any mapping that begins so low.
 */
#pragma once

#include "agent/xen.h"

#define LIMITED_CALL_VA     0x100000UL
#define LIMITED_CALL_END_VA 0x101000UL

/* Returns the sampler's buffer, of DOMPROF_LIMITED_BYTES; or NULL. Once in a process. */
void *limited_call_prepare(const struct xen *xen, GError **error);

/* `fd` is privcmd's. Returns as ioctl() does. */
int limited_call_make(int fd);

/* The request number of that ioctl(). */
extern const unsigned long limited_call_ioctl;
