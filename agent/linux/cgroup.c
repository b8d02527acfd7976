/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/cgroup.h"

#include <limits.h>
#include <string.h>

#define MAX_DEPTH 32

/* A node that was freed keeps its id until its memory is used again, but not its name. */
static bool load_node(struct kernel_reader *reader, uint64_t va, struct kernel_object *node)
{
    return reader_load(reader, STRUCT_KERNFS_NODE, va, node) &&
           object_get(node, KERNFS_REFERENCES) != 0;
}

static bool exists(struct kernel_reader *reader, const struct domprof_object *cgroup,
                   struct kernel_object *node)
{
    return load_node(reader, cgroup->va, node) && object_get(node, KERNFS_ID) == cgroup->id;
}

char *cgroup_read_path(struct kernel_reader *reader, const struct domprof_object *cgroup)
{
    g_autoptr(GString) path = g_string_new(nullptr);
    struct kernel_object node;

    reader->view.budget_bytes = (2 * MAX_DEPTH + 2) * GUEST_PAGE_BYTES;
    if (!exists(reader, cgroup, &node))
        return nullptr;
    while (object_get(&node, KERNFS_PARENT) != 0) {
        char name[NAME_MAX + 1];
        const size_t size = kernel_view_read_some(&reader->view, object_get(&node, KERNFS_NAME),
                                                  name, sizeof(name));

        if (!memchr(name, '\0', size) ||
            !load_node(reader, object_get(&node, KERNFS_PARENT), &node))
            return nullptr;
        g_string_prepend_c(g_string_prepend(path, name), '/');
    }
    return exists(reader, cgroup, &node) ? g_strdup(path->len ? path->str : "/") : nullptr;
}
