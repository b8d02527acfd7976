/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/html/paths.h"

#include "decode/base/names.h"

void labels_init(struct labels *labels)
{
    labels->lines = g_ptr_array_new_with_free_func(g_free);
    labels->numbers = g_hash_table_new(name_hash, g_str_equal);
    for (enum mode mode = 0; mode <= MODE_COUNT; mode++)
        labels_add(labels, LABEL_REST, mode, "[rare]", "");
}

uint32_t labels_add(struct labels *labels, enum label_role role, enum mode mode, const char *name,
                    const char *detail)
{
    const char head[] = {(char)role, (char)('0' + mode), '\0'};
    g_autofree char *line = g_strconcat(head, name, "\t", detail, nullptr);
    const uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(labels->numbers, line));

    if (known)
        return known;
    g_ptr_array_add(labels->lines, line);
    g_hash_table_insert(labels->numbers, g_steal_pointer(&line),
                        GUINT_TO_POINTER(labels->lines->len));
    return labels->lines->len;
}

void labels_clear(struct labels *labels)
{
    g_hash_table_unref(labels->numbers);
    g_ptr_array_unref(labels->lines);
}

void paths_init(struct paths *paths)
{
    *paths = (struct paths){.ends = g_array_new(FALSE, TRUE, sizeof(struct path_end)),
                            .first_children = growing_array_new()};
    g_array_set_size(paths->ends, 1);
}

uint32_t paths_extend(struct paths *paths, uint32_t parent, uint32_t label)
{
    uint32_t *slot = growing_slot(paths->first_children, parent);

    if (*slot && paths_end(paths, *slot).label != label)
        slot = u64map_slot(&paths->other_children, u64map_pair(parent, label));
    if (!*slot) {
        *slot = paths->ends->len;
        g_array_append_vals(paths->ends, &(struct path_end){parent, label}, 1);
    }
    return *slot;
}

void paths_clear(struct paths *paths)
{
    g_clear_pointer(&paths->ends, g_array_unref);
    g_clear_pointer(&paths->first_children, g_array_unref);
    u64map_clear(&paths->other_children);
}
