/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds the symbols of what was mapped when perf ran. That may have been long
 * ago and elsewhere, so a file is used only if something shows it to be the same.
 */
#pragma once

#include "decode/perf/header.h"
#include "decode/perf/import.h"
#include "decode/symbols/symtab.h"

enum origin_kind {
    ORIGIN_NONE, /* Nothing has its symbols. */
    ORIGIN_FILE,
    ORIGIN_VDSO,
    ORIGIN_JIT,
    ORIGIN_KERNEL,
    ORIGIN_MODULE,
    ORIGIN_KSYMBOL,
};

/* What perf recorded of an image. */
struct origin {
    enum origin_kind kind;
    const char *name;
    const char *build_id;             /* Or NULL. */
    uint64_t inode, inode_generation; /* Of a file, or 0. */
    uint64_t start, size;             /* Of the mapping, for all kinds in the kernel. */
    const char *symbol;               /* A ksymbol's name, or the kernel's symbol at... */
    uint64_t symbol_address;          /* ...this address. */
};

struct names {
    const struct symtab *symtab; /* NULL if there are none. It lives as long as the naming. */
    uint64_t bias;               /* An offset in the image, plus this, is an address there. */
    const char *build_id;        /* As recorded, else that of the file that was used. */
};

struct naming;

/* Fails if a file or folder that the options name cannot be used. */
struct naming *naming_new(const struct perf_header *header, const struct import_options *options,
                          GError **error);
/* Accepts NULL. */
void naming_free(struct naming *naming);

/* Tells of the kernel's mapping, which says whether the symbols of modules can be trusted. */
void naming_set_kernel(struct naming *naming, const struct origin *kernel);

/* Warns if the image stays without names. */
struct names naming_load(struct naming *naming, const struct origin *origin);
