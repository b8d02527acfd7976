/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The user code of one Linux guest: which file and function an address is in. All
 * comes from the guest's memory, or from files in dom0 with the same build-id.
 * Nothing that is learned from one guest is ever used for another.
 */
#pragma once

#include "agent/linux/kernel.h"
#include "decode/unwind/cfi.h"

/* A task at the moment of a sample. It may have exited since. */
struct user_task {
    uint32_t pid; /* In the guest's first namespace. */
    uint64_t start_ns;
    struct domprof_object space;
};

struct user_code {
    /*
     * Equal only for the same byte of the same file (or JIT symbol) in one guest, so it can key a
     * cache. It is never 0, and changes when parts of a file are read anew.
     */
    uint64_t key;
    uint64_t file_offset;  /* The address itself, for "[jit]" and "[anon]" code. */
    struct cfi_table *cfi; /* By file offset; NULL if there is none, or it was not asked for. */
    bool is_32_bit;

    /* Private, and borrowed like `cfi`. */
    struct program *program;
    const char *jit_symbol;
    uint64_t jit_start;
};

struct programs;

/* Both are borrowed; `symfs` may be NULL. Uses the kernel from the caller's thread only. */
struct programs *programs_new(struct linux_kernel *kernel, const char *symfs, bool with_cfi);

/* Accepts NULL. */
void programs_free(struct programs *programs);

/* Call before each pass over the rings. Ends what was borrowed; anything may have changed. */
void programs_begin_round(struct programs *programs);

/* From 1. While it stays, so does what an address of a space is found to be. */
uint64_t programs_version(const struct programs *programs);

/* For a sampled address, with the page that the sampler found it in (which may be zeroed). */
bool programs_find_leaf(struct programs *programs, const struct user_task *task, uint64_t ip,
                        const struct domprof_code_page *page, struct user_code *code);

/* As that, but it only remembers, and so takes next to no time. */
bool programs_recall_leaf(struct programs *programs, const struct user_task *task, uint64_t ip,
                          const struct domprof_code_page *page, struct user_code *code);

/* For any other address of that task, such as a caller's. Fails if no code is known there. */
bool programs_find(struct programs *programs, const struct user_task *task, uint64_t ip,
                   struct user_code *code);

/* By the file's frames, or else by frame pointers. Fails if too many are kept for this round. */
bool programs_find_rule(struct programs *programs, const struct user_code *code,
                        struct unwind_rule *rule);

/* Whether symbols or frames were ever left unread for want of memory. */
bool programs_lack_memory(const struct programs *programs);

/* Slower: for a key that is new. The symbol is demangled. Borrowed until the next call. */
void programs_name(struct programs *programs, const struct user_code *code, struct code_name *name);
