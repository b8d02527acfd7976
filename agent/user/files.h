/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files that one guest runs code from, known by identity and never by path. */
#pragma once

#include "agent/user/program.h"
#include "decode/base/u64map.h"

struct code_file {
    uint64_t id;     /* Never used again, so that it may outlive the file. */
    uint64_t serial; /* Changes when the file's names may. */
    struct program program;

    /* Private. */
    uint64_t home_va; /* Its address_space, or its struct vdso_image. */
    uint64_t first_round;
    uint64_t used_round;
    bool is_gone;
    struct u64map checked_pages;
};

struct files;

/* The loader must outlive the result. */
struct files *files_new(const struct program_loader *loader);

/* Accepts NULL. */
void files_free(struct files *files);

/* Drops files that are not in use. Only this ends the life of a struct code_file. */
void files_sweep(struct files *files);

/* Calls program_forget_rules() for each. */
void files_forget_rules(struct files *files);

/* The file that has this address_space now, or NULL. A new one has no path yet. */
struct code_file *files_by_mapping(struct files *files, uint64_t mapping_va);

struct code_file *files_by_vdso(struct files *files, uint64_t vdso_image_va);

/* NULL if it was dropped. It may be gone from the guest, and then is not current. */
struct code_file *files_by_id(struct files *files, uint64_t id, bool *is_current);

/* Whether a sampled page was of this file, and not of one that had its memory before. */
bool files_owns_page(struct files *files, struct code_file *file,
                     const struct domprof_code_page *page);
