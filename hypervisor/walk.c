/* SPDX-License-Identifier: GPL-2.0-only */
#include <xen/lib.h>
#include <xen/string.h>
#include <xen/types.h>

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

bool walk_translate(struct walk *walk, uint64_t guest_va, uint64_t *result)
{
    const uint64_t page_number = guest_va >> FRAME_SHIFT;
    uint64_t frame = walk->root_frame;

    if ( (int64_t)guest_va >> 47 != (int64_t)guest_va >> 63 )
        return false;

    for ( unsigned int level = WALK_LEVELS; level > 0; level-- )
    {
        const unsigned int shift = (level - 1) * LEVEL_BITS;
        const uint64_t *table = hold(walk, level, frame);
        uint64_t entry;

        if ( !table )
            return false;

        /* Once, since the guest may be changing it. */
        entry = ACCESS_ONCE(table[(page_number >> shift) % LEVEL_ENTRIES]);
        if ( !(entry & ENTRY_PRESENT) )
            return false;
        frame = (entry & ENTRY_ADDRESS) >> FRAME_SHIFT;

        if ( level > 1 && (entry & ENTRY_LARGE) )
        {
            const uint64_t within = (1UL << shift) - 1;

            if ( level == WALK_LEVELS )
                return false;
            frame = (frame & ~within) | (page_number & within);
            break;
        }
    }

    *result = frame;

    return true;
}

static const void *hold_page(struct walk *walk, uint64_t guest_va,
                             uint64_t frame)
{
    walk->last_root_frame = walk->root_frame;
    walk->last_page_number = guest_va >> FRAME_SHIFT;

    return hold(walk, 0, frame);
}

static const void *map_page(struct walk *walk, uint64_t guest_va)
{
    uint64_t frame;

    return walk_translate(walk, guest_va, &frame)
               ? hold_page(walk, guest_va, frame)
               : NULL;
}

const void *walk_map(struct walk *walk, uint64_t guest_va)
{
    const char *data = walk_holds(walk, guest_va) ? walk->path[0].va
                                                  : map_page(walk, guest_va);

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

/* A PV guest's page has another frame after ballooning out and in. */
void walk_take_shortcut(struct walk *walk, uint64_t guest_va)
{
    const uint64_t page_number = guest_va >> FRAME_SHIFT;
    struct shortcut *shortcut =
        &walk->shortcuts
             ->entries[(page_number ^ walk->root_frame) % WALK_SHORTCUTS];

    if ( shortcut->page_number == page_number &&
         shortcut->root_frame == walk->root_frame &&
         shortcut->domain == walk->domain )
    {
        if ( hold_page(walk, guest_va, shortcut->frame) &&
             ram_guest_frame(walk->domain, shortcut->frame) ==
                 shortcut->guest_frame )
            return;
        ram_release(&walk->path[0]);
    }

    if ( map_page(walk, guest_va) )
        *shortcut = (struct shortcut){
            page_number, walk->root_frame, walk->domain, walk->path[0].frame,
            ram_guest_frame(walk->domain, walk->path[0].frame)};
}

void walk_end(struct walk *walk)
{
    for ( unsigned int level = 0; level <= WALK_LEVELS; level++ )
        ram_release(&walk->path[level]);
}
