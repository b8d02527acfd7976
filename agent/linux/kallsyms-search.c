/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The table lies some 20 MiB into the image, and reading is slow. Sparse probes
 * look for its longest regular part, the offsets; only the memory around a
 * likely probe is read in full.
 */
#include "agent/linux/kallsyms.h"

#include <string.h>

#define MAX_DISTANCE ((uint64_t)128 << 20) /* From the entry point to the table. */
#define MAX_HOLE     ((uint64_t)4 << 20)   /* The padding between sections is unmapped. */

#define PROBE_STEP      ((uint64_t)64 << 10) /* No more than the offsets of 16,384 symbols. */
#define PROBE_WORDS     32
#define MAX_SYMBOL_SIZE (1 << 20)

#define SCAN_BEFORE (2 * PROBE_STEP)
#define SCAN_AFTER  ((uint64_t)8 << 20)
#define SCAN_STEP   (2 * PROBE_STEP)

/* In every encoding, the offsets of sorted symbols creep in one direction. */
static bool resembles_offsets(const int32_t words[PROBE_WORDS])
{
    int trend = 0;

    for (int i = 1; i < PROBE_WORDS; i++) {
        const int64_t step = (int64_t)words[i] - words[i - 1];

        if (ABS(step) > MAX_SYMBOL_SIZE)
            return false;
        trend += (step > 0) - (step < 0);
    }
    return ABS(trend) >= PROBE_WORDS / 4;
}

static struct kallsyms *scan(struct kernel_view *view, uint64_t start_va, uint64_t end_va)
{
    static const char digits[] = KALLSYMS_DIGIT_TOKENS;
    const size_t block_size = SCAN_STEP + sizeof(digits) - 1;
    g_autofree uint8_t *block = g_malloc(block_size);

    for (uint64_t va = start_va; va < end_va && view->budget_bytes > 0; va += SCAN_STEP) {
        const uint8_t *end = block + kernel_view_read_some(view, va, block, block_size);

        for (const uint8_t *at = block; (at = memmem(at, end - at, digits, sizeof(digits))); at++) {
            struct kallsyms *table = kallsyms_read(view, va + (at - block));

            if (table || view->budget_bytes == 0)
                return table;
        }
    }
    return nullptr;
}

struct kallsyms *kallsyms_search(struct kernel_view *view, GError **error)
{
    const uint64_t start_va = view->entry_va & ~(PROBE_STEP - 1);
    const uint64_t room = UINT64_MAX - start_va;
    const uint64_t end_va = start_va + MIN(MAX_DISTANCE, room - MIN(room, 2 * SCAN_AFTER));
    uint64_t mapped_va = start_va;

    for (uint64_t va = start_va; va < end_va && va - mapped_va <= MAX_HOLE; va += PROBE_STEP) {
        int32_t words[PROBE_WORDS];

        if (!kernel_view_read(view, va, words, sizeof(words)))
            continue;
        if (resembles_offsets(words)) {
            struct kallsyms *table = scan(view, va - SCAN_BEFORE, va + SCAN_AFTER);

            if (table)
                return table;
            va += SCAN_AFTER - PROBE_STEP;
        }
        mapped_va = va;
    }
    if (view->budget_bytes == 0)
        (void)failure(error, "gave up the search for the guest kernel's symbol table: its memory "
                             "keeps changing, or is full of lookalikes");
    else
        (void)failure(error, "no symbol table in the guest's kernel: it is not Linux, or was built "
                             "without CONFIG_KALLSYMS");
    return nullptr;
}
