/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Looks one address up in a live address space: its red-black tree, or its maple tree. */
#pragma once

#include "agent/linux/reader.h"

enum vma_kind {
    VMA_NO_CODE, /* Nothing is mapped, or nothing that can run. */
    VMA_ANONYMOUS,
    VMA_OF_FILE,
    VMA_VDSO,
};

struct guest_vma {
    uint64_t start, end; /* All these addresses have the same answer. */
    enum vma_kind kind;
    uint64_t file_offset; /* Of `start`. */
    uint64_t va;          /* Of the vm_area_struct. */
    uint64_t file_va;     /* Of the struct file, or of the struct vdso_image. */
};

enum vma_result {
    VMA_FOUND,
    VMA_UNSURE, /* The tree was being changed, or makes no sense. */
    VMA_SPACE_ENDED,
};

enum vma_result vma_find(struct kernel_reader *reader, const struct domprof_object *space,
                         uint64_t address, struct guest_vma *vma);

/* Whether code is still mapped like that, so that what was read by way of it can be trusted. */
bool vma_confirm(struct kernel_reader *reader, const struct domprof_object *space,
                 const struct guest_vma *vma);
