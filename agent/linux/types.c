/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/types.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <limits.h>

/* Anonymous members can form cycles, and trees that take for ever to walk. */
#define MAX_NESTING         16
#define MAX_VISITED_MEMBERS 65536
#define MAX_OFFSET          ((uint64_t)1 << 20)

struct place {
    uint32_t type_id;
    uint64_t offset_bits;
};

struct btf *kernel_types_parse(const void *bytes, size_t size)
{
    static GMutex print_lock;

    g_mutex_lock(&print_lock);
    libbpf_set_print(nullptr);
    g_mutex_unlock(&print_lock);
    return btf__new(bytes, size);
}

void kernel_types_free(struct btf *types)
{
    btf__free(types);
}

uint32_t kernel_types_struct(const struct btf *types, const char *name)
{
    const int id = btf__find_by_name_kind(types, name, BTF_KIND_STRUCT);

    return MAX(id, 0);
}

/* The type behind typedefs and qualifiers, or NULL. */
static const struct btf_type *resolve(const struct btf *types, uint32_t type_id)
{
    const int id = btf__resolve_type(types, type_id);

    return id > 0 ? btf__type_by_id(types, id) : nullptr;
}

/* Moves `place` to its member of that name, looking inside anonymous members too. */
static bool enter_member(const struct btf *types, struct place *place, const char *name)
{
    struct level {
        const struct btf_type *type;
        uint64_t offset_bits;
        uint32_t next;
    } levels[MAX_NESTING] = {{resolve(types, place->type_id), place->offset_bits, 0}};
    int depth = 0;

    if (levels[0].type && btf_is_array(levels[0].type))
        levels[0].type = resolve(types, btf_array(levels[0].type)->type);

    for (int visited = 0; depth >= 0 && visited < MAX_VISITED_MEMBERS; visited++) {
        struct level *level = &levels[depth];

        if (!level->type || !btf_is_composite(level->type) ||
            level->next == btf_vlen(level->type)) {
            depth--;
            continue;
        }

        const uint32_t index = level->next++;
        const struct btf_member *member = btf_members(level->type) + index;
        const char *member_name = btf__name_by_offset(types, member->name_off);
        const uint64_t offset_bits = level->offset_bits + btf_member_bit_offset(level->type, index);

        if (member_name && g_str_equal(member_name, name)) {
            *place = (struct place){member->type, offset_bits};
            return btf_member_bitfield_size(level->type, index) == 0;
        }
        if (member->name_off == 0 && depth + 1 < MAX_NESTING)
            levels[++depth] = (struct level){resolve(types, member->type), offset_bits, 0};
    }
    return false;
}

bool kernel_types_offset(const struct btf *types, uint32_t struct_id, const char *path,
                         uint32_t size, uint32_t *offset)
{
    g_auto(GStrv) names = g_strsplit(path, ".", -1);
    struct place place = {.type_id = struct_id};

    for (char **name = names; *name; name++) {
        if (!enter_member(types, &place, *name))
            return false;
    }
    if (place.offset_bits % CHAR_BIT != 0 || place.offset_bits / CHAR_BIT > MAX_OFFSET ||
        btf__resolve_size(types, place.type_id) != size)
        return false;
    *offset = place.offset_bits / CHAR_BIT;
    return true;
}

uint32_t kernel_types_size(const struct btf *types, uint32_t type_id)
{
    const int64_t size = btf__resolve_size(types, type_id);

    return size > 0 && (uint64_t)size <= MAX_OFFSET ? size : 0;
}

bool kernel_types_enumerator(const struct btf *types, const char *enum_name, const char *name,
                             uint32_t *value)
{
    const int id = btf__find_by_name_kind(types, enum_name, BTF_KIND_ENUM);
    const struct btf_type *type = id > 0 ? btf__type_by_id(types, id) : nullptr;

    for (unsigned i = 0; type && i < btf_vlen(type); i++) {
        if (g_strcmp0(btf__name_by_offset(types, btf_enum(type)[i].name_off), name) == 0) {
            *value = btf_enum(type)[i].val;
            return true;
        }
    }
    return false;
}
