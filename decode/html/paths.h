/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A label is a name as the page shows it, and a path is a list of labels. Equal names get
 * equal numbers, whichever recording they are from. Both count from 1.
 */
#pragma once

#include "decode/base/u64map.h"
#include "decode/recording/model.h"

#include <glib.h>

#define PATH_ROOT 0U /* The empty path. */

/* The page knows these letters. */
enum label_role {
    LABEL_OWNER = 'o', /* A domain, task, CPU or class of samples. */
    LABEL_CODE = 'c',
    LABEL_REST = 'r', /* Samples of which only the mode is kept. */
};

struct labels {
    GPtrArray *lines; /* The role, the mode's digit, the name, a tab and the detail. */
    GHashTable *numbers;
};

void labels_init(struct labels *labels);
/* Both texts must be printable. The mode may be MODE_COUNT. */
uint32_t labels_add(struct labels *labels, enum label_role role, enum mode mode, const char *name,
                    const char *detail);
void labels_clear(struct labels *labels);

static inline const char *labels_line(const struct labels *labels, uint32_t label)
{
    return labels->lines->pdata[label - 1];
}

static inline enum mode labels_mode(const struct labels *labels, uint32_t label)
{
    return labels_line(labels, label)[1] - '0';
}

/* The label of role LABEL_REST. */
static inline uint32_t labels_rest(enum mode mode)
{
    return mode + 1;
}

struct path_end {
    uint32_t parent; /* A lower number. */
    uint32_t label;
};

struct paths {
    GArray *ends; /* struct path_end, by path */

    /* Most frames have one callee, which then needs no place in the map. */
    GArray *first_children;
    struct u64map other_children;
};

void paths_init(struct paths *paths);
uint32_t paths_extend(struct paths *paths, uint32_t parent, uint32_t label);
/* Accepts a zeroed one. */
void paths_clear(struct paths *paths);

static inline struct path_end paths_end(const struct paths *paths, uint32_t path)
{
    return g_array_index(paths->ends, struct path_end, path);
}

/* An element of an array of uint32_t that is filled with zeroes as it grows. */
static inline uint32_t *growing_slot(GArray *array, uint32_t index)
{
    if (index >= array->len)
        g_array_set_size(array, index + 1);
    return &g_array_index(array, uint32_t, index);
}

static inline GArray *growing_array_new(void)
{
    return g_array_new(FALSE, TRUE, sizeof(uint32_t));
}
