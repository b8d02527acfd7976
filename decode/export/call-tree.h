/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Merges stacks whose frames read the same. A node is a place and the node that
 * called it. Nodes, places and functions count from 1, and a caller comes before its callees.
 */
#pragma once

#include "decode/report/key.h"

/* What tells two places apart. */
enum call_detail {
    CALLS_BY_FUNCTION,
    CALLS_BY_LINE,
    CALLS_BY_ADDRESS,
};

struct call_node {
    uint32_t place;
    uint32_t caller; /* 0 at the outermost. */
};

struct call_place {
    uint32_t location_id; /* The first that was met. */
    uint32_t function;
};

typedef struct call_tree {
    GArray *nodes, *places;   /* Element 0 is not used. */
    struct call_index *index; /* Private. */
} CallTree;

struct call_tree *call_tree_new(const struct recording *recording, enum call_detail detail);
/* The node of a frame of the recording, or 0 for ID_UNKNOWN. */
uint32_t call_tree_add_frame(struct call_tree *tree, uint32_t id);
/* The node of a sample's innermost frame. */
uint32_t call_tree_add(struct call_tree *tree, uint32_t location_id, uint32_t caller_id);
/* The same for a caller whose node is known; and, some calls ahead, the start of its cache miss. */
uint32_t call_tree_add_call(struct call_tree *tree, uint32_t location_id, uint32_t caller);
void call_tree_prefetch(const struct call_tree *tree, uint32_t location_id, uint32_t caller);
/* Lists a node's places, innermost first, and returns how many they are. */
size_t call_tree_path(const struct call_tree *tree, uint32_t node,
                      uint32_t places[RECORDING_MAX_CALLERS + 1]);
/* Accepts NULL. */
void call_tree_free(struct call_tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, call_tree_free)

static inline struct call_node call_tree_node(const struct call_tree *tree, uint32_t node)
{
    return g_array_index(tree->nodes, struct call_node, node);
}

static inline struct call_place call_tree_place(const struct call_tree *tree, uint32_t place)
{
    return g_array_index(tree->places, struct call_place, place);
}

/* The location's function; without one, its image's file name in brackets. g_free() it. */
char *call_function_name(const struct recording *recording, uint32_t location_id);
/* The location's source file for g_free(), and its line; or NULL and 0. */
char *call_source_file(const struct recording *recording, uint32_t location_id, uint32_t *line);
/* The location that this one's function was inlined at, or ID_UNKNOWN. */
uint32_t call_inliner(const struct recording *recording, uint32_t location_id);
