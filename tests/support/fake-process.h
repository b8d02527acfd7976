/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Files and processes for a made-up guest that was made with_processes. Its mappings are in
 * maple trees from FAKE_KALLSYMS_6_12 on, and in red-black trees before.
 */
#pragma once

#include "tests/support/fake-linux.h"
#include "tests/support/fake-objects.h"

#define FAKE_PAGE_BYTES UINT64_C(4096)

/* A made-up program, by page. Its function number N is called NAME_N, and has a gap after it. */
#define FAKE_ELF_CODE_PAGE      1
#define FAKE_ELF_CODE_PAGES     4
#define FAKE_ELF_SYMBOLS_PAGE   5 /* And the next. */
#define FAKE_ELF_STRINGS_PAGE   7 /* And the next. */
#define FAKE_ELF_SECTIONS_PAGE  9
#define FAKE_ELF_PAGES          10
#define FAKE_ELF_FUNCTIONS      256
#define FAKE_ELF_FUNCTION_BYTES 48
#define FAKE_ELF_FUNCTION(n)    (FAKE_ELF_CODE_PAGE * FAKE_PAGE_BYTES + UINT64_C(64) * (n))

/* Its build-id is the first four bytes of `name`. */
GBytes *fake_elf_write(const char *name, bool is_32_bit);

/* Zeroed kernel memory, aligned to 256 bytes. */
void *fake_alloc(struct fake_linux *guest, size_t size);
uint64_t fake_va(const struct fake_linux *guest, const void *object);

/* A new filesystem, mounted on a directory of `parent` unless that is NULL. */
struct fake_mount *fake_mount(struct fake_linux *guest, struct fake_mount *parent,
                              struct fake_dentry *point);
struct fake_dentry *fake_root(const struct fake_linux *guest, const struct fake_mount *mount);
struct fake_dentry *fake_entry(struct fake_linux *guest, struct fake_dentry *directory,
                               const char *name);

/* A file with all its pages cached. */
struct fake_inode *fake_create(struct fake_linux *guest, struct fake_dentry *entry, GBytes *bytes);

/* Gives it new pages, in folios of that many: a power of two up to 64. */
void fake_fill(struct fake_linux *guest, struct fake_inode *inode, GBytes *bytes,
               unsigned folio_pages);

/* The page cache's entry, and the struct page in it. */
uint64_t *fake_slot(const struct fake_linux *guest, const struct fake_inode *inode, uint64_t index);
struct fake_page *fake_folio(const struct fake_linux *guest, const struct fake_inode *inode,
                             uint64_t index);

/* What the sampler reports for an address at that offset in the file. */
struct domprof_code_page fake_code_page(const struct fake_linux *guest,
                                        const struct fake_inode *inode, uint64_t file_offset);

#define FAKE_MAX_VMAS 32

struct fake_process {
    uint32_t pid; /* Below 64. */
    struct domprof_object space;
    struct fake_mm *mm;
    struct fake_pid *numbers;
    struct fake_path *root;
    unsigned vma_count;
    struct fake_vma *vmas[FAKE_MAX_VMAS];
};

struct fake_process *fake_spawn(struct fake_linux *guest, const struct fake_mount *root);

/* Maps code above all that is mapped. Without `entry` it is anonymous. */
struct fake_vma *fake_map(struct fake_linux *guest, struct fake_process *process, uint64_t start,
                          uint64_t pages, const struct fake_mount *mount,
                          const struct fake_dentry *entry, uint64_t first_page);
