/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Follows the kernel's list of compiled BPF programs and trampolines. As with modules,
 * only one that two refreshes in a row have seen is named. The list is left alone until
 * an address has been asked for.
 */
#pragma once

#include "agent/linux/kernel.h"

struct bpf_list;

/* The kernel must outlive the result. */
struct bpf_list *bpf_list_new(const struct linux_kernel *kernel, uint64_t head_va);

/* Accepts NULL. */
void bpf_list_free(struct bpf_list *list);

/* As linux_kernel_refresh_modules() and linux_kernel_find_code(). */
bool bpf_list_refresh(struct bpf_list *list);
bool bpf_list_find_code(struct bpf_list *list, uint64_t va, struct code_name *name);
