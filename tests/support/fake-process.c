/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tests/support/fake-process.h"

#include <string.h>
#include <sys/stat.h>

#define VM_READ_EXEC  5
#define XA_INTERNAL   2
#define MAPLE_LEAF    (1 << 3 | 4)
#define MAPLE_ROOT    (3 << 3 | 4 | XA_INTERNAL)
#define VMAS_PER_LEAF 6

static void *alloc_aligned(struct fake_linux *guest, size_t size, size_t alignment)
{
    const size_t offset = (guest->ram_used + alignment - 1) / alignment * alignment;

    guest->ram_used = offset + size;
    g_assert(guest->ram_used <= FAKE_RAM_SIZE);
    return guest->ram + offset;
}

void *fake_alloc(struct fake_linux *guest, size_t size)
{
    return alloc_aligned(guest, size, 256);
}

uint64_t fake_va(const struct fake_linux *guest, const void *object)
{
    return FAKE_DIRECT_MAP_VA + ((const uint8_t *)object - guest->ram);
}

static struct fake_dentry *new_entry(struct fake_linux *guest, const char *name, uint64_t sb)
{
    struct fake_dentry *entry = fake_alloc(guest, sizeof(*entry));

    *entry = (struct fake_dentry){
        .d_parent = fake_va(guest, entry),
        .d_sb = sb,
        .len = strlen(name),
        .name = fake_va(guest, memcpy(fake_alloc(guest, strlen(name) + 1), name, strlen(name) + 1)),
    };
    return entry;
}

struct fake_mount *fake_mount(struct fake_linux *guest, struct fake_mount *parent,
                              struct fake_dentry *point)
{
    struct fake_mount *mount = fake_alloc(guest, sizeof(*mount));
    struct fake_super_block *sb = fake_alloc(guest, sizeof(*sb));

    sb->s_mounts = fake_va(guest, mount);
    mount->mnt_sb = fake_va(guest, sb);
    mount->mnt_root = fake_va(guest, new_entry(guest, "/", mount->mnt_sb));
    mount->mnt_mounts.next = fake_va(guest, &mount->mnt_mounts);
    mount->mnt_parent = fake_va(guest, parent ? parent : mount);
    mount->mnt_mountpoint = parent ? fake_va(guest, point) : mount->mnt_root;
    if (parent) {
        mount->mnt_child.next = parent->mnt_mounts.next;
        parent->mnt_mounts.next = fake_va(guest, &mount->mnt_child);
    }
    return mount;
}

struct fake_dentry *fake_root(const struct fake_linux *guest, const struct fake_mount *mount)
{
    return fake_linux_at(guest, mount->mnt_root);
}

/* The hash table has two buckets, and both hold every entry. */
struct fake_dentry *fake_entry(struct fake_linux *guest, struct fake_dentry *directory,
                               const char *name)
{
    uint64_t *buckets = fake_linux_at(guest, guest->text_va + FAKE_DENTRY_BUCKETS);
    struct fake_dentry *entry = new_entry(guest, name, directory->d_sb);

    entry->d_parent = fake_va(guest, directory);
    entry->d_hash.next = buckets[0];
    buckets[0] = buckets[1] = fake_va(guest, &entry->d_hash);
    return entry;
}

struct fake_inode *fake_create(struct fake_linux *guest, struct fake_dentry *entry, GBytes *bytes)
{
    struct fake_inode *inode = fake_alloc(guest, sizeof(*inode));

    *inode = (struct fake_inode){
        .i_mode = S_IFREG,
        .i_sb = entry->d_sb,
        .i_mapping = fake_va(guest, &inode->host),
        .i_ino = ++guest->last_serial,
        .first_alias = fake_va(guest, &entry->d_alias),
        .host = fake_va(guest, inode),
    };
    entry->d_inode = fake_va(guest, inode);
    fake_fill(guest, inode, bytes, 1);
    return inode;
}

