/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "decode/export/call-tree.h"

#include "decode/base/u64map.h"
#include "decode/report/dictionary.h"

#include <stdlib.h>
#include <string.h>

struct call_index {
    const struct recording *recording;
    enum call_detail detail;
    struct dictionary *symbols, *images, *lines;
    struct u64map names, functions, places, nodes; /* Each numbers pairs. */
    uint32_t *place_of_location;
    GArray *node_of_frame; /* Reading a batch can add frames. */
    GArray *pending;       /* Frame ids, for call_tree_add_frame(). */
};

struct call_tree *call_tree_new(const struct recording *recording, enum call_detail detail)
{
    struct call_tree *tree = g_new(struct call_tree, 1);

    tree->nodes = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct call_node)), 1);
    tree->places = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct call_place)), 1);
    tree->index = g_new(struct call_index, 1);
    *tree->index = (struct call_index){
        .recording = recording,
        .detail = detail,
        .symbols = dictionary_new(recording, &all_keys[KEY_SYM]),
        .images = dictionary_new(recording, &all_keys[KEY_DSO]),
        .lines = dictionary_new(recording, &all_keys[KEY_SRCLINE]),
        .place_of_location = g_new0(uint32_t, recording->locations->len),
        .node_of_frame = g_array_new(FALSE, TRUE, sizeof(uint32_t)),
        .pending = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
    };
    return tree;
}

static uint32_t number_of(struct u64map *map, uint32_t first, uint32_t second)
{
    uint32_t *slot = u64map_slot(map, u64map_pair(first, second));

    if (!*slot)
        *slot = map->count;
    return *slot;
}

static uint32_t place_of(struct call_tree *tree, uint32_t location_id)
{
    struct call_index *index = tree->index;
    uint32_t *place = &index->place_of_location[location_id];

    if (*place)
        return *place;

    const uint32_t name = number_of(&index->names, dictionary_value(index->symbols, location_id),
                                    dictionary_value(index->images, location_id));
    const enum mode mode = recording_location(index->recording, location_id)->mode;
    const bool is_inlined = call_inliner(index->recording, location_id);
    const uint32_t function = number_of(&index->functions, name, mode * 2 + is_inlined);
    const uint32_t line =
        index->detail == CALLS_BY_LINE ? dictionary_value(index->lines, location_id) : 0;

    *place = index->detail == CALLS_BY_ADDRESS ? tree->places->len
                                               : number_of(&index->places, function, line);
    if (*place == tree->places->len)
        g_array_append_vals(tree->places, &(struct call_place){location_id, function}, 1);
    return *place;
}

uint32_t call_tree_add_call(struct call_tree *tree, uint32_t location_id, uint32_t caller)
{
    const uint32_t place = place_of(tree, location_id);
    const uint32_t node = number_of(&tree->index->nodes, place, caller);

    if (node == tree->nodes->len)
        g_array_append_vals(tree->nodes, &(struct call_node){place, caller}, 1);
    return node;
}

uint32_t call_tree_add_frame(struct call_tree *tree, uint32_t id)
{
    const struct recording *recording = tree->index->recording;
    GArray *known = tree->index->node_of_frame;
    GArray *pending = tree->index->pending;

    if (id >= known->len)
        g_array_set_size(known, recording->frames->len);

    uint32_t *nodes = (uint32_t *)known->data;

    for (; id != ID_UNKNOWN && !nodes[id]; id = recording_frame(recording, id)->caller_id)
        g_array_append_val(pending, id);

    uint32_t node = nodes[id];

    for (; pending->len > 0; g_array_set_size(pending, pending->len - 1)) {
        id = g_array_index(pending, uint32_t, pending->len - 1);
        node = nodes[id] =
            call_tree_add_call(tree, recording_frame(recording, id)->location_id, node);
    }
    return node;
}

uint32_t call_tree_add(struct call_tree *tree, uint32_t location_id, uint32_t caller_id)
{
    return call_tree_add_call(tree, location_id, call_tree_add_frame(tree, caller_id));
}

void call_tree_prefetch(const struct call_tree *tree, uint32_t location_id, uint32_t caller)
{
    u64map_prefetch(&tree->index->nodes,
                    u64map_pair(tree->index->place_of_location[location_id], caller));
}

size_t call_tree_path(const struct call_tree *tree, uint32_t node,
                      uint32_t places[RECORDING_MAX_CALLERS + 1])
{
    size_t count = 0;

    for (; node && count <= RECORDING_MAX_CALLERS; node = call_tree_node(tree, node).caller)
        places[count++] = call_tree_node(tree, node).place;
    return count;
}

void call_tree_free(struct call_tree *tree)
{
    if (!tree)
        return;

    struct call_index *index = tree->index;

    dictionary_free(index->symbols);
    dictionary_free(index->images);
    dictionary_free(index->lines);
    u64map_clear(&index->names);
    u64map_clear(&index->functions);
    u64map_clear(&index->places);
    u64map_clear(&index->nodes);
    g_free(index->place_of_location);
    g_array_unref(index->node_of_frame);
    g_array_unref(index->pending);
    g_free(index);
    g_array_unref(tree->nodes);
    g_array_unref(tree->places);
    g_free(tree);
}

char *call_function_name(const struct recording *recording, uint32_t location_id)
{
    const struct key_value symbol = all_keys[KEY_SYM].value(recording, location_id);
    const struct key_value image = all_keys[KEY_DSO].value(recording, location_id);

    if (symbol.known && *symbol.name)
        return g_strdup(symbol.name);
    if (!image.is_path)
        return g_strdup(image.known ? image.name : KEY_UNKNOWN_TEXT);

    g_autofree char *file = g_path_get_basename(image.name);

    return g_strconcat("[", file, "]", nullptr);
}

char *call_source_file(const struct recording *recording, uint32_t location_id, uint32_t *line)
{
    const char *srcline = all_keys[KEY_SRCLINE].value(recording, location_id).name;
    const char *colon = srcline ? strrchr(srcline, ':') : nullptr;

    *line = colon ? strtoul(colon + 1, nullptr, 10) : 0;
    return colon ? g_strndup(srcline, colon - srcline) : nullptr;
}

uint32_t call_inliner(const struct recording *recording, uint32_t location_id)
{
    return recording->lines ? recording_line(recording, location_id)->inliner_id : ID_UNKNOWN;
}
