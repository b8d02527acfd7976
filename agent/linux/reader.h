/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reads the kernel's structures by their members' names. The guest changes and
 * frees them meanwhile, so every value is only a claim. A member that this
 * kernel lacks reads as 0.
 */
#pragma once

#include "agent/linux/layout.h"

#define GUEST_PAGE_SHIFT 12
#define GUEST_PAGE_BYTES (UINT64_C(1) << GUEST_PAGE_SHIFT)

struct kernel_reader {
    struct kernel_view view; /* Pinned, with a budget of its own. */
    const struct kernel_layout *layout;
};

/* A copy of one structure, made by a single read. */
struct kernel_object {
    const struct kernel_layout *layout;
    uint64_t va;
    uint32_t size;
    uint8_t bytes[4096];
};

static inline bool is_kernel_address(uint64_t va)
{
    return va >> 63;
}

/* Once it is, a failed read says nothing about the guest. */
static inline bool reader_is_spent(const struct kernel_reader *reader)
{
    return reader->view.budget_bytes == 0;
}

static inline uint32_t reader_offset(const struct kernel_reader *reader, enum member member)
{
    return reader->layout->members[member].offset;
}

bool reader_load(struct kernel_reader *reader, enum structure structure, uint64_t va,
                 struct kernel_object *object);

/* A value of at most 8 bytes; 0 if it cannot be read. */
uint64_t reader_value(struct kernel_reader *reader, uint64_t va, size_t size);

/* One member of the structure at `va`; 0 if it cannot be read. */
uint64_t reader_member(struct kernel_reader *reader, uint64_t va, enum member member);

/* A member, or one word of a member that is an array. */
uint64_t object_word(const struct kernel_object *object, enum member member, unsigned index);

static inline uint64_t object_get(const struct kernel_object *object, enum member member)
{
    return object_word(object, member, 0);
}
