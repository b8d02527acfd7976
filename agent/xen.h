/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The running Xen: handles to it, and what it says of itself and the machine. */
#pragma once

#include <xencall.h>
#include <xenctrl.h>
#include <xenforeignmemory.h>
#include <xenstore.h>

#include "decode/base/error.h"
#include "decode/recording/model.h"

typedef struct xen {
    xc_interface *ctrl;
    xencall_handle *call;
    xenforeignmemory_handle *memory;
    struct xs_handle *store;
    struct channel *broker; /* In the worker, which has none of those handles; otherwise NULL. */

    char *version;
    char *build_id; /* In hex; empty if Xen has none. */
    struct processor processor;
    uint32_t cpu_count; /* Highest CPU number plus one. */
    uint32_t *cpu_nodes;
} Xen;

/* Fails unless this is root in the dom0 of a Xen that the libraries can talk to. */
struct xen *xen_open(GError **error);

/* Accepts NULL. */
void xen_close(struct xen *xen);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Xen, xen_close)

/* The xc_domaininfo_t of each domain that is not dying, by id; NULL on failure. */
GArray *xen_list_domains(const struct xen *xen);

/* The name of that domain, to g_free(); NULL if it has none yet, or is gone. */
char *xen_domain_name(const struct xen *xen, uint32_t domid, const uint8_t uuid[16]);
