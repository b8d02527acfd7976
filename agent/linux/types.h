/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The layouts of the kernel's structures, from the BTF in its image. */
#pragma once

#include "agent/linux/view.h"

#define KERNEL_TYPES_MAX_SIZE ((size_t)32 << 20)

struct btf;

/* NULL if the bytes are not BTF. */
struct btf *kernel_types_parse(const void *bytes, size_t size);

/* Accepts NULL. */
void kernel_types_free(struct btf *types);

/* The id of `struct name`, or 0. */
uint32_t kernel_types_struct(const struct btf *types, const char *name);

/*
 * The offset in bytes of a member such as "mkobj.kobj.sd". An array on the way
 * stands for its first element. Fails unless the member has that size.
 */
bool kernel_types_offset(const struct btf *types, uint32_t struct_id, const char *path,
                         uint32_t size, uint32_t *offset);

/* In bytes; 0 if there is no such type. */
uint32_t kernel_types_size(const struct btf *types, uint32_t type_id);

bool kernel_types_enumerator(const struct btf *types, const char *enum_name, const char *name,
                             uint32_t *value);
