/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/path.h"

#include <limits.h>
#include <linux/magic.h>
#include <string.h>

#define MAX_STEPS          64 /* Directories and mounts in one path. */
#define MAX_PATH_BYTES     1024
#define MAX_HASH_CHAIN     32
#define MAX_VISITED_MOUNTS 256

struct guest_path path_from(const struct kernel_reader *reader, uint64_t vfsmount_va,
                            uint64_t dentry_va)
{
    return (struct guest_path){vfsmount_va - reader_offset(reader, MOUNT_ROOT), dentry_va};
}

/* A rename changes name and length one after the other. */
static bool read_name(struct kernel_reader *reader, const struct kernel_object *dentry,
                      char name[NAME_MAX + 1])
{
    const uint64_t length = object_get(dentry, DENTRY_NAME_LENGTH);

    return length > 0 && length <= NAME_MAX &&
           kernel_view_read(&reader->view, object_get(dentry, DENTRY_NAME), name, length + 1) &&
           strnlen(name, length + 1) == length;
}

static char *spell(struct kernel_reader *reader, struct guest_path at,
                   const struct guest_path *root)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    struct kernel_object mount;
    struct kernel_object dentry;
    bool has_mount = reader_load(reader, STRUCT_MOUNT, at.mount_va, &mount);
    bool is_at_top = false;
    char name[NAME_MAX + 1];

    for (int step = 0; !is_at_top && step < MAX_STEPS && text->len <= MAX_PATH_BYTES; step++) {
        if (root && at.mount_va == root->mount_va && at.dentry_va == root->dentry_va) {
            is_at_top = true;
        } else if (has_mount && at.dentry_va == object_get(&mount, MOUNT_ROOT)) {
            at = (struct guest_path){object_get(&mount, MOUNT_PARENT),
                                     object_get(&mount, MOUNT_POINT)};
            is_at_top = at.mount_va == mount.va;
            if (!is_at_top)
                has_mount = reader_load(reader, STRUCT_MOUNT, at.mount_va, &mount);
        } else {
            if (!reader_load(reader, STRUCT_DENTRY, at.dentry_va, &dentry))
                return nullptr;
            at.dentry_va = object_get(&dentry, DENTRY_PARENT);
            is_at_top = at.dentry_va == dentry.va;
            /* A file in no directory, such as a memfd, is its own parent too. */
            if (is_at_top && text->len > 0)
                break;
            if (!read_name(reader, &dentry, name))
                return nullptr;
            g_string_prepend_c(g_string_prepend(text, name), '/');
        }
    }
    return is_at_top && text->len > 0 && !reader_is_spent(reader) ? g_strdup(text->str) : nullptr;
}

static bool is_on_overlay(struct kernel_reader *reader, const struct guest_path *path)
{
    const uint64_t super_block_va = reader_member(reader, path->mount_va, MOUNT_SUPER_BLOCK);

    return reader_member(reader, super_block_va, SUPER_BLOCK_MAGIC) == OVERLAYFS_SUPER_MAGIC &&
           reader_member(reader, path->dentry_va, DENTRY_SUPER_BLOCK) == super_block_va;
}

/*
 * An overlay maps a file of one of its layers. Kernels that have struct backing_file give that
 * file the layer's path, and keep the user's after it. The flag that tells such a file is not
 * in BTF, so what follows the file counts if it is a path on an overlay.
 */
char *path_of_file(struct kernel_reader *reader, uint64_t file_va, const struct guest_path *root)
{
    struct kernel_object file;

    if (reader_load(reader, STRUCT_BACKING_FILE, file_va, &file)) {
        const struct guest_path path = path_from(reader, object_get(&file, BACKING_FILE_MOUNT),
                                                 object_get(&file, BACKING_FILE_DENTRY));

        if (is_on_overlay(reader, &path))
            return spell(reader, path, root);
    }
    if (!reader_load(reader, STRUCT_FILE, file_va, &file))
        return nullptr;
    return spell(reader,
                 path_from(reader, object_get(&file, FILE_MOUNT), object_get(&file, FILE_DENTRY)),
                 root);
}

