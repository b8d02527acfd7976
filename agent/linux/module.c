/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/linux/module.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "agent/linux/aliases.h"

#define MAX_EXTENT       4096
#define MAX_SYMBOLS      (1U << 18)
#define MAX_STRINGS_SIZE ((size_t)16 << 20)

#define MODULE_STATE_UNFORMED 3

struct layout_builder {
    const struct btf *types;
    uint32_t module_id;
    uint32_t extent;
};

static bool locate(struct layout_builder *builder, const char *path, uint32_t size,
                   uint32_t *offset)
{
    if (!kernel_types_offset(builder->types, builder->module_id, path, size, offset) ||
        *offset + size > MAX_EXTENT)
        return false;
    builder->extent = MAX(builder->extent, *offset + size);
    return true;
}

/* The init text is left out: it is freed, and reused, while the module stays. */
static bool locate_text(struct layout_builder *builder, struct module_layout *layout)
{
    return (locate(builder, "mem.base", sizeof(uint64_t), &layout->text_va) &&
            locate(builder, "mem.size", sizeof(uint32_t), &layout->text_size)) ||
           (locate(builder, "core_layout.base", sizeof(uint64_t), &layout->text_va) &&
            locate(builder, "core_layout.text_size", sizeof(uint32_t), &layout->text_size));
}

bool module_layout_learn(struct module_layout *layout, const struct btf *types)
{
    struct layout_builder builder = {types, kernel_types_struct(types, "module"), 0};
    const bool found =
        locate(&builder, "state", sizeof(uint32_t), &layout->state) &&
        locate(&builder, "list.next", sizeof(uint64_t), &layout->next) &&
        locate(&builder, "list.prev", sizeof(uint64_t), &layout->previous) &&
        locate(&builder, "name", MODULE_NAME_SIZE, &layout->name) &&
        locate_text(&builder, layout) &&
        locate(&builder, "core_kallsyms.symtab", sizeof(uint64_t), &layout->symbols_va) &&
        locate(&builder, "core_kallsyms.num_symtab", sizeof(uint32_t), &layout->symbol_count) &&
        locate(&builder, "core_kallsyms.strtab", sizeof(uint64_t), &layout->strings_va);

    layout->has_orc =
        locate(&builder, "arch.num_orcs", sizeof(uint32_t), &layout->orc_count) &&
        locate(&builder, "arch.orc_unwind_ip", sizeof(uint64_t), &layout->orc_addresses_va) &&
        locate(&builder, "arch.orc_unwind", sizeof(uint64_t), &layout->orc_entries_va);
    layout->has_sysfs = locate(&builder, "mkobj.kobj.sd", sizeof(uint64_t), &layout->sysfs_node) &&
                        kernel_types_offset(types, kernel_types_struct(types, "kernfs_node"), "id",
                                            sizeof(uint64_t), &layout->sysfs_node_id);
    layout->extent = builder.extent;
    return found;
}

bool module_read(struct kernel_view *view, const struct module_layout *layout, uint64_t link_va,
                 struct module_record *record)
{
    uint8_t bytes[MAX_EXTENT];
    uint32_t state;

    /* A list_head starts with `next`. */
    if (!kernel_view_read(view, link_va - layout->next, bytes, layout->extent))
        return false;

    *record = (struct module_record){.link_va = link_va};
    memcpy(&state, bytes + layout->state, sizeof(state));
    memcpy(&record->next_va, bytes + layout->next, sizeof(record->next_va));
    memcpy(&record->previous_va, bytes + layout->previous, sizeof(record->previous_va));
    memcpy(record->name, bytes + layout->name, MODULE_NAME_SIZE);
    memcpy(&record->text_va, bytes + layout->text_va, sizeof(record->text_va));
    memcpy(&record->text_size, bytes + layout->text_size, sizeof(record->text_size));
    memcpy(&record->symbols_va, bytes + layout->symbols_va, sizeof(record->symbols_va));
    memcpy(&record->symbol_count, bytes + layout->symbol_count, sizeof(record->symbol_count));
    memcpy(&record->strings_va, bytes + layout->strings_va, sizeof(record->strings_va));
    if (layout->has_orc) {
        memcpy(&record->orc_count, bytes + layout->orc_count, sizeof(record->orc_count));
        memcpy(&record->orc_addresses_va, bytes + layout->orc_addresses_va, sizeof(uint64_t));
        memcpy(&record->orc_entries_va, bytes + layout->orc_entries_va, sizeof(uint64_t));
    }
    if (layout->has_sysfs)
        memcpy(&record->sysfs_node_va, bytes + layout->sysfs_node, sizeof(record->sysfs_node_va));
    record->formed = state < MODULE_STATE_UNFORMED && record->text_va >= KERNEL_MAP_VA &&
                     record->text_size > 0 && record->text_size <= UINT64_MAX - record->text_va;
    return true;
}

