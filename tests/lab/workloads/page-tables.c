/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * page-tables DOMID [--sweep]: in dom0, prints JSON on the page tables that a paused guest's first
 * vCPU uses. They are read through Xen's foreign mappings, which owe nothing to the sampler.
 * With --sweep, the sampler then reads from all that they map.
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "agent/sampler.h"
#include "agent/window.h"

#define ENTRIES      512
#define PRESENT      0x1U
#define ACCESSED     0x20U
#define LARGE        0x80U
#define ADDRESS_BITS 0xffffffffff000ULL
#define KERNEL_HALF  0xffff800000000000ULL
#define XEN_END      0xffff880000000000ULL /* A PV guest's tables map Xen up to here. */

/* Of the pages already marked as accessed, the sweep reads one in each such span. */
#define SWEEP_STRIDE_BYTES 0x20000U

struct table {
    uint64_t frame;
    uint64_t guest_va;
    unsigned int shift; /* Of what one entry maps. */
};

struct place {
    uint64_t root_frame;
    uint64_t guest_va;
};

struct survey {
    const struct xen *xen;
    struct domprof_domain domain;
    GChecksum *user_sum, *kernel_sum;
    unsigned int tables, unaccessed;
    GArray *places;
};

static void note_leaf(struct survey *survey, struct place place, uint64_t entry, uint64_t size)
{
    if (entry & ACCESSED && place.guest_va % SWEEP_STRIDE_BYTES != 0)
        return;
    for (uint64_t offset = 0; offset < size; offset += SWEEP_STRIDE_BYTES) {
        const struct place part = {place.root_frame, place.guest_va + offset};

        g_array_append_val(survey->places, part);
    }
}

static void read_table(struct survey *survey, xen_pfn_t frame, uint64_t entries[ENTRIES])
{
    xenforeignmemory_handle *memory = survey->xen->memory;
    void *page = xenforeignmemory_map(memory, survey->domain.domid, PROT_READ, 1, &frame, nullptr);

    if (!page)
        err(1, "cannot map frame %#lx", frame);
    memcpy(entries, page, DOMPROF_PAGE_BYTES);
    xenforeignmemory_unmap(memory, page, 1);
    survey->tables++;
}

static void walk(struct survey *survey, uint64_t root_frame)
{
    g_autoptr(GArray) tables = g_array_new(false, false, sizeof(struct table));
    g_autoptr(GHashTable) seen =
        g_hash_table_new(nullptr, nullptr); /* Linux's espfix area repeats. */

    g_array_append_vals(tables, &(struct table){root_frame, 0, 39}, 1);
    for (unsigned int next = 0; next < tables->len; next++) {
        const struct table table = g_array_index(tables, struct table, next);
        uint64_t entries[ENTRIES];

        read_table(survey, table.frame, entries);
        for (uint64_t i = 0; i < ENTRIES; i++) {
            const uint64_t frame = (entries[i] & ADDRESS_BITS) / DOMPROF_PAGE_BYTES;
            uint64_t guest_va = table.guest_va | i << table.shift;

            if (guest_va & KERNEL_HALF)
                guest_va |= KERNEL_HALF;
            if (!(entries[i] & PRESENT) || (guest_va >= KERNEL_HALF && guest_va < XEN_END))
                continue;
            g_checksum_update(guest_va < KERNEL_HALF ? survey->user_sum : survey->kernel_sum,
                              (const uint8_t *)&entries[i], sizeof(entries[i]));
            survey->unaccessed += !(entries[i] & ACCESSED);

            if (table.shift == 12 || entries[i] & LARGE)
                note_leaf(survey, (struct place){root_frame, guest_va}, entries[i],
                          1ULL << table.shift);
            else if (g_hash_table_add(seen, GSIZE_TO_POINTER(frame)))
                g_array_append_vals(tables, &(struct table){frame, guest_va, table.shift - 9}, 1);
        }
    }
}

/* A PV guest's kernel table has the user half too. */
static uint64_t find_root_frame(const struct survey *survey, const xc_domaininfo_t *info)
{
    vcpu_guest_context_any_t context;
    struct hvm_hw_cpu cpu;

    if (info->flags & XEN_DOMINF_hvm_guest) {
        if (xc_domain_hvm_getcontext_partial(survey->xen->ctrl, info->domain, HVM_SAVE_CODE(CPU), 0,
                                             &cpu, sizeof(cpu)) == 0)
            return (cpu.cr3 & ADDRESS_BITS) / DOMPROF_PAGE_BYTES;
    } else if (xc_vcpu_getcontext(survey->xen->ctrl, info->domain, 0, &context) == 0) {
        return context.x64.ctrlreg[3] / DOMPROF_PAGE_BYTES;
    }
    err(1, "cannot get the vCPU's registers");
}

static void sweep(const struct survey *survey)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(Sampler) sampler = sampler_load(survey->xen, &error);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_MD5);
    unsigned int refused = 0;
    struct window window;

    if (!sampler)
        errx(1, "%s", error->message);
    window_init(&window, sampler->control, &survey->domain, 1);
    for (unsigned int i = 0; i < survey->places->len; i++) {
        const struct place *place = &g_array_index(survey->places, struct place, i);
        uint8_t page[DOMPROF_PAGE_BYTES];
        const size_t size = window.memory.read(&window.memory, place->root_frame, place->guest_va,
                                               page, sizeof(page));

        g_checksum_update(sum, page, (gssize)size);
        refused += size == 0;
    }
    printf("\"sweep\": {\"read\": %u, \"refused\": %u, \"hash\": \"%s\"}, ",
           survey->places->len - refused, refused, g_checksum_get_string(sum));
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(Xen) xen = nullptr;
    struct survey survey = {.user_sum = g_checksum_new(G_CHECKSUM_MD5),
                            .kernel_sum = g_checksum_new(G_CHECKSUM_MD5),
                            .places = g_array_new(false, false, sizeof(struct place))};
    xc_domaininfo_t info;

    if (argc != 2 && (argc != 3 || strcmp(argv[2], "--sweep") != 0))
        errx(2, "usage: page-tables DOMID [--sweep]");
    if (!(survey.xen = xen = xen_open(&error)))
        errx(1, "%s", error->message);
    survey.domain.domid = strtoul(argv[1], nullptr, 10);
    if (xc_domain_getinfolist(xen->ctrl, survey.domain.domid, 1, &info) != 1 ||
        info.domain != survey.domain.domid || !(info.flags & XEN_DOMINF_paused))
        errx(1, "there is no paused domain %s", argv[1]);
    memcpy(survey.domain.uuid, info.handle, sizeof(survey.domain.uuid));

    walk(&survey, find_root_frame(&survey, &info));
    putchar('{');
    if (argc == 3)
        sweep(&survey);
    printf("\"tables\": %u, \"unaccessed\": %u, \"user_hash\": \"%s\", \"kernel_hash\": \"%s\"}\n",
           survey.tables, survey.unaccessed, g_checksum_get_string(survey.user_sum),
           g_checksum_get_string(survey.kernel_sum));
    return 0;
}
