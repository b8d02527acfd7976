/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/user/files.h"

#define MAX_FILES      4096
#define MAX_VDSO_BYTES (UINT64_C(256) << 10)

enum page_verdict {
    PAGE_UNCHECKED,
    PAGE_OWNED,
    PAGE_FOREIGN
};

struct files {
    const struct program_loader *loader;
    struct allowance *allowance;
    GHashTable *by_id;   /* Owns them. */
    GHashTable *by_home; /* Those that are not gone. */
    uint64_t last_serial;
};

struct files *files_new(const struct program_loader *loader)
{
    struct files *files = g_new0(struct files, 1);

    files->loader = loader;
    files->allowance = loader->allowance;
    files->by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    files->by_home = g_hash_table_new(g_int64_hash, g_int64_equal);
    return files;
}

static void mark_gone(struct files *files, struct code_file *file)
{
    if (!file->is_gone)
        g_hash_table_remove(files->by_home, &file->home_va);
    file->is_gone = true;
}

static void drop_unused(struct files *files, uint64_t unused_rounds)
{
    GHashTableIter iterator;
    void *value;

    g_hash_table_iter_init(&iterator, files->by_id);
    while (g_hash_table_iter_next(&iterator, nullptr, &value)) {
        struct code_file *file = value;

        u64map_clear(&file->checked_pages);
        if (files->allowance->round - file->used_round <
            (file->is_gone ? MIN(unused_rounds, SWEEP_ROUNDS) : unused_rounds))
            continue;
        g_hash_table_iter_remove(&iterator);
        mark_gone(files, file);
        program_clear(&file->program, files->loader);
        g_free(file);
    }
}

void files_free(struct files *files)
{
    if (!files)
        return;
    drop_unused(files, 0);
    g_hash_table_unref(files->by_id);
    g_hash_table_unref(files->by_home);
    g_free(files);
}

void files_sweep(struct files *files)
{
    const bool is_full = allowance_memory_is_full(files->allowance) ||
                         g_hash_table_size(files->by_id) > MAX_FILES / 2;

    drop_unused(files, is_full ? SWEEP_ROUNDS : KEEP_ROUNDS);
}

void files_forget_rules(struct files *files)
{
    GHashTableIter iterator;
    void *file;

    g_hash_table_iter_init(&iterator, files->by_id);
    while (g_hash_table_iter_next(&iterator, nullptr, &file))
        program_forget_rules(&((struct code_file *)file)->program);
}

static struct code_file *add(struct files *files, uint64_t home_va,
                             const struct file_source *source)
{
    if (g_hash_table_size(files->by_id) >= MAX_FILES)
        return nullptr;

    struct code_file *file = g_new0(struct code_file, 1);

    file->id = file->serial = ++files->last_serial;
    file->program.source = *source;
    file->home_va = home_va;
    file->first_round = file->used_round = files->allowance->round;
    g_hash_table_insert(files->by_id, &file->id, file);
    g_hash_table_insert(files->by_home, &file->home_va, file);
    return file;
}

/* Looks at the guest's inode the first time in each round. */
static bool is_still_there(struct files *files, struct code_file *file)
{
    struct kernel_reader *reader = &files->allowance->reader;
    struct file_source *source = &file->program.source;
    struct guest_inode now;

    if (file->used_round == files->allowance->round)
        return !file->is_gone;
    if (!file->is_gone && source->image_va == 0) {
        if (inode_read(reader, source->inode.va, &now) && inode_is_same(&now, &source->inode))
            source->inode = now;
        else if (reader_is_spent(reader))
            return false;
        else
            mark_gone(files, file);
    }
    file->used_round = files->allowance->round;
    if (!file->is_gone && program_retry(&file->program, files->loader))
        file->serial = ++files->last_serial;
    return !file->is_gone;
}

struct code_file *files_by_mapping(struct files *files, uint64_t mapping_va)
{
    struct code_file *file = g_hash_table_lookup(files->by_home, &mapping_va);
    struct file_source source = {};

    if (file && is_still_there(files, file))
        return file;
    if (!inode_read_by_mapping(&files->allowance->reader, mapping_va, &source.inode))
        return nullptr;
    return add(files, mapping_va, &source);
}

struct code_file *files_by_vdso(struct files *files, uint64_t vdso_image_va)
{
    struct code_file *file = g_hash_table_lookup(files->by_home, &vdso_image_va);
    struct kernel_object image;

    if (file)
        return is_still_there(files, file) ? file : nullptr;
    if (!reader_load(&files->allowance->reader, STRUCT_VDSO, vdso_image_va, &image))
        return nullptr;

    const struct file_source source = {.inode.identity.size = object_get(&image, VDSO_SIZE),
                                       .image_va = object_get(&image, VDSO_DATA)};

    if (source.image_va < KERNEL_MAP_VA || source.inode.identity.size > MAX_VDSO_BYTES)
        return nullptr;
    file = add(files, vdso_image_va, &source);
    if (file)
        file->program.path = g_strdup("[vdso]");
    return file;
}

struct code_file *files_by_id(struct files *files, uint64_t id, bool *is_current)
{
    struct code_file *file = g_hash_table_lookup(files->by_id, &id);

    *is_current = file && is_still_there(files, file);
    return file;
}

bool files_owns_page(struct files *files, struct code_file *file,
                     const struct domprof_code_page *page)
{
    /* Every sample from before the file was first seen is drained by the end of the next round. */
    if (files->allowance->round > file->first_round + 1)
        return true;

    const uint64_t key = page->index << 40 ^ page->frame;
    uint32_t verdict = u64map_get(&file->checked_pages, key);

    if (verdict == PAGE_UNCHECKED && !reader_is_spent(&files->allowance->reader)) {
        verdict = inode_holds_page(&files->allowance->reader, &file->program.source.inode, page)
                      ? PAGE_OWNED
                      : PAGE_FOREIGN;
        *u64map_slot(&file->checked_pages, key) = verdict;
    }
    return verdict == PAGE_OWNED;
}
