/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counted frames, which ASan lets nobody touch unless they are mapped. */
#include <sanitizer/asan_interface.h>

#include "host.h"

#define ENTRIES   (PAGE_SIZE / sizeof(uint64_t))
#define PRESENT   1U
#define FIRST_GFN 16U

/* Frames begin with some that are free, and then each guest's. */
#define GUEST_MFN(domid) (((mfn_t)(domid) + 1) * GUEST_PAGES)

enum {
    MFN_PV_SPECIAL = GUEST_MFN(DOM_COUNT),
    MFN_HVM_SPECIAL,
    MFN_MMIO,
    MFN_SHARED,
    MFN_XEN,
    MFN_HEAP,
    MFNS_IN_TABLES = 64,
};

/* An HVM guest's frames, after its own. */
static const struct {
    p2m_type_t type;
    mfn_t mfn;
} other_gfns[] = {
    {p2m_ram_rw, MFN_HVM_SPECIAL},         {p2m_ram_shared, MFN_SHARED},
    {p2m_map_foreign, GUEST_MFN(DOM0)},    {p2m_map_foreign, MFN_HEAP},
    {p2m_grant_map_rw, GUEST_MFN(DOM_PV)}, {p2m_mmio_direct, MFN_MMIO},
    {p2m_populate_on_demand, INVALID_MFN},
};

struct page_info frame_table[FRAME_COUNT];
const nodeid_t memnodemap[] = {0, NUMA_NO_NODE, 1, 1};

static uint64_t frames[FRAME_COUNT][ENTRIES] __attribute__((aligned(PAGE_SIZE)));
static struct domain io_domain, cow_domain;
static mfn_t next_heap_mfn;
static unsigned int block_count, calls_until_failure, readable_domid;

static mfn_t mfn_at(const void *va)
{
    return ((uintptr_t)va - (uintptr_t)frames) / PAGE_SIZE;
}

static uint64_t *map(mfn_t mfn)
{
    g_assert(mfn_valid(mfn) && (frame_table[mfn].count_info & PGC_count_mask));
    frame_table[mfn].map_count++;
    ASAN_UNPOISON_MEMORY_REGION(frames[mfn], PAGE_SIZE);
    return frames[mfn];
}

static void unmap(mfn_t mfn)
{
    g_assert(frame_table[mfn].map_count > 0);
    if (--frame_table[mfn].map_count == 0)
        ASAN_POISON_MEMORY_REGION(frames[mfn], PAGE_SIZE);
}

static void fill(mfn_t mfn, int byte)
{
    memset(map(mfn), byte, PAGE_SIZE);
    unmap(mfn);
}

static void assign(mfn_t mfn, struct domain *owner, bool special)
{
    frame_table[mfn] =
        (struct page_info){.count_info = 1, .owner = owner, .allocated = true, .special = special};
}

uint64_t memory_root_frame(unsigned int domid)
{
    return domains_find(domid)->is_hvm ? FIRST_GFN : GUEST_MFN(domid);
}

static void add_guest(unsigned int domid)
{
    const uint64_t root = memory_root_frame(domid);

    for (unsigned int page = 0; page < GUEST_PAGES; page++) {
        const mfn_t mfn = GUEST_MFN(domid) + page;
        uint64_t *words;

        assign(mfn, domains_find(domid), false);
        fill(mfn, 0);
        words = map(mfn);
        for (unsigned int i = 0; page < 4 && i < ENTRIES; i++)
            words[i] = (root + (page < 3 ? page + 1 : i)) % MFNS_IN_TABLES * PAGE_SIZE | PRESENT;
        unmap(mfn);
    }
}

void memory_boot(void)
{
    memset(frame_table, 0, sizeof(frame_table));
    ASAN_POISON_MEMORY_REGION(frames, sizeof(frames));
    for (unsigned int domid = 0; domid < DOM_COUNT; domid++)
        add_guest(domid);
    assign(MFN_PV_SPECIAL, domains_find(DOM_PV), true);
    assign(MFN_HVM_SPECIAL, domains_find(DOM_HVM), true);
    assign(MFN_MMIO, &io_domain, false);
    assign(MFN_SHARED, &cow_domain, false);

    next_heap_mfn = MFN_HEAP;
    calls_until_failure = 0;
    readable_domid = DOMID_INVALID;
}

void memory_shut_down(void)
{
    g_assert(block_count == 0);
    for (mfn_t mfn = 0; mfn < next_heap_mfn; mfn++) {
        const struct page_info *page = mfn_to_page(mfn);

        g_assert(page->count_info == (mfn >= GUEST_MFN(DOM0) && mfn < MFN_XEN));
        g_assert(page->map_count == 0);
    }
}

void memory_write_guest(unsigned int domid, unsigned int offset, uint64_t word)
{
    const mfn_t mfn = GUEST_MFN(domid) + offset / PAGE_SIZE % GUEST_PAGES;

    map(mfn)[offset / sizeof(word) % ENTRIES] = word;
    unmap(mfn);
}

