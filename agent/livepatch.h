/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Puts the sampler into Xen as a live patch, and takes it out again. */
#pragma once

#include "agent/xen.h"

#define LIVEPATCH_NAME "domprof"

/* Payloads that were built on this host come before those that a package brought. */
#define PAYLOAD_DIR         "/var/lib/domprof/payloads"
#define SHIPPED_PAYLOAD_DIR "/usr/lib/domprof/payloads"

/* Fails if Xen cannot be live patched. */
bool livepatch_check_support(const struct xen *xen, GError **error);

/* The path of the payload for the running Xen, to g_free(); or NULL. */
char *livepatch_find_payload(const struct xen *xen, GError **error);

/* Whether Xen holds the payload, applied or not. */
bool livepatch_is_present(const struct xen *xen);

bool livepatch_load(const struct xen *xen, const char *payload_path, GError **error);

/* Succeeds if there is nothing to remove. Fails while another patch is on top. */
bool livepatch_unload(const struct xen *xen, GError **error);
