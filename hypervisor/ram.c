/* SPDX-License-Identifier: GPL-2.0-only */
/* Decides which frames the page walker may see. */
#include <xen/domain_page.h>
#include <xen/mm.h>
#include <xen/nospec.h>
#include <xen/sched.h>

#include <asm/p2m.h>

#include "walk.h"

/* Without P2M_ALLOC, so nothing is populated, paged in or unshared. */
static struct page_info *get_translated_page(struct domain *d, uint64_t gfn)
{
    p2m_type_t type;
    struct page_info *page = get_page_from_gfn(d, gfn, &type, 0);

    if ( page && type != p2m_ram_rw && type != p2m_ram_logdirty &&
         type != p2m_ram_ro )
    {
        put_page(page);
        return NULL;
    }

    return page;
}

/* Not get_page(), which would let a guest write to Xen's log. */
static struct page_info *get_machine_page(uint64_t frame)
{
    struct page_info *page;

    if ( !mfn_valid(_mfn(frame)) )
        return NULL;
    page = mfn_to_page(_mfn(frame));

    return page_get_owner_and_reference(page) ? page : NULL;
}

bool ram_hold(struct domain *d, struct held_frame *held)
{
    struct page_info *page;

    if ( d->is_dying )
        return false;

    page = paging_mode_translate(d) ? get_translated_page(d, held->frame)
                                    : get_machine_page(held->frame);
    if ( !page )
        return false;

    /* Special pages are Xen's own, lent to the guest. Broken ones would raise a
     * machine check. */
    if ( page_get_owner(page) != d || is_special_page(page) ||
         (page->count_info & PGC_broken) )
    {
        put_page(page);
        return false;
    }

    /* The guest chose the frame: do not touch it ahead of the checks. */
    block_speculation();

    held->page = page;
    held->va = __map_domain_page(page);

    return true;
}

void ram_release(struct held_frame *held)
{
    if ( !held->va )
        return;

    unmap_domain_page(held->va);
    put_page(held->page);
    held->va = NULL;
}

uint64_t ram_guest_frame(const struct domain *d, uint64_t frame)
{
    if ( paging_mode_translate(d) )
        return frame;
    if ( !mfn_valid(_mfn(frame)) )
        return RAM_NO_FRAME;
    block_speculation();

    return page_get_owner(mfn_to_page(_mfn(frame))) == d
               ? get_gpfn_from_mfn(frame)
               : RAM_NO_FRAME;
}