bool module_alike(const struct module_record *a, const struct module_record *b)
{
    return a->link_va == b->link_va && a->formed == b->formed && g_str_equal(a->name, b->name) &&
           a->text_va == b->text_va && a->text_size == b->text_size &&
           a->symbols_va == b->symbols_va && a->symbol_count == b->symbol_count &&
           a->strings_va == b->strings_va && a->orc_count == b->orc_count &&
           a->sysfs_node_va == b->sysfs_node_va;
}

/* The inode number of its folder in /sys/module: those are handed out in turn. */
uint64_t module_read_serial(struct kernel_view *view, const struct module_layout *layout,
                            const struct module_record *record)
{
    uint64_t id;

    if (record->sysfs_node_va == 0 ||
        !kernel_view_read(view, record->sysfs_node_va + layout->sysfs_node_id, &id, sizeof(id)))
        return 0;
    return id;
}

static int compare_values(const void *left, const void *right)
{
    const Elf64_Sym *a = left;
    const Elf64_Sym *b = right;

    return (a->st_value > b->st_value) - (a->st_value < b->st_value);
}

/* Moves the symbols of the module's code to the front, ascending, and counts them. */
static size_t keep_code(Elf64_Sym *symbols, const struct module_record *record)
{
    size_t count = 0;

    for (uint32_t i = 0; i < record->symbol_count; i++) {
        if (symbols[i].st_value - record->text_va < record->text_size &&
            symbols[i].st_shndx != SHN_UNDEF && symbols[i].st_name != 0 &&
            ELF64_ST_TYPE(symbols[i].st_info) != STT_SECTION)
            symbols[count++] = symbols[i];
    }
    qsort(symbols, count, sizeof(*symbols), compare_values);
    return count;
}

static char type_letter(const Elf64_Sym *symbol)
{
    if (ELF64_ST_BIND(symbol->st_info) == STB_WEAK)
        return 'W';
    return ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL ? 'T' : 't';
}

struct symtab *module_read_symbols(struct kernel_view *view, const struct module_record *record,
                                   size_t limit_bytes)
{
    if (record->symbol_count > MAX_SYMBOLS)
        return nullptr;

    g_autofree Elf64_Sym *symbols =
        kernel_view_copy(view, record->symbols_va, record->symbol_count * sizeof(Elf64_Sym));
    const size_t count = symbols ? keep_code(symbols, record) : 0;
    size_t strings_size = 0;

    /* The size of the strings is not kept, so this may read past them, up to a hole. */
    for (size_t i = 0; i < count; i++)
        strings_size = MAX(strings_size, (size_t)symbols[i].st_name + KALLSYMS_MAX_NAME + 1);
    if (count == 0 || strings_size > MAX_STRINGS_SIZE)
        return nullptr;

    g_autofree char *strings = g_malloc(strings_size);
    struct alias_picker picker = {.symtab = symtab_new()};

    strings_size = kernel_view_read_some(view, record->strings_va, strings, strings_size);
    for (size_t i = 0; i < count; i++) {
        const size_t start = MIN(symbols[i].st_name, strings_size);
        const size_t room = MIN(strings_size - start, KALLSYMS_MAX_NAME + 1);
        const struct kallsyms_symbol symbol = {
            .va = symbols[i].st_value,
            .type = type_letter(&symbols[i]),
            .name = strings + start,
            .name_length = strnlen(strings + start, room),
        };

        if (symbol.name_length == room || symtab_bytes(picker.symtab) > limit_bytes) {
            symtab_free(picker.symtab);
            return nullptr;
        }
        if (symbol.name_length > 0)
            alias_picker_offer(&picker, &symbol, symbols[i].st_size);
    }
    alias_picker_finish(&picker);
    return picker.symtab;
}
