/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Made-up kernel structures, and the BTF that describes them. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct fake_task {
    uint64_t flags[5];
    uint32_t pid;
    uint32_t tgid;
    uint64_t start_time;
    char comm[16];
    uint64_t stack, mm, fs, cgroups, pid_links; /* Described only with_processes. */
};

#define FAKE_PCPU_HOT_CURRENT_TASK 8

struct fake_link {
    uint64_t next;
    uint64_t prev;
};

struct fake_module {
    uint32_t state;
    struct fake_link list;
    char name[56];
    uint64_t sysfs_node; /* Points at the node's id. */
    uint64_t text_base;
    uint32_t text_size;
    uint64_t symtab;
    uint32_t num_symtab;
    uint64_t strtab;
    uint64_t num_orcs, orc_unwind_ip, orc_unwind;
};

/*
 * A recent kernel has module memory and maple trees. A cyclic task has itself as its anonymous
 * members, and nothing else. The types for processes are those of fake-objects.h.
 */
GBytes *fake_btf_write(bool is_recent, bool cyclic_task, bool with_processes);
