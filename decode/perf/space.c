/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Each function here takes over the references to the trees that it is given. */
#include "decode/perf/space.h"

#include <glib.h>

static struct mapping *share(struct mapping *tree)
{
    if (tree)
        tree->references++;
    return tree;
}

/* Returns the list of unused nodes, with this one if that was its last reference. */
static struct mapping *drop(struct mapping *tree, struct mapping *unused)
{
    if (!tree || --tree->references > 0)
        return unused;
    tree->next_unused = unused;
    return tree;
}

static void release(struct mapping *tree)
{
    for (struct mapping *unused = drop(tree, nullptr); unused;) {
        struct mapping *node = unused;

        unused = drop(node->lower, drop(node->higher, node->next_unused));
        g_free(node);
    }
}

/* The same tree, with a root that may be changed. */
static struct mapping *own(struct mapping *tree)
{
    if (tree->references == 1)
        return tree;

    struct mapping *copy = g_memdup2(tree, sizeof(*tree));

    tree->references--;
    copy->references = 1;
    share(copy->lower);
    share(copy->higher);
    return copy;
}

/* Parts the mappings that start below `address` from the rest. */
static void split(struct mapping *tree, uint64_t address, struct mapping **below,
                  struct mapping **rest)
{
    while (tree) {
        struct mapping *node = own(tree);

        if (node->start < address) {
            *below = node;
            below = &node->higher;
            tree = node->higher;
        } else {
            *rest = node;
            rest = &node->lower;
            tree = node->lower;
        }
    }
    *below = *rest = nullptr;
}

static struct mapping *join(struct mapping *low, struct mapping *high)
{
    struct mapping *root;
    struct mapping **link = &root;

    while (low && high) {
        if (low->priority > high->priority) {
            *link = own(low);
            link = &(*link)->higher;
            low = *link;
        } else {
            *link = own(high);
            link = &(*link)->lower;
            high = *link;
        }
    }
    *link = low ? low : high;
    return root;
}

/* NULL if that maps nothing. */
static struct mapping *new_mapping(uint64_t start, uint64_t end, struct placement *placement)
{
    if (start == end || !placement)
        return nullptr;

    struct mapping *mapping = g_new(struct mapping, 1);

    *mapping = (struct mapping){.start = start,
                                .end = end,
                                .placement = placement,
                                .priority = g_random_int(),
                                .references = 1};
    return mapping;
}

void space_clear(struct space *space)
{
    release(g_steal_pointer(&space->root));
}

void space_fork(struct space *child, const struct space *parent)
{
    release(child->root);
    child->root = share(parent->root);
}

void space_map(struct space *space, uint64_t start, uint64_t size, struct placement *placement)
{
    const uint64_t end = start + MIN(size, UINT64_MAX - start);

    if (start == end)
        return;

    const struct stretch first = space_stretch(space, start);
    const struct stretch last = space_stretch(space, end - 1);
    struct mapping *head = new_mapping(first.first, start, first.placement);
    struct mapping *tail = new_mapping(end, last.last + 1, last.placement);
    struct mapping *below;
    struct mapping *covered;
    struct mapping *above;

    split(space->root, first.placement ? first.first : start, &below, &above);
    split(above, end, &covered, &above);
    release(covered);
    space->root =
        join(join(below, join(head, new_mapping(start, end, placement))), join(tail, above));
}
