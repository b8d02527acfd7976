/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * In dom0, prints a number that xl gives too coarsely or not at all.
 *
 *   facts free-pages    Xen's free memory, once it has settled
 *   facts pod DOMID     how many of a guest's pages are still to be populated on demand
 *   facts unix-us       the time, by the clock that dates a recording
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/xen.h"

/* Xen frees some memory only after an RCU grace period. */
#define SETTLING_US 100000

static uint64_t free_pages(xc_interface *ctrl)
{
    xc_physinfo_t info = {};
    uint64_t before;

    do {
        before = info.free_pages;
        if (before)
            g_usleep(SETTLING_US);
        if (xc_physinfo(ctrl, &info) != 0)
            err(1, "physinfo");
    } while (info.free_pages != before);
    return before;
}

static uint64_t pod_entries(xc_interface *ctrl, uint32_t domid)
{
    uint64_t entries;

    if (xc_domain_get_pod_target(ctrl, domid, nullptr, nullptr, &entries) != 0)
        err(1, "domain %u", domid);
    return entries;
}

int main(int argc, char **argv)
{
    xc_interface *ctrl = xc_interface_open(nullptr, nullptr, 0);

    if (!ctrl)
        err(1, "cannot reach Xen");
    if (argc == 2 && strcmp(argv[1], "free-pages") == 0)
        printf("%" PRIu64 "\n", free_pages(ctrl));
    else if (argc == 3 && strcmp(argv[1], "pod") == 0)
        printf("%" PRIu64 "\n", pod_entries(ctrl, strtoul(argv[2], nullptr, 10)));
    else if (argc == 2 && strcmp(argv[1], "unix-us") == 0)
        printf("%" PRId64 "\n", g_get_real_time());
    else
        errx(2, "usage: facts free-pages|pod DOMID|unix-us");
    return 0;
}
