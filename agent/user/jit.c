/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/user/jit.h"

#include <inttypes.h>
#include <string.h>

#include "agent/linux/process.h"
#include "decode/symbols/symbol_lists.h"

#define MAX_MAP_BYTES     (UINT64_C(16) << 20)
#define MAX_MAP_LINES     (1U << 18)
#define MAX_SEARCH_ROUNDS 16

/* A map is parsed whole each time, so a long one waits longer. */
#define REREAD_BYTES_PER_ROUND (UINT64_C(256) << 10)

static bool find_map(struct kernel_reader *reader, uint32_t pid, uint64_t mm_va,
                     struct guest_inode *inode)
{
    struct guest_process process;

    if (!process_read(reader, pid, mm_va, &process))
        return false;

    g_autofree char *name = g_strdup_printf("perf-%" PRIu32 ".map", process.own_pid);
    struct guest_path path = process.root;

    return path_enter(reader, &path, "tmp") && path_enter(reader, &path, name) &&
           path_read_inode(reader, &path, inode);
}

static size_t count_lines(const char *text)
{
    size_t count = 1;

    for (; (text = strpbrk(text, "\r\n")); text++)
        count += text[0] != '\r' || text[1] != '\n';
    return count;
}

/* A later line can replace an earlier one, so a map with holes is of no use. */
static struct symtab *read_map(struct allowance *allowance, const struct guest_inode *inode)
{
    const uint64_t size = inode->identity.size;

    if (size > MAX_MAP_BYTES || !allowance_grant_load(allowance, size))
        return nullptr;

    g_autoptr(FileCopy) copy =
        file_copy_new(&allowance->reader, &(struct file_source){.inode = *inode});

    if (!copy || !file_copy_fetch(copy, 0, size))
        return nullptr;

    /* The last line may be half written. */
    char *text = (char *)copy->bytes;
    char *end = strrchr(text, '\n');

    *(end ? end : text) = '\0';
    return count_lines(text) <= MAX_MAP_LINES ? perf_map_parse(text) : nullptr;
}

static void drop_symbols(struct jit_map *map, struct allowance *allowance)
{
    g_clear_pointer(&map->symbols, symtab_free);
    allowance->held_bytes -= map->held_bytes;
    map->held_bytes = 0;
}

void jit_map_refresh(struct jit_map *map, struct allowance *allowance, uint32_t pid, uint64_t mm_va)
{
    struct guest_inode inode;

    if (allowance->round < map->next_round)
        return;
    map->next_round = allowance->round + 1;
    if (!allowance_has_spare_reads(allowance) ||
        (map->symbols && inode_read(&allowance->reader, map->inode.va, &inode) &&
         inode_is_same(&inode, &map->inode)))
        return;

    /* If the process or its map is gone, the names that were read last still serve. */
    if (find_map(&allowance->reader, pid, mm_va, &inode)) {
        drop_symbols(map, allowance);
        map->symbols = read_map(allowance, &inode);
        if (map->symbols) {
            map->inode = inode;
            map->held_bytes = symtab_bytes(map->symbols);
            allowance->held_bytes += map->held_bytes;
            map->next_round += inode.identity.size / REREAD_BYTES_PER_ROUND;
            map->wait_rounds = 0;
            return;
        }
    }
    map->next_round += map->wait_rounds;
    map->wait_rounds = MIN(map->wait_rounds + 1, MAX_SEARCH_ROUNDS);
}

void jit_map_clear(struct jit_map *map, struct allowance *allowance)
{
    drop_symbols(map, allowance);
    *map = (struct jit_map){};
}
