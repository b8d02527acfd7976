/* SPDX-License-Identifier: GPL-2.0-only */
#include <xen/domain_page.h>
#include <xen/sched.h>
#include <xen/vmap.h>

#include "pages.h"

/* The allocation's, and the one that comes with our writable type. */
#define OWN_REFERENCES 2

int shared_pages_alloc(struct shared_pages *pages, unsigned int count,
                       nodeid_t node)
{
    pages->mfns = xmalloc_array(mfn_t, count);
    if ( !pages->mfns )
        return -ENOMEM;

    while ( pages->count < count )
    {
        struct page_info *page =
            alloc_domheap_page(dom_xen, MEMF_no_refcount | MEMF_node(node));

        if ( !page )
            return -ENOMEM;

        /* Only a dom0 that guessed the frame can fail this: leave it the page.
         */
        if ( !get_page_and_type(page, dom_xen, PGT_writable_page) )
            return -ENODATA;

        clear_domain_page(page_to_mfn(page));
        pages->mfns[pages->count++] = page_to_mfn(page);
    }

    pages->va = vmap(pages->mfns, count);

    return pages->va ? 0 : -ENOMEM;
}

void shared_pages_free(struct shared_pages *pages)
{
    if ( pages->va )
        vunmap(pages->va);

    for ( unsigned int i = 0; i < pages->count; i++ )
    {
        struct page_info *page = mfn_to_page(pages->mfns[i]);

        /* Xen does not scrub these, and their next owner may be a guest. */
        if ( i || !shared_pages_mapped(pages) )
            clear_domain_page(pages->mfns[i]);

        put_page_alloc_ref(page);
        put_page_and_type(page);
    }

    xfree(pages->mfns);
}

bool shared_pages_mapped(const struct shared_pages *pages)
{
    const struct page_info *page = mfn_to_page(pages->mfns[0]);

    return (ACCESS_ONCE(page->count_info) & PGC_count_mask) > OWN_REFERENCES;
}
