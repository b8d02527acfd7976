/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/user/allowance.h"

#define ROUND_WORK_BYTES    (UINT64_C(4) << 20)
#define SAVED_WORK_BYTES    (UINT64_C(80) << 20) /* Enough for the largest load. */
#define RESERVED_WORK_BYTES (UINT64_C(1) << 20)
#define FULL_MEMORY_BYTES   (UINT64_C(24) << 20)
#define MOST_MEMORY_BYTES   (UINT64_C(80) << 20) /* After the largest load, and some headers. */

/* At worst, each page takes a read for its struct page, one for its data, and the parsing. */
#define WORK_PER_LOADED_BYTE 3

void allowance_init(struct allowance *allowance, const struct linux_kernel *kernel)
{
    *allowance = (struct allowance){.round = 1};
    linux_kernel_open_reader(kernel, &allowance->reader);
    allowance->reader.view.budget_bytes = SAVED_WORK_BYTES;
}

void allowance_begin_round(struct allowance *allowance)
{
    uint64_t *budget_bytes = &allowance->reader.view.budget_bytes;

    allowance->round++;
    *budget_bytes = MIN(*budget_bytes + ROUND_WORK_BYTES, SAVED_WORK_BYTES);
}

bool allowance_has_spare_reads(const struct allowance *allowance)
{
    return allowance->reader.view.budget_bytes > RESERVED_WORK_BYTES;
}

bool allowance_memory_is_full(const struct allowance *allowance)
{
    return allowance->held_bytes >= FULL_MEMORY_BYTES;
}

bool allowance_grant_memory(struct allowance *allowance)
{
    allowance->lacked_memory |= allowance_memory_is_full(allowance);
    return !allowance_memory_is_full(allowance);
}

bool allowance_has_room_for_headers(const struct allowance *allowance)
{
    return allowance->held_bytes < MOST_MEMORY_BYTES;
}

bool allowance_grant_load(struct allowance *allowance, uint64_t bytes)
{
    if (!allowance_grant_memory(allowance) || bytes > ALLOWANCE_MAX_LOAD_BYTES ||
        allowance->reader.view.budget_bytes < bytes * WORK_PER_LOADED_BYTE + RESERVED_WORK_BYTES)
        return false;
    allowance_charge(allowance, bytes);
    return true;
}

void allowance_charge(struct allowance *allowance, uint64_t bytes)
{
    uint64_t *budget_bytes = &allowance->reader.view.budget_bytes;

    *budget_bytes -= MIN(bytes, *budget_bytes);
}
