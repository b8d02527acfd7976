/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/user/file-copy.h"

#include <string.h>
#include <sys/mman.h>

#define GROUP_BYTES (INODE_GROUP_PAGES * GUEST_PAGE_BYTES)

static uint64_t group_count(uint64_t size)
{
    return size / GROUP_BYTES + 1;
}

struct file_copy *file_copy_new(struct kernel_reader *reader, const struct file_source *source)
{
    const uint64_t size = source->inode.identity.size;

    if (size > FILE_COPY_MAX_BYTES)
        return nullptr;

    void *bytes = mmap(nullptr, group_count(size) * GROUP_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (bytes == MAP_FAILED)
        return nullptr;
    madvise(bytes, group_count(size) * GROUP_BYTES, MADV_NOHUGEPAGE);

    struct file_copy *copy = g_new(struct file_copy, 1);

    *copy = (struct file_copy){
        .bytes = bytes,
        .size = size,
        .reader = reader,
        .source = *source,
        .fetched = g_new0(uint64_t, group_count(size)),
    };
    return copy;
}

void file_copy_free(struct file_copy *copy)
{
    if (!copy)
        return;
    munmap(copy->bytes, group_count(copy->size) * GROUP_BYTES);
    g_free(copy->fetched);
    g_free(copy);
}

static uint64_t fetch_pages(struct file_copy *copy, uint64_t group, uint64_t wanted)
{
    const uint64_t offset = group * GROUP_BYTES;

    if (copy->source.image_va == 0)
        return inode_copy_pages(copy->reader, &copy->source.inode, group, wanted,
                                copy->bytes + offset);
    return kernel_view_read(&copy->reader->view, copy->source.image_va + offset,
                            copy->bytes + offset, MIN(copy->size - offset, GROUP_BYTES))
               ? UINT64_MAX
               : 0;
}

static bool is_inside(const struct file_copy *copy, uint64_t offset, uint64_t size)
{
    return offset <= copy->size && size <= copy->size - offset;
}

bool file_copy_has(const struct file_copy *copy, uint64_t offset, uint64_t size)
{
    bool has = is_inside(copy, offset, size);

    for (uint64_t page = offset / GUEST_PAGE_BYTES;
         has && size > 0 && page * GUEST_PAGE_BYTES < offset + size; page++)
        has = copy->fetched[page / INODE_GROUP_PAGES] >> page % INODE_GROUP_PAGES & 1;
    return has;
}

bool file_copy_fetch(struct file_copy *copy, uint64_t offset, uint64_t size)
{
    if (!is_inside(copy, offset, size))
        return false;

    const uint64_t end = offset + size;

    for (uint64_t at = offset; at < end;) {
        const uint64_t group = at / GROUP_BYTES;
        const uint64_t stop = MIN(end, (group + 1) * GROUP_BYTES);
        const unsigned first = at % GROUP_BYTES / GUEST_PAGE_BYTES;
        const unsigned last = (stop - 1) % GROUP_BYTES / GUEST_PAGE_BYTES;
        const uint64_t pages = UINT64_MAX << first & UINT64_MAX >> (INODE_GROUP_PAGES - 1 - last);
        uint64_t *fetched = &copy->fetched[group];

        if (pages & ~*fetched)
            *fetched |= fetch_pages(copy, group, pages & ~*fetched);
        at = stop;
    }
    /* The guest's last page can hold anything after the end. */
    if (copy->bytes[copy->size] != 0)
        copy->bytes[copy->size] = 0;
    return file_copy_has(copy, offset, size);
}

uint32_t file_copy_word(const struct file_copy *copy, uint64_t offset)
{
    uint32_t word = 0;

    if (file_copy_has(copy, offset, sizeof(word)))
        memcpy(&word, copy->bytes + offset, sizeof(word));
    return word;
}

bool file_copy_is_current(const struct file_copy *copy)
{
    struct guest_inode now;

    return copy->source.image_va != 0 || (inode_read(copy->reader, copy->source.inode.va, &now) &&
                                          inode_is_same(&now, &copy->source.inode));
}