char *path_of_inode(struct kernel_reader *reader, const struct guest_inode *inode)
{
    const uint64_t super_block_va = inode->identity.super_block_va;
    /* Where mounts have no list head for this, the pointer is to the mount itself. */
    struct guest_path path = {
        .mount_va = reader_member(reader, super_block_va, SUPER_BLOCK_MOUNTS) -
                    reader_offset(reader, MOUNT_INSTANCE),
        .dentry_va = inode->first_alias_va - reader_offset(reader, DENTRY_ALIAS_NEXT),
    };

    if (reader_member(reader, path.dentry_va, DENTRY_INODE) != inode->va)
        return nullptr;
    if (reader_member(reader, path.mount_va, MOUNT_SUPER_BLOCK) != super_block_va)
        path.mount_va = 0;
    return spell(reader, path, nullptr);
}

static uint64_t rotate_left(uint64_t value, unsigned bits)
{
    return value << bits | value >> (64 - bits);
}

/* What a 64-bit kernel hashes an entry to. It takes the name in words, padded with zeros. */
static uint32_t hash_name(uint64_t parent_va, const char *name)
{
    const uint64_t golden_ratio = UINT64_C(0x61c8864680b583eb);
    uint64_t low = 0;
    uint64_t high = parent_va;

    for (size_t left = strlen(name);; left -= sizeof(uint64_t), name += sizeof(uint64_t)) {
        uint64_t word = 0;

        memcpy(&word, name, MIN(left, sizeof(word)));
        low ^= word;
        if (left < sizeof(word))
            return ((high ^ low * golden_ratio) * golden_ratio) >> 32;
        high ^= low;
        low = rotate_left(low, 12) + high;
        high = rotate_left(high, 45) * 9;
    }
}

static uint64_t find_entry(struct kernel_reader *reader, uint64_t parent_va, const char *name)
{
    const struct kernel_layout *layout = reader->layout;
    const uint64_t bucket = hash_name(parent_va, name) >> (layout->dentry_hash_shift % 32);
    const uint64_t lock_bit = 1;
    uint64_t link_va =
        reader_value(reader, layout->dentry_table_va + bucket * sizeof(link_va), sizeof(link_va)) &
        ~lock_bit;
    struct kernel_object dentry;
    char found[NAME_MAX + 1];

    for (int step = 0; step < MAX_HASH_CHAIN; step++) {
        if (!reader_load(reader, STRUCT_DENTRY, link_va - reader_offset(reader, DENTRY_HASH_NEXT),
                         &dentry))
            break;
        if (object_get(&dentry, DENTRY_PARENT) == parent_va && read_name(reader, &dentry, found) &&
            g_str_equal(found, name))
            return dentry.va;
        link_va = object_get(&dentry, DENTRY_HASH_NEXT);
    }
    return 0;
}

/* A mount that covers another is a child of that one. */
static bool cross_mounts(struct kernel_reader *reader, struct guest_path *path)
{
    uint64_t link_va = reader_member(reader, path->mount_va, MOUNT_CHILDREN);
    struct kernel_object child;

    for (int visited = 0; visited < MAX_VISITED_MOUNTS; visited++) {
        if (link_va == path->mount_va + reader_offset(reader, MOUNT_CHILDREN))
            return true;
        if (!reader_load(reader, STRUCT_MOUNT, link_va - reader_offset(reader, MOUNT_SIBLING),
                         &child))
            break;
        if (object_get(&child, MOUNT_POINT) == path->dentry_va) {
            *path = (struct guest_path){child.va, object_get(&child, MOUNT_ROOT)};
            link_va = object_get(&child, MOUNT_CHILDREN);
        } else {
            link_va = object_get(&child, MOUNT_SIBLING);
        }
    }
    return false;
}

bool path_enter(struct kernel_reader *reader, struct guest_path *path, const char *name)
{
    path->dentry_va = find_entry(reader, path->dentry_va, name);
    return path->dentry_va != 0 && cross_mounts(reader, path);
}

/* Overlays come as a module, whose types are not at hand: the upper entry follows the inode. */
bool path_read_inode(struct kernel_reader *reader, const struct guest_path *path,
                     struct guest_inode *inode)
{
    uint64_t inode_va = reader_member(reader, path->dentry_va, DENTRY_INODE);

    if (inode_va != 0 && is_on_overlay(reader, path)) {
        const uint64_t upper_va = reader_value(
            reader, inode_va + reader->layout->structures[STRUCT_INODE].size, sizeof(upper_va));

        inode_va = reader_member(reader, upper_va, DENTRY_INODE);
    }
    return inode_read(reader, inode_va, inode);
}
