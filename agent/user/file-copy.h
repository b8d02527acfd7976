/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A sparse copy of a guest's file. It takes memory only for the pages that are fetched. */
#pragma once

#include "agent/linux/inode.h"

#define FILE_COPY_MAX_BYTES (UINT64_C(4) << 30)

/* A file in the page cache, or an image in the kernel's own memory. */
struct file_source {
    struct guest_inode inode; /* Of an image, only the size is set. */
    uint64_t image_va;        /* 0 for a file. */
};

struct file_copy {
    uint8_t *bytes; /* Zero where nothing was fetched, and for at least a byte after the end. */
    uint64_t size;

    /* Private. */
    struct kernel_reader *reader;
    struct file_source source;
    uint64_t *fetched; /* A bit for each page. */
};

typedef struct file_copy FileCopy; /* For g_autoptr(). */

/* NULL if the file is over the limit. The reader must outlive the result. */
struct file_copy *file_copy_new(struct kernel_reader *reader, const struct file_source *source);

/* Accepts NULL. */
void file_copy_free(struct file_copy *copy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileCopy, file_copy_free)

/* Fetches what the guest has of a range, and tells whether that is all of it. */
bool file_copy_fetch(struct file_copy *copy, uint64_t offset, uint64_t size);

/* Tells the same without fetching. */
bool file_copy_has(const struct file_copy *copy, uint64_t offset, uint64_t size);

/* 0 where the file has no such word, or it was not fetched. */
uint32_t file_copy_word(const struct file_copy *copy, uint64_t offset);

/* Call after fetching. If the file has changed, the copy may be a mixture. */
bool file_copy_is_current(const struct file_copy *copy);
