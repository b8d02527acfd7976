/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/inode.h"

#include <string.h>
#include <sys/stat.h>

#include "agent/linux/xarray.h"

#define MAX_FOLIO_PAGES (UINT64_C(1) << 18)
#define MAX_FRAMES      (UINT64_C(1) << 40)
#define NO_FRAME        UINT64_MAX

/* A file's pages often lie close together, so one read brings many of their struct pages. */
struct page_window {
    uint64_t va;
    uint8_t bytes[GUEST_PAGE_BYTES];
};

bool inode_read(struct kernel_reader *reader, uint64_t inode_va, struct guest_inode *inode)
{
    const uint64_t mapping_va = inode_va + reader_offset(reader, INODE_DATA_HOST);
    struct kernel_object object;

    if (!reader_load(reader, STRUCT_INODE, inode_va, &object) ||
        !S_ISREG(object_get(&object, INODE_MODE)) ||
        object_get(&object, INODE_MAPPING) != mapping_va ||
        object_get(&object, INODE_DATA_HOST) != inode_va)
        return false;
    *inode = (struct guest_inode){
        .va = inode_va,
        .mapping_va = mapping_va,
        .first_alias_va = object_get(&object, INODE_FIRST_ALIAS),
        .cached_pages = object_get(&object, INODE_DATA_PAGE_COUNT),
        .identity.super_block_va = object_get(&object, INODE_SUPER_BLOCK),
        .identity.number = object_get(&object, INODE_NUMBER),
        .identity.generation = object_get(&object, INODE_GENERATION),
        .identity.size = object_get(&object, INODE_SIZE),
        .identity.mtime_seconds = object_get(&object, INODE_MTIME_SECONDS),
        .identity.mtime_nanoseconds = object_get(&object, INODE_MTIME_NANOSECONDS),
    };
    return true;
}

/* The host is the first member of an address_space. */
bool inode_read_by_mapping(struct kernel_reader *reader, uint64_t mapping_va,
                           struct guest_inode *inode)
{
    return inode_read(reader, mapping_va - reader_offset(reader, INODE_DATA_HOST), inode);
}

bool inode_is_same(const struct guest_inode *a, const struct guest_inode *b)
{
    return a->va == b->va && memcmp(&a->identity, &b->identity, sizeof(a->identity)) == 0;
}

static bool read_folios(struct kernel_reader *reader, const struct guest_inode *inode,
                        uint64_t group, uint64_t folios[INODE_GROUP_PAGES])
{
    return xarray_read_group(reader, inode->va + reader_offset(reader, INODE_DATA_PAGES),
                             group * INODE_GROUP_PAGES, folios);
}

static uint64_t page_member(struct kernel_reader *reader, struct page_window *window,
                            uint64_t page_va, enum member member)
{
    const uint64_t va = page_va + reader_offset(reader, member);
    const uint64_t window_va = va & ~(GUEST_PAGE_BYTES - 1);
    uint64_t value;

    if (va % sizeof(value) != 0 || !is_kernel_address(va))
        return 0;
    if (window->va != window_va) {
        window->va = window_va;
        if (!kernel_view_read(&reader->view, window_va, window->bytes, sizeof(window->bytes)))
            memset(window->bytes, 0, sizeof(window->bytes));
    }
    memcpy(&value, window->bytes + (va - window_va), sizeof(value));
    return value;
}

/* A page enters the cache before it is read from the disk, and holds anything until then. */
static uint64_t frame_in_folio(struct kernel_reader *reader, struct page_window *window,
                               const struct guest_inode *inode, uint64_t folio_va, uint64_t index)
{
    const struct kernel_layout *layout = reader->layout;
    const uint32_t page_size = layout->structures[STRUCT_PAGE].size;

    if (folio_va == 0 || page_size == 0 ||
        page_member(reader, window, folio_va, PAGE_MAPPING) != inode->mapping_va ||
        !(page_member(reader, window, folio_va, PAGE_FLAGS) & layout->page_uptodate_flag))
        return NO_FRAME;

    const uint64_t head_frame = (folio_va - layout->page_array_va) / page_size;
    const uint64_t position = index - page_member(reader, window, folio_va, PAGE_INDEX);

    return head_frame < MAX_FRAMES && position < MAX_FOLIO_PAGES ? head_frame + position : NO_FRAME;
}

bool inode_holds_page(struct kernel_reader *reader, const struct guest_inode *inode,
                      const struct domprof_code_page *page)
{
    uint64_t folios[INODE_GROUP_PAGES];
    struct page_window window = {};

    return page->frame != NO_FRAME &&
           read_folios(reader, inode, page->index / INODE_GROUP_PAGES, folios) &&
           frame_in_folio(reader, &window, inode, folios[page->index % INODE_GROUP_PAGES],
                          page->index) == page->frame;
}

/* Neighbouring frames take one read. The frame of a page that cannot be read is forgotten. */
static void copy_frames(struct kernel_reader *reader, uint64_t frames[INODE_GROUP_PAGES],
                        uint8_t *group_bytes)
{
    for (unsigned first = 0, count; first < INODE_GROUP_PAGES; first += count) {
        count = 1;
        if (frames[first] == NO_FRAME)
            continue;
        while (first + count < INODE_GROUP_PAGES && frames[first + count] == frames[first] + count)
            count++;

        const uint64_t va = reader->layout->direct_map_va + frames[first] * GUEST_PAGE_BYTES;
        uint8_t *bytes = group_bytes + first * GUEST_PAGE_BYTES;

        if (kernel_view_read(&reader->view, va, bytes, count * GUEST_PAGE_BYTES))
            continue;
        memset(bytes, 0, count * GUEST_PAGE_BYTES);
        for (unsigned i = first; i < first + count; i++)
            frames[i] = NO_FRAME;
    }
}

uint64_t inode_copy_pages(struct kernel_reader *reader, const struct guest_inode *inode,
                          uint64_t group, uint64_t wanted, uint8_t *group_bytes)
{
    uint64_t before[INODE_GROUP_PAGES];
    uint64_t after[INODE_GROUP_PAGES];
    uint64_t frames[INODE_GROUP_PAGES];
    struct page_window window = {};
    uint64_t copied = 0;

    if (!read_folios(reader, inode, group, before))
        return 0;
    for (unsigned i = 0; i < INODE_GROUP_PAGES; i++)
        frames[i] = frame_in_folio(reader, &window, inode, wanted >> i & 1 ? before[i] : 0,
                                   group * INODE_GROUP_PAGES + i);
    copy_frames(reader, frames, group_bytes);

    /* A page that left the cache meanwhile may have been copied with its next owner's data. */
    const bool has_after = read_folios(reader, inode, group, after);

    for (unsigned i = 0; i < INODE_GROUP_PAGES; i++) {
        if (frames[i] == NO_FRAME)
            continue;
        if (has_after && after[i] == before[i])
            copied |= UINT64_C(1) << i;
        else
            memset(group_bytes + i * GUEST_PAGE_BYTES, 0, GUEST_PAGE_BYTES);
    }
    return copied;
}
