/* SPDX-License-Identifier: GPL-2.0-only */
#include <xen/lib.h>
#include <xen/string.h>
#include <xen/types.h>

#include <domprof-ring.h>

#include "walk.h"

#define ENTRY_PRESENT 0x01UL
#define ENTRY_LARGE   0x80UL
#define ENTRY_ADDRESS 0x000ffffffffff000UL
#define FRAME_SHIFT   12U
#define LEVEL_BITS    9U
#define LEVEL_ENTRIES (1U << LEVEL_BITS)

uint64_t walk_cr3_frame(uint64_t cr3)
{
    return (cr3 & ENTRY_ADDRESS) >> FRAME_SHIFT;
}

static const void *hold(struct walk *walk, unsigned int level, uint64_t frame)
{
    struct held_frame *held = &walk->path[level];

    if ( held->va && held->frame == frame )
        return held->va;

    ram_release(held);
    held->frame = frame;
    if ( walk->frames_taken == WALK_MAX_FRAMES )
        return NULL;
    walk->frames_taken++;

    return ram_hold(walk->domain, held) ? held->va : NULL;
}

static const void *map_page(struct walk *walk, uint64_t guest_va)
{
    const uint64_t page_number = guest_va >> FRAME_SHIFT;
    uint64_t frame = walk->root_frame;

    if ( (int64_t)guest_va >> 47 != (int64_t)guest_va >> 63 )
        return NULL;

    for ( unsigned int level = WALK_LEVELS; level > 0; level-- )
    {
        const unsigned int shift = (level - 1) * LEVEL_BITS;
        const uint64_t *table = hold(walk, level, frame);
        uint64_t entry;

        if ( !table )
            return NULL;

        /* Once, since the guest may be changing it. */
        entry = ACCESS_ONCE(table[(page_number >> shift) % LEVEL_ENTRIES]);
        if ( !(entry & ENTRY_PRESENT) )
            return NULL;
        frame = (entry & ENTRY_ADDRESS) >> FRAME_SHIFT;

        if ( level > 1 && (entry & ENTRY_LARGE) )
        {
            const uint64_t within = (1UL << shift) - 1;

            if ( level == WALK_LEVELS )
                return NULL;
            frame = (frame & ~within) | (page_number & within);
            break;
        }
    }

    walk->last_root_frame = walk->root_frame;
    walk->last_page_number = page_number;

    return hold(walk, 0, frame);
}

const void *walk_map(struct walk *walk, uint64_t guest_va)
{
    const char *data = walk->path[0].va;

    if ( !data || walk->last_page_number != guest_va >> FRAME_SHIFT ||
         walk->last_root_frame != walk->root_frame )
        data = map_page(walk, guest_va);

    return data ? data + guest_va % DOMPROF_PAGE_BYTES : NULL;
}

bool walk_read(struct walk *walk, uint64_t guest_va, void *buffer, size_t size)
{
    for ( size_t done = 0, part; done < size; done += part )
    {
        const void *data = walk_map(walk, guest_va + done);

        if ( !data )
            return false;

        part = DOMPROF_PAGE_BYTES - (guest_va + done) % DOMPROF_PAGE_BYTES;
        if ( part > size - done )
            part = size - done;
        memcpy((char *)buffer + done, data, part);
    }

    return true;
}

bool walk_translate(struct walk *walk, uint64_t guest_va, uint64_t *frame)
{
    if ( !walk_map(walk, guest_va) )
        return false;
    *frame = walk->path[0].frame;

    return true;
}

void walk_end(struct walk *walk)
{
    for ( unsigned int level = 0; level <= WALK_LEVELS; level++ )
        ram_release(&walk->path[level]);
}