void memory_allow_reading(unsigned int domid)
{
    readable_domid = domid;
}

void memory_fail_call(unsigned int nth)
{
    calls_until_failure = nth;
}

static bool fails(void)
{
    if (calls_until_failure == 0)
        return false;
    return --calls_until_failure == 0;
}

bool copy_may_fault(void *to, const void *from, size_t size)
{
    if (fails())
        return true;
    memcpy(to, from, size);
    return false;
}

void *xzalloc_bytes(size_t size)
{
    if (fails())
        return NULL;
    block_count++;
    return g_malloc0(size);
}

void xfree(void *pointer)
{
    block_count -= pointer != NULL;
    g_free(pointer);
}

/* No frame is used twice, and a ring's follow each other. */
struct page_info *alloc_domheap_page(struct domain *d, G_GNUC_UNUSED unsigned int flags)
{
    if (fails() || next_heap_mfn >= FRAME_COUNT - 2)
        return NULL;
    assign(next_heap_mfn, d, false);
    fill(next_heap_mfn, 0xa5);
    return mfn_to_page(next_heap_mfn++);
}

struct domain *page_get_owner_and_reference(struct page_info *page)
{
    if (!page->count_info)
        return NULL;
    page->count_info++;
    return page->owner;
}

struct page_info *get_page_from_gfn(struct domain *d, uint64_t gfn, p2m_type_t *type, int query)
{
    mfn_t mfn = INVALID_MFN;

    g_assert(query == 0); /* Anything else would populate or unshare. */
    gfn -= FIRST_GFN;
    if (gfn < GUEST_PAGES) {
        *type = gfn % p2m_ram_shared;
        mfn = GUEST_MFN(d->domain_id) + gfn;
    } else if (gfn - GUEST_PAGES < G_N_ELEMENTS(other_gfns)) {
        *type = other_gfns[gfn - GUEST_PAGES].type;
        mfn = other_gfns[gfn - GUEST_PAGES].mfn;
    }
    return mfn_valid(mfn) && page_get_owner_and_reference(mfn_to_page(mfn)) ? mfn_to_page(mfn)
                                                                            : NULL;
}

bool get_page_and_type(struct page_info *page, const struct domain *d,
                       G_GNUC_UNUSED unsigned int type)
{
    page->type_count++;
    return page_get_owner_and_reference(page) == d;
}

void put_page(struct page_info *page)
{
    static const uint64_t zeros[ENTRIES];
    const mfn_t mfn = page_to_mfn(page);

    g_assert(page->count_info > 0);
    if (page->count_info == 1) {
        g_assert(!page->allocated && !page->type_count && !page->map_count);
        g_assert(memcmp(map(mfn), zeros, PAGE_SIZE) == 0 || page->is_ring_header);
        unmap(mfn);
    }
    page->count_info--;
}

void put_page_and_type(struct page_info *page)
{
    g_assert(page->type_count > 0);
    page->type_count--;
    put_page(page);
}

void put_page_alloc_ref(struct page_info *page)
{
    g_assert(page->allocated && page->count_info > 1);
    page->allocated = false;
    put_page(page);
}

void clear_domain_page(mfn_t mfn)
{
    g_assert(mfn >= MFN_HEAP);
    fill(mfn, 0);
}

void *__map_domain_page(const struct page_info *page)
{
    const mfn_t mfn = page_to_mfn(page);

    g_assert(readable_domid < DOM_COUNT && mfn - GUEST_MFN(readable_domid) < GUEST_PAGES);
    g_assert(page->count_info > 1);
    return map(mfn);
}

void unmap_domain_page(const void *va)
{
    unmap(mfn_at(va));
}

void *vmap(const mfn_t *mfns, unsigned int count)
{
    if (fails())
        return NULL;
    for (unsigned int i = 0; i < count; i++) {
        g_assert(mfns[i] == mfns[0] + i);
        map(mfns[i]);
    }
    frame_table[mfns[0]].is_ring_header = true;
    next_heap_mfn++; /* A guard, and the end for vunmap(). */
    return frames[mfns[0]];
}

void vunmap(const void *va)
{
    for (mfn_t mfn = mfn_at(va); frame_table[mfn].owner; mfn++)
        unmap(mfn);
}

void *memory_hold_ring(const mfn_t *mfns, unsigned int count)
{
    for (unsigned int i = 0; i < count; i++)
        g_assert(page_get_owner_and_reference(mfn_to_page(mfns[i])) == dom_xen);
    return frames[mfns[0]];
}

void memory_release_ring(const void *ring, unsigned int count)
{
    for (unsigned int i = 0; i < count; i++)
        put_page(mfn_to_page(mfn_at(ring) + i));
}

void memory_open_ring(const void *ring, unsigned int count)
{
    for (unsigned int i = 0; i < count; i++)
        map(mfn_at(ring) + i);
}

void memory_close_ring(const void *ring, unsigned int count)
{
    for (unsigned int i = 0; i < count; i++)
        unmap(mfn_at(ring) + i);
}
