/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One loaded module: its struct module, and the symbols that it leads to. */
#pragma once

#include "agent/linux/types.h"

#define MODULE_NAME_SIZE 56

/* Offsets in a struct module, unless noted. */
struct module_layout {
    uint32_t extent; /* Of the members below. */
    uint32_t state;
    uint32_t next;
    uint32_t previous;
    uint32_t name;
    uint32_t text_va;
    uint32_t text_size;
    uint32_t symbols_va;
    uint32_t symbol_count;
    uint32_t strings_va;
    bool has_orc;
    uint32_t orc_count;
    uint32_t orc_addresses_va;
    uint32_t orc_entries_va;
    bool has_sysfs;
    uint32_t sysfs_node;
    uint32_t sysfs_node_id; /* In a struct kernfs_node. */
};

struct module_record {
    uint64_t link_va; /* Of its list_head, as are the next two. */
    uint64_t next_va;
    uint64_t previous_va;
    bool formed; /* If not, it has no code yet or any more, and the rest means nothing. */
    char name[MODULE_NAME_SIZE + 1];
    uint64_t text_va;
    uint32_t text_size;
    uint64_t symbols_va;
    uint32_t symbol_count;
    uint64_t strings_va;
    uint32_t orc_count; /* 0 if it has no ORC table. */
    uint64_t orc_addresses_va;
    uint64_t orc_entries_va;
    uint64_t sysfs_node_va;
};

bool module_layout_learn(struct module_layout *layout, const struct btf *types);

bool module_read(struct kernel_view *view, const struct module_layout *layout, uint64_t link_va,
                 struct module_record *record);

/* Alike in all but their neighbours. A module that was loaded again can be, too. */
bool module_alike(const struct module_record *a, const struct module_record *b);

/* A number that differs each time a module is loaded; 0 if there is none. */
uint64_t module_read_serial(struct kernel_view *view, const struct module_layout *layout,
                            const struct module_record *record);

/* NULL if they cannot be read, or need more memory than `limit_bytes`. */
struct symtab *module_read_symbols(struct kernel_view *view, const struct module_record *record,
                                   size_t limit_bytes);
