/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel image: the names of its code, and the addresses that lead to all else. */
#pragma once

#include "agent/linux/view.h"

enum landmark {
    LANDMARK_TEXT,
    LANDMARK_CODE_START,
    LANDMARK_CODE_END,
    LANDMARK_INIT_CODE_START,
    LANDMARK_INIT_CODE_END,
    LANDMARK_ORC_INIT,
    /* The rest need CONFIG_KALLSYMS_ALL. */
    LANDMARK_END,
    LANDMARK_NOTES_START,
    LANDMARK_NOTES_END,
    LANDMARK_BTF_START,
    LANDMARK_BTF_END,
    LANDMARK_ORC_ADDRESSES_START,
    LANDMARK_ORC_ADDRESSES_END,
    LANDMARK_ORC_ENTRIES,
    LANDMARK_ROOT_TABLE,
    LANDMARK_INIT_TASK,
    LANDMARK_MODULES,
    LANDMARK_PERCPU_SELF,
    LANDMARK_PERCPU_CURRENT,
    LANDMARK_PERCPU_HOT,
    LANDMARK_INIT_STACK,
    LANDMARK_INIT_STACK_END,
    LANDMARK_INIT_TASK_END,
    LANDMARK_INIT_USER_REGS,
    LANDMARK_PAGE_ARRAY,
    LANDMARK_DIRECT_MAP,
    LANDMARK_PID_NAMESPACE,
    LANDMARK_DENTRY_TABLE,
    LANDMARK_DENTRY_SHIFT,
    LANDMARK_BPF_SYMBOLS,
    LANDMARK_COUNT,
};

struct kernel_image {
    bool has[LANDMARK_COUNT];
    uint64_t va[LANDMARK_COUNT]; /* 0 for one that is missing. */
    struct symtab *symbols;
    uint64_t symbols_base_va; /* They count from here, so that KASLR leaves them alike. */
    char *build_id;
};

/* Fills a zeroed image, and pins the view if the kernel names its root table. */
bool kernel_image_learn(struct kernel_image *image, struct kernel_view *view, GError **error);

/* Accepts an image that was not learned, or only in part. */
void kernel_image_clear(struct kernel_image *image);

bool kernel_image_contains(const struct kernel_image *image, uint64_t va);

bool kernel_image_find_code(const struct kernel_image *image, uint64_t va, struct code_name *name);
