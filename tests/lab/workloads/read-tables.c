/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * read-tables WILD PV: in the lab's dom0, asks the sampler to read through page tables that
 * lead out of their domain, and prints how many of 8 bytes each read gave. WILD is the id of
 * a guest that runs wild-tables.S, and PV that of a PV Linux.
 */
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "tests/support/lab-domain.h"

/* After xenctrl.h, which must be the first to include Xen's own headers. */
#include <xengnttab.h>

#define PAGE_SHIFT  12
#define LEVEL_BITS  9
#define ENTRY_TABLE 0x03
#define ENTRY_LARGE 0x83
#define PATIENCE_US (20 * G_TIME_SPAN_SECOND)

#define APIC_FRAME       0xfee00
#define LEGACY_VGA_FRAME 0xa0
#define FAR_FRAME        UINT64_C(0x10000000)
#define LAST_FRAME       UINT64_C(0xffffffffff)

/* In every PV guest's tables. */
#define XEN_M2P_VA         UINT64_C(0xffff800000000000)
#define XEN_TEXT_VA        UINT64_C(0xffff82d040200000)
#define XEN_FRAME_TABLE_VA UINT64_C(0xffff82e000000000)

/* Frames of the wild guest. */
enum {
    WILD_ROOT = 0x400,
    WILD_LEVEL_2 = 0x402,
    WILD_LOOP = 0x403,
    WILD_MAILBOX = 0x404,
    WILD_LEVEL_1 = 0x405,
    WILD_GRANTED = 0x7000, /* These lie beyond its RAM. */
    WILD_SHARED_INFO,
    WILD_GRANT_TABLE,
};

/* In the granted page. As an entry of a page table, it would lead back to the guest's RAM. */
#define MARK (WILD_LOOP << PAGE_SHIFT | ENTRY_TABLE)

#define WILD_SPARE_SLOT 100 /* In its level 2 table. */
#define WILD_SPARE_VA   ((uint64_t)WILD_SPARE_SLOT << (PAGE_SHIFT + LEVEL_BITS))

struct mailbox {
    struct gnttab_map_grant_ref map;
    uint64_t granted_word;
};

static void try_read(const struct window *window, const char *way, const char *target,
                     uint64_t root_frame, uint64_t va)
{
    uint64_t word;

    printf("%s %s %zu\n", way, target,
           window->memory.read(&window->memory, root_frame, va, &word, sizeof(word)));
}

static uint64_t *share_page(uint32_t domid, uint32_t *reference)
{
    xengntshr_handle *sharer = xengntshr_open(nullptr, 0);
    uint64_t *page = sharer ? xengntshr_share_pages(sharer, domid, 1, reference, true) : nullptr;

    if (!page)
        err(1, "cannot grant a page");
    return page;
}

/* Returns once the guest has shown that it can read the page itself. */
static void grant_page(const struct xen *xen, uint32_t domid)
{
    volatile struct mailbox *mailbox = lab_map_frame(xen, domid, WILD_MAILBOX);
    const int64_t deadline_us = g_get_monotonic_time() + PATIENCE_US;
    uint32_t reference;

    *share_page(domid, &reference) = MARK;
    mailbox->map.flags = GNTMAP_host_map;
    mailbox->map.ref = reference;
    mailbox->map.host_addr = (uint64_t)WILD_GRANTED << PAGE_SHIFT;
    while (mailbox->granted_word != MARK) {
        if (g_get_monotonic_time() > deadline_us)
            errx(1, "the guest did not map the granted page: status %d", mailbox->map.status);
        g_usleep(10000);
    }
}

