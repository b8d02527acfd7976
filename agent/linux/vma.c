/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/vma.h"

#include "agent/linux/xarray.h"

#define VM_EXEC 4

#define MAX_RB_DEPTH    48
#define MAX_MAPLE_DEPTH 12

/* A pointer to a maple node has the node's type in its low byte. */
#define MAPLE_NODE_MASK   UINT64_C(0xff)
#define MAPLE_TYPE(entry) (((entry) >> 3) & 0xf)
#define MAPLE_TYPE_LEAF   1
#define MAPLE_TYPE_RANGE  2
#define MAPLE_TYPE_ARANGE 3

static const struct maple_shape {
    enum structure structure;
    enum member parent, pivots, slots;
    unsigned slot_count;
} plain_shape = {STRUCT_MAPLE_RANGE, MAPLE_RANGE_PARENT, MAPLE_RANGE_PIVOTS, MAPLE_RANGE_SLOTS,
                 MAPLE_RANGE_SLOT_COUNT},
  gap_shape = {STRUCT_MAPLE_ARANGE, MAPLE_ARANGE_PARENT, MAPLE_ARANGE_PIVOTS, MAPLE_ARANGE_SLOTS,
               MAPLE_ARANGE_SLOT_COUNT};

/* A pivot is the last address of its slot. The last slot in use may have none, or 0. */
static uint64_t narrow_to_slot(const struct kernel_object *node, const struct maple_shape *shape,
                               uint64_t address, struct guest_vma *range)
{
    unsigned slot = 0;

    for (; slot + 1 < shape->slot_count; slot++) {
        const uint64_t pivot = object_word(node, shape->pivots, slot);

        if (pivot == 0 && slot > 0)
            break;
        if (pivot >= address) {
            if (pivot < range->end)
                range->end = pivot + 1;
            break;
        }
        range->start = MAX(range->start, pivot + 1);
    }
    return object_word(node, shape->slots, slot);
}

/* Both descents end with `area` loaded and range->va set, or with the gap in `range`. */
static bool descend_maple(struct kernel_reader *reader, uint64_t entry, uint64_t address,
                          struct guest_vma *range, struct kernel_object *area)
{
    if (!xarray_is_node(entry))
        return false;
    for (int depth = 0; depth < MAX_MAPLE_DEPTH; depth++) {
        const uint64_t type = MAPLE_TYPE(entry);
        const struct maple_shape *shape = type == MAPLE_TYPE_ARANGE ? &gap_shape : &plain_shape;
        struct kernel_object node;

        /* A node that has left the tree is its own parent. */
        if ((type != MAPLE_TYPE_LEAF && type != MAPLE_TYPE_RANGE && type != MAPLE_TYPE_ARANGE) ||
            !reader_load(reader, shape->structure, entry & ~MAPLE_NODE_MASK, &node) ||
            (object_get(&node, shape->parent) & ~MAPLE_NODE_MASK) == node.va)
            return false;
        entry = narrow_to_slot(&node, shape, address, range);
        if (type == MAPLE_TYPE_LEAF) {
            range->va = entry;
            return entry == 0 || reader_load(reader, STRUCT_VMA, entry, area);
        }
    }
    return false;
}

static bool descend_rb(struct kernel_reader *reader, uint64_t node_va, uint64_t address,
                       struct guest_vma *range, struct kernel_object *area)
{
    for (int depth = 0; node_va != 0; depth++) {
        if (depth == MAX_RB_DEPTH ||
            !reader_load(reader, STRUCT_VMA, node_va - reader_offset(reader, VMA_RB_NODE), area))
            return false;

        const uint64_t start = object_get(area, VMA_START);
        const uint64_t end = object_get(area, VMA_END);

        if (start >= end || start < range->start || end > range->end)
            return false;
        if (address < start) {
            range->end = start;
            node_va = object_get(area, VMA_RB_LEFT);
        } else if (address >= end) {
            range->start = end;
            node_va = object_get(area, VMA_RB_RIGHT);
        } else {
            range->va = area->va;
            break;
        }
    }
    return true;
}

static bool describe(const struct kernel_object *mm, const struct kernel_object *area,
                     struct guest_vma *vma)
{
    *vma = (struct guest_vma){
        .start = object_get(area, VMA_START),
        .end = object_get(area, VMA_END),
        .va = area->va,
        .file_va = object_get(area, VMA_FILE),
    };
    if (!(object_get(area, VMA_FLAGS) & VM_EXEC)) {
        vma->kind = VMA_NO_CODE;
    } else if (vma->file_va != 0) {
        vma->kind = VMA_OF_FILE;
        vma->file_offset = object_get(area, VMA_PAGE_OFFSET) << GUEST_PAGE_SHIFT;
    } else if (vma->start == object_get(mm, MM_VDSO)) {
        vma->kind = VMA_VDSO;
        vma->file_va = object_get(mm, MM_VDSO_IMAGE);
    } else {
        vma->kind = VMA_ANONYMOUS;
    }
    return object_get(area, VMA_MM) == mm->va;
}

/* The mappings are taken down only after the last user has gone. */
static bool load_live_space(struct kernel_reader *reader, const struct domprof_object *space,
                            struct kernel_object *mm)
{
    return reader_load(reader, STRUCT_MM, space->va, mm) && object_get(mm, MM_ID) == space->id &&
           object_get(mm, MM_USERS) != 0;
}

enum vma_result vma_find(struct kernel_reader *reader, const struct domprof_object *space,
                         uint64_t address, struct guest_vma *vma)
{
    struct kernel_object mm;
    struct kernel_object area;

    if (!load_live_space(reader, space, &mm))
        return reader_is_spent(reader) ? VMA_UNSURE : VMA_SPACE_ENDED;

    *vma = (struct guest_vma){.end = UINT64_MAX, .kind = VMA_NO_CODE};

    const bool descended =
        kernel_layout_has(reader->layout, MM_MAPLE_ROOT)
            ? descend_maple(reader, object_get(&mm, MM_MAPLE_ROOT), address, vma, &area)
            : descend_rb(reader, object_get(&mm, MM_RB_ROOT), address, vma, &area);

    if (!descended || (vma->va != 0 && !describe(&mm, &area, vma)) || address < vma->start ||
        address >= vma->end)
        return VMA_UNSURE;
    /* A space that began to end during the descent looks empty. */
    return vma->kind != VMA_NO_CODE || load_live_space(reader, space, &mm) ? VMA_FOUND : VMA_UNSURE;
}

bool vma_confirm(struct kernel_reader *reader, const struct domprof_object *space,
                 const struct guest_vma *vma)
{
    struct kernel_object mm;
    struct kernel_object area;
    struct guest_vma now;

    return reader_load(reader, STRUCT_VMA, vma->va, &area) && load_live_space(reader, space, &mm) &&
           describe(&mm, &area, &now) && now.start == vma->start && now.end == vma->end &&
           now.kind == vma->kind && now.file_va == vma->file_va &&
           now.file_offset == vma->file_offset;
}
