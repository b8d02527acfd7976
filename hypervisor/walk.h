/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The one way that the sampler reads a guest: a walk of its 4-level page tables
 * that writes nothing, populates nothing and reaches only the guest's own RAM.
 * Any root is safe to walk from, even a stale or false one. Not for interrupt
 * context, nor under a p2m lock.
 */
#ifndef DOMPROF_WALK_H
#define DOMPROF_WALK_H

#include <xen/types.h>

#include <domprof-ring.h>

#define WALK_LEVELS 4U

/* The hard limit on the work for one sample or request: past it, reads fail. */
#define WALK_MAX_FRAMES 192U

struct domain;

struct held_frame {
    uint64_t frame;
    struct page_info *page;
    const void *va; /* NULL if nothing is held. */
};

#define WALK_SHORTCUTS 64U

/*
 * Where earlier walks found pages that a kernel never remaps: its map of all
 * RAM, its array of struct page, its per-CPU areas. Zeroed, it has none. It
 * holds no references, so it needs emptying only against memory hotplug.
 */
struct shortcuts {
    struct shortcut {
        uint64_t page_number;
        uint64_t root_frame;
        const struct domain *domain; /* Only compared. */
        uint64_t frame, guest_frame;
    } entries[WALK_SHORTCUTS];
};

/* Keeps the last path, so that nearby reads take no new references. */
struct walk {
    struct domain *domain;
    uint64_t root_frame;
    struct shortcuts *shortcuts; /* Or NULL. */
    unsigned int frames_taken;
    uint64_t last_root_frame, last_page_number; /* What led to the data page. */
    struct held_frame path[WALK_LEVELS + 1]; /* The data page, then L1 to L4. */
};

/* The byte at `guest_va`, valid to the end of its page and until the next call.
 */
const void *walk_map(struct walk *walk, uint64_t guest_va);

bool walk_read(struct walk *walk, uint64_t guest_va, void *buffer, size_t size);

/* Reads a whole variable. */
#define walk_get(walk, guest_va, variable)                                     \
    walk_read(walk, guest_va, &(variable), sizeof(variable))

static inline bool walk_holds(const struct walk *walk, uint64_t guest_va)
{
    return walk->path[0].va &&
           walk->last_page_number == guest_va / DOMPROF_PAGE_BYTES &&
           walk->last_root_frame == walk->root_frame;
}

/* The slow path of walk_read_fixed(): holds the page, if it can. */
void walk_take_shortcut(struct walk *walk, uint64_t guest_va);

/*
 * As walk_read(), for memory that may have shortcuts. Inline, since Xen's
 * memcpy() is slow to start.
 */
static inline bool walk_read_fixed(struct walk *walk, uint64_t guest_va,
                                   void *buffer, size_t size)
{
    const size_t offset = guest_va % DOMPROF_PAGE_BYTES;

    if ( !walk_holds(walk, guest_va) && walk->shortcuts )
        walk_take_shortcut(walk, guest_va);
    if ( !walk_holds(walk, guest_va) || offset + size > DOMPROF_PAGE_BYTES )
        return walk_read(walk, guest_va, buffer, size);

    __builtin_memcpy(buffer, (const char *)walk->path[0].va + offset, size);

    return true;
}

#define walk_get_fixed(walk, guest_va, variable)                               \
    walk_read_fixed(walk, guest_va, &(variable), sizeof(variable))

/* The frame of `guest_va`, in the terms of root_frame. It may not be RAM. */
bool walk_translate(struct walk *walk, uint64_t guest_va, uint64_t *frame);

void walk_end(struct walk *walk);

/* The frame of a CR3 value, whatever its PCID, no-flush and LAM bits. */
uint64_t walk_cr3_frame(uint64_t cr3);

/* From ram.c: maps `held->frame` if it is plain RAM of the domain's own. */
bool ram_hold(struct domain *d, struct held_frame *held);
void ram_release(struct held_frame *held);

#define RAM_NO_FRAME (~0UL)

/* The guest's own number for a frame, or RAM_NO_FRAME. */
uint64_t ram_guest_frame(const struct domain *d, uint64_t frame);

#endif
