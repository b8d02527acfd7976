/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The domains that --domain names: by name, id or UUID. NULL selects all. */
#pragma once

#include "agent/xen.h"

#define IDLE_DOMAIN_NAME "idle"

bool selection_includes(char *const *selection, const char *name, uint32_t domid,
                        const uint8_t uuid[16]);

/* Fails if an item names no running domain. */
bool selection_check(char *const *selection, const struct xen *xen, GError **error);