static uint64_t new_xa_node(struct fake_linux *guest, uint8_t shift)
{
    struct fake_xa_node *node = fake_alloc(guest, sizeof(*node));

    node->shift = shift;
    return fake_va(guest, node) + XA_INTERNAL;
}

static uint64_t *slot_in(const struct fake_linux *guest, uint64_t node_entry, uint64_t index)
{
    struct fake_xa_node *node = fake_linux_at(guest, node_entry - XA_INTERNAL);

    return &node->slots[(index >> node->shift) % 64];
}

uint64_t *fake_slot(const struct fake_linux *guest, const struct fake_inode *inode, uint64_t index)
{
    uint64_t *upper = slot_in(guest, inode->xa_head, index);

    return *upper & XA_INTERNAL ? slot_in(guest, *upper, index) : upper;
}

void fake_fill(struct fake_linux *guest, struct fake_inode *inode, GBytes *bytes,
               unsigned folio_pages)
{
    const uint64_t folio_bytes = folio_pages * FAKE_PAGE_BYTES;
    const uint8_t *data = g_bytes_get_data(bytes, nullptr);

    inode->i_size = g_bytes_get_size(bytes);
    inode->nrpages = (inode->i_size + FAKE_PAGE_BYTES - 1) / FAKE_PAGE_BYTES;
    inode->xa_head = new_xa_node(guest, 6);
    g_assert(inode->nrpages <= UINT64_C(64) * 64);
    for (uint64_t index = 0; index < inode->nrpages; index += folio_pages) {
        const uint64_t offset = index * FAKE_PAGE_BYTES;

        if (index % 64 == 0 && folio_pages < 64)
            *slot_in(guest, inode->xa_head, index) = new_xa_node(guest, 0);

        uint8_t *folio = alloc_aligned(guest, folio_bytes, folio_bytes);
        const uint64_t page_va =
            FAKE_PAGE_ARRAY_VA + (folio - guest->ram) / FAKE_PAGE_BYTES * sizeof(struct fake_page);

        memcpy(folio, data + offset, MIN(folio_bytes, inode->i_size - offset));
        *(struct fake_page *)fake_linux_at(guest, page_va) =
            (struct fake_page){1 << FAKE_PAGE_UPTODATE_BIT, 0, inode->i_mapping, index};
        *fake_slot(guest, inode, index) = page_va;
        for (unsigned i = 1; folio_pages < 64 && i < folio_pages; i++)
            *fake_slot(guest, inode, index + i) = index % 64 << 2 | XA_INTERNAL;
    }
}

struct fake_page *fake_folio(const struct fake_linux *guest, const struct fake_inode *inode,
                             uint64_t index)
{
    const uint64_t entry = *fake_slot(guest, inode, index);

    return fake_linux_at(guest, entry & XA_INTERNAL
                                    ? *fake_slot(guest, inode, index / 64 * 64 + (entry >> 2))
                                    : entry);
}

struct domprof_code_page fake_code_page(const struct fake_linux *guest,
                                        const struct fake_inode *inode, uint64_t file_offset)
{
    const uint64_t index = file_offset / FAKE_PAGE_BYTES;
    const struct fake_page *head = fake_folio(guest, inode, index);

    return (struct domprof_code_page){
        .frame = head - (const struct fake_page *)guest->page_array + index - head->index,
        .mapping = inode->i_mapping,
        .index = index,
    };
}

struct fake_process *fake_spawn(struct fake_linux *guest, const struct fake_mount *root)
{
    struct fake_process *process = fake_alloc(guest, sizeof(*process));
    struct fake_task *task = fake_alloc(guest, sizeof(*task));
    uint64_t *pids = fake_linux_at(guest, guest->text_va + FAKE_PID_NAMESPACE);