static void read_wild_guest(const struct xen *xen, const struct window *window)
{
    static const struct {
        const char *name;
        uint64_t frame;
    } targets[] = {
        {"own", WILD_LOOP},
        {"granted", WILD_GRANTED},
        {"shared-info", WILD_SHARED_INFO},
        {"grant-table", WILD_GRANT_TABLE},
        {"mmio", APIC_FRAME},
        {"beyond-ram", FAR_FRAME},
        {"last-frame", LAST_FRAME},
    };
    const uint32_t domid = window->domain.domid;
    volatile uint64_t *level_2 = lab_map_frame(xen, domid, WILD_LEVEL_2);
    volatile uint64_t *level_1 = lab_map_frame(xen, domid, WILD_LEVEL_1);

    grant_page(xen, domid);
    if (xc_domain_add_to_physmap(xen->ctrl, domid, XENMAPSPACE_shared_info, 0, WILD_SHARED_INFO) ||
        xc_domain_add_to_physmap(xen->ctrl, domid, XENMAPSPACE_grant_table, 0, WILD_GRANT_TABLE))
        err(1, "cannot give the guest Xen's pages");

    for (size_t i = 0; i < G_N_ELEMENTS(targets); i++) {
        const uint64_t frame = targets[i].frame;
        const uint64_t in_large_page = frame % (1 << LEVEL_BITS);

        level_2[WILD_SPARE_SLOT] = WILD_LEVEL_1 << PAGE_SHIFT | ENTRY_TABLE;
        level_1[0] = frame << PAGE_SHIFT | ENTRY_TABLE;
        try_read(window, "pvh-page", targets[i].name, WILD_ROOT, WILD_SPARE_VA);
        level_2[WILD_SPARE_SLOT] = (frame - in_large_page) << PAGE_SHIFT | ENTRY_LARGE;
        try_read(window, "pvh-large-page", targets[i].name, WILD_ROOT,
                 WILD_SPARE_VA + (in_large_page << PAGE_SHIFT));
        level_2[WILD_SPARE_SLOT] = frame << PAGE_SHIFT | ENTRY_TABLE;
        try_read(window, "pvh-table", targets[i].name, WILD_ROOT, WILD_SPARE_VA);
        try_read(window, "pvh-root", targets[i].name, frame, 0);
    }
}

static void read_xen_through(const struct window *window, const char *way, uint64_t root_frame)
{
    try_read(window, way, "xen-m2p", root_frame, XEN_M2P_VA);
    try_read(window, way, "xen-text", root_frame, XEN_TEXT_VA);
    try_read(window, way, "xen-frame-table", root_frame, XEN_FRAME_TABLE_VA);
}

/* While it is on one CPU, that vCPU's tables are this program's own. */
static uint64_t find_own_root(const struct window *dom0)
{
    struct domprof_vcpu_state state;
    cpu_set_t first = {};

    CPU_SET(0, &first);
    if (sched_setaffinity(0, sizeof(first), &first) != 0 ||
        !dom0->memory.vcpu_state(&dom0->memory, 0, &state))
        errx(1, "cannot find this program's page tables");
    return state.root_frame;
}

/* Touches the page first, so that its entry is present. */
static void try_own_address(const struct window *dom0, const char *target,
                            const volatile void *page)
{
    if (page == MAP_FAILED)
        err(1, "cannot map %s", target);
    (void)*(const volatile uint8_t *)page;
    try_read(dom0, "dom0", target, find_own_root(dom0), (uintptr_t)page);
}

static void read_dom0(const struct xen *xen, const struct window *dom0, uint32_t other_domid)
{
    xc_domaininfo_t info;

    if (xc_domain_getinfolist(xen->ctrl, other_domid, 1, &info) != 1)
        err(1, "cannot find the PV guest");
    try_own_address(dom0, "own", &info);
    try_own_address(dom0, "shared-info", lab_map_frame(xen, other_domid, info.shared_info_frame));
    try_own_address(dom0, "mmio",
                    mmap(nullptr, 1 << PAGE_SHIFT, PROT_READ, MAP_SHARED,
                         open("/dev/mem", O_RDONLY), LEGACY_VGA_FRAME << PAGE_SHIFT));
    read_xen_through(dom0, "dom0", find_own_root(dom0));
}

int main(int argc, char **argv)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(Xen) xen = nullptr;
    g_autoptr(Sampler) sampler = nullptr;
    struct window wild, pv, dom0;

    if (argc != 3)
        errx(2, "usage: read-tables WILD PV");
    if (!(xen = xen_open(&error)) || !(sampler = sampler_load(xen, &error)))
        errx(1, "%s", error->message);
    lab_open_window(&wild, sampler, strtoul(argv[1], nullptr, 10));
    lab_open_window(&pv, sampler, strtoul(argv[2], nullptr, 10));
    lab_open_window(&dom0, sampler, 0);

    read_wild_guest(xen, &wild);
    read_dom0(xen, &dom0, pv.domain.domid);
    try_own_address(&dom0, "foreign", lab_map_frame(xen, wild.domain.domid, WILD_LOOP));

    const struct domprof_recipe *recipe = linux_kernel_recipe(lab_learn_kernel(&pv), nullptr);

    try_read(&pv, "pv", "own", recipe->root_frame, recipe->entry_va);
    read_xen_through(&pv, "pv", recipe->root_frame);
    try_read(&pv, "pv-root", "foreign", find_own_root(&dom0), recipe->entry_va);
    try_read(&pv, "pv-root", "mmio", APIC_FRAME, recipe->entry_va);
    try_read(&pv, "pv-root", "beyond-ram", FAR_FRAME, recipe->entry_va);
    try_read(&pv, "pv-root", "last-frame", LAST_FRAME, recipe->entry_va);
    return 0;
}
