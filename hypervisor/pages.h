/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Memory that dom0 maps from DOMID_XEN. The pages are counted, so they stay
 * off the heap until dom0 has unmapped them, even if the sampler is long gone.
 */
#ifndef DOMPROF_PAGES_H
#define DOMPROF_PAGES_H

#include <xen/mm.h>
#include <xen/numa.h>

struct shared_pages {
    void *va;
    mfn_t *mfns;
    unsigned int count;
};

/* The pages start zeroed. After a failure they must still be freed. */
int shared_pages_alloc(struct shared_pages *pages, unsigned int count,
                       nodeid_t node);

/* Erases them, but not the first while dom0 maps it and may want its counts. */
void shared_pages_free(struct shared_pages *pages);

/* Whether anyone but the sampler holds the first page. */
bool shared_pages_mapped(const struct shared_pages *pages);

#endif