    process->mm = fake_alloc(guest, sizeof(*process->mm));
    *process->mm = (struct fake_mm){.mm_users = 1, .ctx_id = ++guest->last_serial};
    process->space = (struct domprof_object){fake_va(guest, process->mm), process->mm->ctx_id};
    process->root = fake_alloc(guest, sizeof(*process->root));
    *process->root = (struct fake_path){fake_va(guest, &root->mnt_root), root->mnt_root};
    task->mm = process->space.va;
    task->fs = fake_va(guest, process->root);

    process->pid = guest->last_serial % 64;
    process->numbers = fake_alloc(guest, sizeof(*process->numbers));
    process->numbers->first_task = fake_va(guest, &task->pid_links);
    process->numbers->numbers[0].nr = process->pid;
    if (*pids == 0)
        *pids = new_xa_node(guest, 0);
    *slot_in(guest, *pids, process->pid) = fake_va(guest, process->numbers);
    return process;
}

/* Not balanced: the middle mapping has two chains for children. */
static uint64_t plant_rb_tree(const struct fake_linux *guest, const struct fake_process *process)
{
    const unsigned middle = process->vma_count / 2;

    for (unsigned i = 0; i < process->vma_count; i++) {
        struct fake_vma *const *vma = &process->vmas[i];

        (*vma)->rb_left = i > 0 && i <= middle ? fake_va(guest, &vma[-1]->rb_parent) : 0;
        (*vma)->rb_right =
            i >= middle && i + 1 < process->vma_count ? fake_va(guest, &vma[1]->rb_parent) : 0;
    }
    return fake_va(guest, &process->vmas[middle]->rb_parent);
}

/* Each mapping has a slot for the gap before it. A leaf's last pivot is left 0. */
static uint64_t plant_maple_tree(struct fake_linux *guest, const struct fake_process *process)
{
    struct fake_maple_arange *root = fake_alloc(guest, sizeof(*root));
    struct fake_maple_range *leaf = nullptr;

    for (size_t i = 0; i < process->vma_count; i++) {
        const struct fake_vma *vma = process->vmas[i];
        const size_t slot = i % VMAS_PER_LEAF * 2;

        if (slot == 0) {
            leaf = fake_alloc(guest, sizeof(*leaf));
            leaf->parent = fake_va(guest, root);
            root->slot[i / VMAS_PER_LEAF] = fake_va(guest, leaf) | MAPLE_LEAF;
            root->pivot[i / VMAS_PER_LEAF] = UINT64_MAX;
            if (i > 0)
                root->pivot[i / VMAS_PER_LEAF - 1] = process->vmas[i - 1]->vm_end - 1;
        }
        leaf->pivot[slot] = vma->vm_start - 1;
        leaf->pivot[slot + 1] = vma->vm_end - 1;
        leaf->slot[slot + 1] = fake_va(guest, vma);
    }
    return fake_va(guest, root) | MAPLE_ROOT;
}

struct fake_vma *fake_map(struct fake_linux *guest, struct fake_process *process, uint64_t start,
                          uint64_t pages, const struct fake_mount *mount,
                          const struct fake_dentry *entry, uint64_t first_page)
{
    struct fake_vma *vma = fake_alloc(guest, sizeof(*vma));

    *vma = (struct fake_vma){.vm_start = start,
                             .vm_end = start + pages * FAKE_PAGE_BYTES,
                             .vm_mm = process->space.va,
                             .vm_flags = VM_READ_EXEC,
                             .vm_pgoff = first_page};
    if (entry) {
        const struct fake_inode *inode = fake_linux_at(guest, entry->d_inode);
        struct fake_file *file = fake_alloc(guest, sizeof(*file));

        file->f_path = (struct fake_path){fake_va(guest, &mount->mnt_root), fake_va(guest, entry)};
        file->f_mapping = inode->i_mapping;
        vma->vm_file = fake_va(guest, file);
    }
    g_assert(process->vma_count < FAKE_MAX_VMAS);
    process->vmas[process->vma_count++] = vma;
    process->mm->tree =
        guest->has_maple_trees ? plant_maple_tree(guest, process) : plant_rb_tree(guest, process);
    return vma;
}
