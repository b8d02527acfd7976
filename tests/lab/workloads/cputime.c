/* SPDX-License-Identifier: GPL-2.0-or-later */
/* cputime SECONDS: prints each domain's id and share of all CPUs, as Xen accounts it. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>
#include <xenctrl.h>

#define MAX_DOMAINS 16

struct snapshot {
    double time_ns;
    int count;
    xc_domaininfo_t domains[MAX_DOMAINS];
};

static void take(xc_interface *xen, struct snapshot *snapshot)
{
    struct timespec now;

    snapshot->count = xc_domain_getinfolist(xen, 0, MAX_DOMAINS, snapshot->domains);
    clock_gettime(CLOCK_MONOTONIC, &now);
    snapshot->time_ns = (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
    xc_interface *xen = xc_interface_open(nullptr, nullptr, 0);
    struct snapshot before, after;
    xc_physinfo_t host = {};

    if (argc != 2 || !xen || xc_physinfo(xen, &host) != 0)
        errx(2, "usage, in dom0: cputime SECONDS");
    take(xen, &before);
    sleep(strtoul(argv[1], nullptr, 10));
    take(xen, &after);
    if (before.count != after.count)
        errx(1, "the domains changed");

    for (int i = 0; i < after.count; i++)
        printf("%u %.3f\n", after.domains[i].domain,
               100 * (double)(after.domains[i].cpu_time - before.domains[i].cpu_time) /
                   (after.time_ns - before.time_ns) / host.nr_cpus);
    return 0;
}
