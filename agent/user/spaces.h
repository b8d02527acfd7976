/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One guest's address spaces, each with those of its mappings that samples have asked about. */
#pragma once

#include "agent/linux/vma.h"
#include "agent/user/jit.h"

struct mapping {
    uint64_t start, end;
    uint64_t file_offset; /* Of `start`. */
    uint64_t file_id;     /* 0 if there is no file. */
    uint64_t checked_round;
    bool is_code;
};

struct space {
    struct domprof_object object;
    bool has_ended;
    struct jit_map jit;
    uint64_t used_round;
    uint32_t look_ups; /* In that round. */
    GArray *mappings;  /* Ascending, and not overlapping. */
    uint32_t capacity; /* The most that it has held. */
};

struct spaces;

/* The allowance must outlive the result. */
struct spaces *spaces_new(struct allowance *allowance);

/* Accepts NULL. */
void spaces_free(struct spaces *spaces);

/* Drops spaces that are not in use. Only this ends the life of a struct space. */
void spaces_sweep(struct spaces *spaces);

/* Reads nothing. NULL if the task had no space, or there are too many. */
struct space *spaces_get(struct spaces *spaces, const struct domprof_object *object);

/* Borrowed until the next insertion; or NULL. */
struct mapping *space_find(const struct space *space, uint64_t address);

/* Replaces every mapping that it overlaps. */
void spaces_insert(struct spaces *spaces, struct space *space, const struct mapping *mapping);
