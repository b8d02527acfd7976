/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/bpf-list.h"

#include <string.h>

#include "agent/linux/reader.h"

#define MAX_PROGRAMS 1024
#define NAME_BYTES   128 /* The least that a kernel has. */

struct bpf_program {
    uint64_t link_va;
    uint64_t start_va, end_va;
    char name[NAME_BYTES]; /* With a hash of the program in it. */
    bool is_settled;
};

struct bpf_list {
    struct kernel_reader reader;
    uint64_t head_va;
    bool is_wanted;
    GArray *programs; /* Ascending. */
};

struct bpf_list *bpf_list_new(const struct linux_kernel *kernel, uint64_t head_va)
{
    struct bpf_list *list = g_new0(struct bpf_list, 1);

    linux_kernel_open_reader(kernel, &list->reader);
    list->head_va = head_va;
    list->programs = g_array_new(false, false, sizeof(struct bpf_program));
    return list;
}

void bpf_list_free(struct bpf_list *list)
{
    if (!list)
        return;
    g_array_unref(list->programs);
    g_free(list);
}

/* Programs that overlap are equal. */
static int compare_places(const void *left, const void *right)
{
    const struct bpf_program *a = left;
    const struct bpf_program *b = right;

    return (a->start_va >= b->end_va) - (a->end_va <= b->start_va);
}

static const struct bpf_program *program_at(const struct bpf_list *list, uint64_t va)
{
    const struct bpf_program place = {.start_va = va, .end_va = va + 1};
    guint index;

    if (!g_array_binary_search(list->programs, &place, compare_places, &index))
        return nullptr;
    return &g_array_index(list->programs, struct bpf_program, index);
}

static GArray *read_programs(struct bpf_list *list)
{
    struct kernel_reader *reader = &list->reader;
    GArray *programs = g_array_new(false, false, sizeof(struct bpf_program));
    struct kernel_object symbol;

    reader->view.budget_bytes = (MAX_PROGRAMS + 1) * GUEST_PAGE_BYTES;
    for (uint64_t link_va = reader_value(reader, list->head_va, sizeof(link_va));
         link_va != list->head_va &&
         reader_load(reader, STRUCT_BPF_SYMBOL, link_va - reader_offset(reader, BPF_NEXT), &symbol);
         link_va = object_get(&symbol, BPF_NEXT)) {
        struct bpf_program program = {
            .link_va = link_va,
            .start_va = object_get(&symbol, BPF_START),
            .end_va = object_get(&symbol, BPF_END),
        };

        memccpy(program.name, symbol.bytes + reader_offset(reader, BPF_NAME), '\0', NAME_BYTES - 1);
        if (program.start_va >= KERNEL_MAP_VA && program.start_va < program.end_va)
            g_array_append_val(programs, program);
    }
    g_array_sort(programs, compare_places);
    return programs;
}

bool bpf_list_refresh(struct bpf_list *list)
{
    if (!list->is_wanted || !kernel_layout_has(list->reader.layout, BPF_NAME))
        return false;

    GArray *programs = read_programs(list);
    bool changed = programs->len != list->programs->len;

    for (guint i = 0; i < programs->len; i++) {
        struct bpf_program *now = &g_array_index(programs, struct bpf_program, i);
        const struct bpf_program *before = program_at(list, now->start_va);

        now->is_settled = before && before->link_va == now->link_va &&
                          before->start_va == now->start_va && before->end_va == now->end_va &&
                          g_str_equal(before->name, now->name);
        changed = changed || !now->is_settled || !before->is_settled;
    }
    g_array_unref(list->programs);
    list->programs = programs;
    return changed;
}

bool bpf_list_find_code(struct bpf_list *list, uint64_t va, struct code_name *name)
{
    if (va < KERNEL_MAP_VA)
        return false;

    const struct bpf_program *program = program_at(list, va);

    list->is_wanted = true;
    if (!program || !program->is_settled)
        return false;
    *name = (struct code_name){
        .image = "[bpf]",
        .offset = va - KERNEL_MAP_VA,
        .symbol = program->name,
        .symbol_offset = program->start_va - KERNEL_MAP_VA,
    };
    return true;
}
